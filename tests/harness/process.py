"""A running program, and what it left behind."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

# Seconds. It only ends a hang, so it is far above what a busy machine needs.
DEADLINE = 120

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")


def wait_until(condition, what="the condition", timeout=DEADLINE):
    """Polls until `condition()` is true, and returns its value."""
    end = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        assert time.monotonic() < end, f"waited {timeout} s for {what}"
        time.sleep(pause)
        pause = min(2 * pause, 0.05)
    return value


@dataclass(repr=False)
class Result:
    """How a program ended. Its repr is a transcript."""

    command: list
    pid: int
    returncode: int
    stdout: str
    stderr: str
    stats: dict = field(default_factory=dict)  # see CUSIM_STATS; empty unless it exited normally

    @property
    def ok(self):
        return self.returncode == 0

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def messages(self):
        """The lines that the shim printed."""
        return [line for line in self.stderr.splitlines() if line.startswith("cuheadroom:")]

    @property
    def violations(self):
        """The contracts that the simulator saw broken, in this process or its children."""
        return re.findall(r"cusim: violation: (.*)", self.stderr)

    def calls(self, name):
        """How often any form of an entry point, such as "cuMemAlloc", reached the driver."""
        form = re.compile(re.escape(name) + r"(_v\d)?(_pt[sd][zs])?")
        return sum(n for symbol, n in self.stats["calls"].items() if form.fullmatch(symbol))

    def __repr__(self):
        return (
            f"$ {shlex.join(self.command)}\n[exit status {self.returncode}]\n"
            f"[stdout]\n{self.stdout}[stderr]\n{self.stderr}"
        )


class Process:
    """A program in a process group of its own. Output goes to files, so it never blocks."""

    def __init__(self, command, environment, cwd, log, allow_violations=False):
        self.command = command
        self._environment = environment
        self._allow_violations = allow_violations
        self._stdout = log.with_suffix(".out")
        self._stderr = log.with_suffix(".err")
        self._lines_read = 0
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self._child = subprocess.Popen(
                command,
                env=environment,
                cwd=cwd,
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                bufsize=0,
                start_new_session=True,
            )
        self.pid = self._child.pid

    @property
    def running(self):
        return self._child.poll() is None

    def read_line(self, timeout=DEADLINE):
        """The next whole line of stdout, without its newline."""

        def unread():
            running = self.running
            lines = self._stdout.read_text(errors="replace").split("\n")[self._lines_read : -1]
            assert lines or running, f"ended before the expected line:\n{self._result()}"
            return lines

        line = wait_until(unread, f"a line from {self.command[0]}", timeout)[0]
        self._lines_read += 1
        return line

    def expect(self, text, timeout=DEADLINE):
        """Skips to the next line of stdout that holds `text`, and returns it."""
        while text not in (line := self.read_line(timeout)):
            pass
        return line

    def send(self, line=""):
        self._child.stdin.write(f"{line}\n".encode())

    def signal(self, number):
        self._child.send_signal(number)

    def wait(self, timeout=DEADLINE, stdin=""):
        """Closes stdin and waits. A hang, a sanitizer's report or a violation fails the test."""
        try:
            if self._child.stdin.closed:
                self._child.wait(timeout)
            else:
                self._child.communicate(stdin.encode(), timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"still running after {timeout} s:\n{self.kill()}") from None
        result = self._result()
        if result.stderr or not result.ok:
            print(
                result
            )  # pytest shows this whole if the test fails, but shortens an assert's message
        assert not SANITIZER_REPORT.search(result.stderr), result
        assert self._allow_violations or not result.violations, result
        return result

    def kill(self):
        """Ends the program and its children, as kill -9 does."""
        # Once the program has been waited for, its id may be another process's.
        if self._child.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self._child.stdin.close()
        self._child.wait()
        return self._result()

    def _result(self):
        written = Path(self._environment.get("CUSIM_STATS", os.devnull), f"{self.pid}.json")
        # A process that is killed while it exits may leave half a file.
        text = written.read_text() if written.is_file() else ""
        stats = json.loads(text) if text.endswith("\n") else {}
        stdout, stderr = (path.read_text(errors="replace") for path in (self._stdout, self._stderr))
        return Result(self.command, self.pid, self._child.returncode, stdout, stderr, stats)
