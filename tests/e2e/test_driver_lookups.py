"""What dlsym and cuGetProcAddress answer under the shim, on old drivers and new."""

import json
import sys

import pytest

from harness import LIBRARY, ROOT
from loader.hooks import DRIVER_HOOKS, EXPORTS

SYMBOLS = [hook.symbol for hook in DRIVER_HOOKS] + ["cuInit", "cuMemAlloc", "cuNoSuchCall"]
NAMES = sorted({hook.name for hook in DRIVER_HOOKS} | {"cuInit", "cuCtxSynchronize", "cuNo", ""})
VERSIONS = sorted({hook.version - before for hook in DRIVER_HOOKS for before in (0, 1)} | {13000})
STREAM_FLAGS = [0, 1, 2]  # default, legacy, per-thread


def assert_only_hooks_are_swapped(m, questions):
    """Returns the symbols that were."""

    def answers(shim):
        command = [sys.executable, ROOT / "tests/loader/ask_driver.py"]
        result = m.run(command, shim=shim, stdin=json.dumps(questions))
        assert result.ok and not result.messages, result
        return json.loads(result.stdout)

    swapped = set()
    for question, (status, file, symbol), got in zip(questions, answers(False), answers(True)):
        if symbol in EXPORTS:
            file = LIBRARY.name
            swapped.add(symbol)
        assert got == [status, file, symbol], question
    return swapped


@pytest.mark.parametrize("version", [10010, 10020, 11020, 11080, 12000, 13000])
def test_dlsym_finds_a_hook_only_where_the_driver_has_the_function(machine, version):
    swapped = assert_only_hooks_are_swapped(machine(version=version), SYMBOLS)
    assert "cuMemAlloc_v2" in swapped
    assert ("cuMemCreate" in swapped) == (version >= 10020)
    assert ("cuGetProcAddress_v2" in swapped) == (version >= 12000)


@pytest.mark.parametrize("version", [11080, 12000, 13000])
def test_cugetprocaddress_gives_the_hook_for_the_very_form_that_was_asked_for(machine, version):
    questions = [[name, v, flags] for name in NAMES for v in VERSIONS for flags in STREAM_FLAGS]
    swapped = assert_only_hooks_are_swapped(machine(version=version), questions)
    assert {"cuLaunchKernel", "cuLaunchKernel_ptsz", "cuDevicePrimaryCtxReset"} <= swapped
    assert ("cuLibraryLoadData" in swapped) == (version >= 12000)
