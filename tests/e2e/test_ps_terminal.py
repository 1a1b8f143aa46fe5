"""`cuheadroom ps` and `ps --watch` on a real pseudo-terminal."""

import contextlib
import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import unicodedata

import pytest
from job_runs import paused

from harness import COMMAND, GIB, state, wait_until

PS = [*COMMAND, "ps"]
SEQUENCE = re.compile(r"\x1b\[[?\d;]*[A-Za-z]")
COLOUR = re.compile(r"\x1b\[[\d;]*m")
ENTER, LEAVE, HOME, END = "\x1b[?1049h", "\x1b[?25h\x1b[?1049l", "\x1b[H", "\x1b[J"
RELEASED = "USER JOB PID COMMAND LIVE POOL RESERVE CHARGED LIMIT RESCUED"


class Terminal:
    """A command in the foreground of a terminal of its own."""

    def __init__(self, host, command, columns, rows, env):
        self.screen, self.device = pty.openpty()
        self.resize(columns, rows)
        self.modes = termios.tcgetattr(self.device)
        self.written = b""
        env = {"TERM": "xterm", "LSAN_OPTIONS": "detect_leaks=0", **env}  # Python's are not ours
        self.child = subprocess.Popen(
            ["env", "--default-signal", "setsid", "--ctty", *command],
            env=host.environment(shim=False, env=env),
            **dict.fromkeys(["stdin", "stdout", "stderr"], self.device),
        )

    def resize(self, columns, rows):
        fcntl.ioctl(self.screen, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.screen, keys.encode())

    def read(self):
        """All that it has written so far."""
        while select.select([self.screen], [], [], 0)[0]:
            self.written += os.read(self.screen, 65536)
        return self.written.decode(errors="surrogateescape").replace("\r\n", "\n")

    def finish(self):
        wait_until(lambda: self.read() is not None and self.child.poll() is not None, "its end")
        return self.read()

    def showing(self, text):
        """Waits until the last whole screen holds `text`, and returns it."""

        def last():
            screen = SEQUENCE.sub("", self.read().rpartition(END)[0].rpartition(HOME)[2])
            return text in screen and screen

        return wait_until(last, repr(text))

    @property
    def is_as_it_was(self):
        return termios.tcgetattr(self.device) == self.modes

    def close(self):
        self.child.kill()
        self.child.wait()
        os.close(self.screen)
        os.close(self.device)


@pytest.fixture
def host(machine):
    return machine(cards=[16384, 8192], used=256)


@pytest.fixture
def terminal(host):
    with contextlib.ExitStack() as stack:

        def start(*words, columns=130, rows=40, command=PS, **env):
            made = Terminal(host, [*command, *words], columns, rows, env)
            return stack.enter_context(contextlib.closing(made))

        yield start


@pytest.fixture
def busy(host):
    paused(host, "malloc=2G", settings={"JOB": "訓練-e\u0301-" + "long" * 20, "LIMIT": "8G"})
    host.neighbour(take=4096)
    claim = {"claim": 1, "claim_state": state.GRANTED, "need": 3 * GIB}
    with state.post(host.state, command=b"odd\x1b[2J\xff", pid=7, **claim):
        yield


def width(line):
    wide = sum(unicodedata.east_asian_width(c) == "W" for c in line)
    return len(line) + wide - sum(unicodedata.combining(c) > 0 for c in line)


@pytest.mark.usefixtures("busy")
@pytest.mark.parametrize("columns", [10, 40, 60, 80, 120, 250])
def test_the_frame_is_straight_and_nothing_is_wider_than_the_window(terminal, columns):
    written = terminal(columns=columns).finish()
    text = COLOUR.sub("", written)
    assert text != written and "\x1b" not in text
    assert max(map(width, text.splitlines())) <= columns
    assert len({width(line) for line in text.splitlines() if line[0] in "╭├│╰"}) == 1
    if columns >= 40:
        assert "claims 3 GiB" in text and "3 GiB claimed" in text and " free" in text
        said = " ".join(text.split())
        assert all(column in said for column in RELEASED.split()), "shown, or said to be left out"
        assert (RELEASED in said) == ("wider window" not in said) == (columns == 250)


