"""What dlsym and cuGetProcAddress answer under the shim, on old drivers and new."""

import pytest

from harness import LIBRARY
from loader.hooks import DRIVER_HOOKS, EXPORTS, ask_driver, wrappers

SYMBOLS = [hook.symbol for hook in DRIVER_HOOKS] + ["cuInit", "cuMemAlloc", "cuNoSuchCall"]
NAMES = sorted({hook.name for hook in DRIVER_HOOKS} | {"cuInit", "cuCtxSynchronize", "cuNo", ""})
VERSIONS = sorted({hook.version - before for hook in DRIVER_HOOKS for before in (0, 1)} | {13000})
STREAM_FLAGS = [0, 1, 2]  # default, legacy, per-thread


def assert_only_hooks_are_swapped(m, questions):
    """Returns the symbols that were."""
    wrapper = wrappers(m)
    without, under = (ask_driver(m, questions, shim) for shim in (False, True))
    swapped = {symbol for _, _, symbol in without if symbol in EXPORTS}
    for question, (status, file, symbol), got in zip(questions, without, under):
        place = [LIBRARY.name, wrapper[symbol]] if symbol in swapped else [file, symbol]
        assert got == [status, *place], question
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
