"""A simulated machine: its cards, and the programs that compete for them."""

import itertools
import json
import os
import shlex
import shutil

from .paths import BUILD, JOBS, LIBRARY, SIM
from .process import DEADLINE, Process

# All that a program inherits from whoever runs the tests.
INHERITED = ("ASAN_OPTIONS", "LSAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS", "TMPDIR")


def _text(value):
    if isinstance(value, (list, tuple)):
        return ",".join(map(_text, value))
    return str(int(value) if isinstance(value, bool) else value)


def _prefixed(prefix, variables):
    return {prefix + name.upper().replace(prefix, ""): value for name, value in variables.items()}


def _launched(command, environment):
    """The command behind TEST_LAUNCHER, which takes LD_PRELOAD over from the environment."""
    launcher = shlex.split(os.environ.get("TEST_LAUNCHER", ""))
    if not launcher:
        return command
    fields = {
        "preload": environment.pop("LD_PRELOAD", ""),
        "path": environment.get("LD_LIBRARY_PATH", ""),
    }
    program = shutil.which(command[0], path=environment["PATH"]) or command[0]
    return [*(word.format(**fields) for word in launcher), program, *command[1:]]


def _is_built_here(program, environment):
    """Whether the program was compiled by this build, and is not a script."""
    path = shutil.which(program, path=environment["PATH"])
    if not path or not path.startswith(f"{BUILD}/"):
        return False
    with open(path, "rb") as file:
        return file.read(2) != b"#!"


class Machine:
    """Cards that every program started here shares. Keywords are CUSIM_ variables, sizes in MiB.

    A command is a list whose items are turned to text. Its program is looked for among the built
    jobs, then on PATH. It runs in `directory`, with the shim's shared state in `state`.
    """

    def __init__(self, directory, **variables):
        self.directory = directory
        self.state = directory / "state"
        self._private = directory / ".harness"
        self._private.mkdir()
        self.state.mkdir()
        self._variables = _prefixed(
            "CUSIM_", {"state": self._private / "cards", "stats": self._private, **variables}
        )
        self._processes = []
        self._numbers = itertools.count()

    def environment(self, shim=True, settings=None, env=None, preload=()):
        """The whole environment of a program.

        settings: CUHEADROOM_ variables, with or without the prefix: {"RESERVE": "512M"}.
        env:      any other variables. None as a value removes one.
        preload:  other libraries. The shim goes first, unless LIBRARY is among them.
        """
        libraries = [*([LIBRARY] if shim and LIBRARY not in preload else []), *preload]
        libraries = [*os.environ.get("TEST_PRELOAD", "").split(), *map(str, libraries)]
        old_driver = SIM / f"driver-{self._variables.get('CUSIM_VERSION')}"
        variables = {
            **{name: os.environ.get(name) for name in INHERITED},
            "PATH": f"{JOBS}:{os.environ['PATH']}",
            "HOME": self.directory,
            "LC_ALL": "C.UTF-8",
            "LD_LIBRARY_PATH": f"{old_driver}:{SIM}" if old_driver.is_dir() else SIM,
            "LD_PRELOAD": ":".join(libraries) or None,
            **self._variables,
            **_prefixed("CUHEADROOM_", {"state": self.state, **(settings or {})}),
            **(env or {}),
        }
        return {name: _text(value) for name, value in variables.items() if value is not None}

    def start(self, command, *, cwd=None, allow_violations=False, **options):
        """Starts a program and returns its Process. The options are those of `environment`."""
        command, environment = [_text(word) for word in command], self.environment(**options)
        # Python, bash and git leave their own memory to the exit.
        if "TEST_PRELOAD" in os.environ and not _is_built_here(command[0], environment):
            environment["LSAN_OPTIONS"] = "detect_leaks=0"
        process = Process(
            _launched(command, environment),
            environment,
            cwd or self.directory,
            self._private / str(next(self._numbers)),
            allow_violations,
        )
        self._processes.append(process)
        return process

    def run(self, command, *, stdin="", timeout=DEADLINE, **options):
        """Runs a program to its end and returns its Result, whatever its exit status."""
        return self.start(command, **options).wait(timeout, stdin)

    def card(self, index=0):
        """A card seen from outside, in bytes: uuid, total, free, peak (of use), processes by id."""
        result = self.run([SIM / "cusim-card", "show"], shim=False)
        assert result.ok, result
        card = json.loads(result.stdout)[index]
        return {**card, "processes": {int(pid): n for pid, n in card["processes"].items()}}

    def free(self, card=0):
        """The bytes really free on a card."""
        return self.card(card)["free"]

    def held_by(self, process, card=0):
        """All the bytes that a Process holds on a card, its context included."""
        return self.card(card)["processes"].get(process.pid, 0)

    def neighbour(self, take=None, leave=0, card=0):
        """A process without the shim that holds `take` MiB, or all that is free but `leave` MiB.

        It has the memory when this returns, and gives it back on `wait` or `kill`.
        """
        amount = ["leave", leave] if take is None else ["take", take]
        process = self.start([SIM / "cusim-card", *amount, card], shim=False)
        process.expect("holding")
        return process

    def assert_cured(self, command, error, **options):
        """The job fails without the shim, printing `error`, and passes with it.

        Returns the Result under the shim.
        """
        without = self.run(command, shim=False, **options)
        assert without.returncode > 0, f"should fail without the shim, and not crash:\n{without}"
        assert error in without.output, f"should fail with {error}:\n{without}"
        return self._assert_passes_under_shim(command, options)

    def assert_unharmed(self, command, same_output=False, **options):
        """The job passes without the shim and with it. Returns the Result under the shim."""
        without = self.run(command, shim=False, **options)
        assert without.ok, f"should pass without the shim:\n{without}"
        result = self._assert_passes_under_shim(command, options)
        assert not same_output or result.stdout == without.stdout
        return result

    def _assert_passes_under_shim(self, command, options):
        assert LIBRARY.exists(), "the loader would run the job without the missing shim"
        result = self.run(command, **options)
        assert result.ok, f"should pass with the shim:\n{result}"
        if "CUHEADROOM_LOG" not in self.environment(settings=options.get("settings")):
            assert not result.messages, f"a job that goes well should hear nothing:\n{result}"
        return result

    def close(self):
        for process in self._processes:
            process.kill()
