"""Runs tests/stress's random program without the shim, then holds a run with it to the same."""

import json
import os

from . import GIB
from .paths import BUILD

# The shim's own objects, with their requests for host memory counted.
COUNTED_SHIM = BUILD / "stress" / "libcuheadroom.so"

# By name: the shim's settings, and the simulator's variables.
SETUPS = {
    "default": ({}, {}),
    # Smaller than the program's peak, so that slabs are added and returned.
    "arena": ({"ARENA": "64M"}, {}),
    "limit": ({"LIMIT": "8G"}, {}),
    "report": ({"REPORT": "report-%p.json"}, {}),
    "plain-reserve": ({}, {"vmm": 2}),
    "free-does-not-wait": ({}, {"free_waits": 0}),
}


# The same for threads that want more than the cards have.
CROWDS = {
    "default": ({}, {}),
    "arena": ({"ARENA": "50%"}, {}),
    "limit": ({"LIMIT": "3G", "REPORT": "report.json"}, {}),
    "plain-reserve": ({"POOL": "on"}, {"vmm": 0}),
}


def assert_crowd_survives(machine, setup, insists, calls, seed=1):
    """No spoilt block or capture, no hang or leak, and without loans no failed handle."""
    settings, variables = CROWDS[setup]
    cards = machine(cards=[4096, 4096], **variables)
    options = f"seed={seed} threads=4 rounds=2 calls={calls} insists={int(insists)}".split()
    settings = {**settings, "LEND": "retry" if insists else "never"}
    result = cards.run(["random-calls", "crowd", ".", *options], settings=settings, timeout=1800)
    assert result.ok, result
    assert cards.card()["peak"] > 2 * GIB, "the card was never crowded"


class RandomProgram:
    def __init__(self, machine, setup, **options):
        self.settings, variables = SETUPS[setup]
        self.machine = machine(cards=[16384, 16384], stats=None, **variables)
        self._options = {"exports": int("ARENA" not in self.settings), **options}
        self.calls = json.loads(self._run("record", {}).stdout.splitlines()[-1])["calls"]

    def _run(self, mode, options, **how):
        words = [f"{name}={value}" for name, value in {**self._options, **options}.items()]
        result = self.machine.run(
            ["random-calls", mode, ".", *words], shim=False, timeout=1800, **how
        )
        assert result.ok, result
        assert self.machine.card(0)["processes"] == self.machine.card(1)["processes"] == {}
        return result

    def _figures(self, mode, options):
        # The thread sanitizer would sleep for a second at the exit of each of many processes.
        env = {"TSAN_OPTIONS": f"{os.environ.get('TSAN_OPTIONS', '')} atexit_sleep_ms=0"}
        result = self._run(mode, options, preload=[COUNTED_SHIM], settings=self.settings, env=env)
        return result, [json.loads(line) for line in result.stdout.splitlines()]

    def assert_same_under_shim(self):
        """The same statuses and contents, in silence, with no leak. Returns the calls made."""
        result, rounds = self._figures("compare", {})
        assert not result.messages, result
        assert rounds[-1]["host_bytes"] > 0, "the shim took no part"
        return rounds[-1]["calls"]

    def assert_survives(self, mode, **options):
        """The same with one fault after another. Returns how many were tried."""
        return self._figures(mode, options)[1][-1]["faults"]