@pytest.mark.usefixtures("busy")
@pytest.mark.parametrize("env", [{"NO_COLOR": "1"}, {"TERM": "dumb"}, {"TERM": None}], ids=str)
def test_without_colour_the_bar_is_in_letters(terminal, env):
    text = terminal(**env).finish()
    assert "\x1b" not in text
    assert re.search(r"\[A+B+▓+▒+·+\]", text)


@pytest.mark.usefixtures("busy")
@pytest.mark.parametrize("env", [{"LC_ALL": "C"}, {"PYTHONIOENCODING": "ascii"}], ids=str)
def test_outside_utf_8_it_draws_in_ascii(terminal, env):
    text = terminal(NO_COLOR="1", columns=100, **env).finish()
    assert re.search(r"^\| \[A+B+#+\++\.+\]", text, re.M)
    assert re.sub("[訓練\u0301]", "", text).isascii()
    assert {width(line) for line in text.splitlines() if line[0] in "+|"} == {100}


def test_watch_follows_the_card_and_the_window(host, terminal):
    window = terminal("--watch", "0.1")
    window.showing("No process")
    neighbour = host.neighbour(take=4096)
    window.showing("cusim-card")
    neighbour.kill()
    window.showing("No process")

    slow = terminal("--watch", "3600")
    slow.showing("No process")
    slow.resize(60, 40)
    slow.showing(f"╰{'─' * 58}╯")


def test_watch_scrolls_a_view_that_is_taller_than_the_window(terminal):
    window = terminal("--watch", "3600", rows=5)
    assert window.showing("lines 1-4 of 9").count("\n") == 4
    window.type("\x1b[B")
    window.showing("lines 2-5 of 9")
    window.type("  ")
    assert "No process" in window.showing("lines 6-9 of 9")


@pytest.mark.parametrize(("how", "status"), [("q", 0), ("\x03", 130), (None, -signal.SIGTERM)])
def test_watch_gives_the_terminal_back(terminal, how, status):
    window = terminal("--watch")
    window.showing("q quits")
    assert not window.is_as_it_was
    window.type(how) if how else window.child.terminate()
    assert window.finish().endswith(LEAVE)
    assert window.is_as_it_was
    assert window.child.returncode == status


def test_watch_gives_the_terminal_back_before_it_reports_an_error(host, terminal):
    window = terminal("--watch", "0.1")
    window.showing("q quits")
    host.state.rmdir()
    assert f"{LEAVE}cuheadroom: cannot read" in window.finish()
    assert window.is_as_it_was


@pytest.mark.plain_build  # a shell crashes with only the thread sanitizer preloaded
def test_watch_can_be_suspended_and_resumed(terminal):
    shell = ["bash", "-mc", '"$@"; echo suspended; read; fg', "bash", *PS]
    window = terminal("--watch", "0.1", command=shell)
    window.showing("q quits")
    window.type("\x1a")
    wait_until(lambda: "suspended" in window.read(), "the shell")
    assert LEAVE in window.read()
    window.type("\n")
    wait_until(lambda: window.read().count(ENTER) == 2, "it to resume")
    window.type("q")
    assert window.finish().endswith(LEAVE)


@pytest.mark.plain_build  # a shell crashes with only the thread sanitizer preloaded
def test_watch_runs_in_the_background_without_the_keyboard(terminal):
    window = terminal("--watch", command=["bash", "-mc", '"$@" & read; kill $!', "bash", *PS])
    window.showing("No process")
    assert window.is_as_it_was
    window.type("\n")
    wait_until(lambda: LEAVE in window.read(), "it to end")
