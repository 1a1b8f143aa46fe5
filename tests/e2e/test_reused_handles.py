"""The driver may give a handle to another thread before the call that ended it has returned."""

import sys

import pytest

from harness import MIB
from harness.telling import read_report

# Makes 256 MiB on one card, and ends it on another thread. While that call is paused, the same
# handle is made and ended on the other card.
JOB = """if True:
    import sys, threading
    from ctypes import *
    driver, runtime = CDLL("libcuda.so.1"), CDLL("libcudart.so.13")
    end, first, second = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])

    def make(card):
        handle = c_void_p()
        assert runtime.cudaSetDevice(card) == runtime.cudaFree(None) == 0
        if end == "cuMemRelease":
            pinned_on_card = (c_int * 8)(1, 0, 1, card)
            status = driver.cuMemCreate(byref(handle), c_size_t(256 << 20), pinned_on_card, None)
        else:
            floats = (c_size_t * 3)(4096, 16384, 0x20 | 1 << 32)
            status = driver.cuArrayCreate_v2(byref(handle), floats)
        assert status == 0
        return handle

    def end_old():
        assert runtime.cudaSetDevice(first) == runtime.cudaFree(None) == driver[end](old) == 0

    for card in 0, 1:
        assert runtime.cudaSetDevice(card) == 0
        assert runtime.cudaMalloc(byref(c_void_p()), c_size_t(1)) == 0
    old = make(first)
    pause = driver.cusim_pause(end.encode(), 1, 1, -driver.cusim_thread())
    ender = threading.Thread(target=end_old)
    ender.start()
    assert driver.cusim_await(pause, 60000)
    new = make(second)
    assert new.value == old.value and driver[end](new) == 0
    driver.cusim_resume(pause)
    ender.join()
"""


@pytest.mark.parametrize("end", ["cuMemRelease", "cuArrayDestroy"])
def test_a_handle_reused_on_another_card_is_not_counted_for_ever(machine, end):
    for order in (0, 1), (1, 0):
        host = machine(cards=[4096, 4096])
        settings = {"RESERVE": 0, "REPORT": "r.json"}
        result = host.run([sys.executable, "-c", JOB, end, *order], settings=settings)
        assert result.ok and not result.stderr, result
        for card in read_report(host.directory / "r.json")["cards"]:
            assert card["peak"] >= 256 * MIB
            assert card["usage"]["live"] < 2 * MIB
