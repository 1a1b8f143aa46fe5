"""Runs programs on a simulated machine, with and without the shim.

    def test_a_full_card_still_gets_its_handle(machine):
        desktop = machine(cards=[2048], used=270, context=60)
        desktop.assert_cured(["some-job", 0.8], "CUDNN_STATUS_INTERNAL_ERROR")

TEST_BUILD names the build directory. TEST_PRELOAD names a sanitizer's runtime, which is then
preloaded first into every program. TEST_LAUNCHER is a command, such as an emulator, to put before
every program; in it {preload} and {path} stand for LD_PRELOAD and LD_LIBRARY_PATH.
"""

from .machine import Machine
from .paths import BUILD, CTL, JOBS, LIBRARY, ROOT, SIM
from .process import Process, Result, wait_until

MIB = 1 << 20
GIB = 1 << 30

__all__ = [
    "BUILD",
    "CTL",
    "GIB",
    "JOBS",
    "LIBRARY",
    "MIB",
    "ROOT",
    "SIM",
    "Machine",
    "Process",
    "Result",
    "wait_until",
]
