"""A job that runs short of something, and asks for 2 GiB three times. It prints how many it got.

short_job.py KIND descriptors
short_job.py KIND memory FIRST COUNT    the shim's FIRST request for host memory fails, and so on

With `memory` it also prints how many requests were failed.
"""

import contextlib
import os
import resource
import sys
from ctypes import CDLL, byref, c_int, c_size_t, c_uint64, c_void_p

from driver_job import ask, call, cuda, location, make, new_pool, size, use

PIECE = 2048


def pitched():
    width, rows = size(1), c_size_t(PIECE)
    return not cuda.cuMemAllocPitch_v2(byref(c_void_p()), byref(c_size_t()), width, rows, 4)


def mapped():
    handle = c_void_p()
    if cuda.cuMemCreate(byref(handle), size(PIECE), (c_int * 8)(1, 0, *location(0)), c_uint64()):
        return False
    address = make("cuMemAddressReserve", size(PIECE), c_size_t(), c_uint64(), c_uint64())
    call("cuMemMap", address, size(PIECE), c_size_t(), handle, c_uint64())
    call("cuMemRelease", handle)
    return True


def ordered():
    return not cuda.cuMemAllocAsync(byref(c_void_p()), size(PIECE), None)


def own_pool():
    return not cuda.cuMemAllocFromPoolAsync(byref(c_void_p()), size(PIECE), new_pool(), None)


def plain():
    return bool(ask(PIECE))


KINDS = {kind.__name__: kind for kind in (plain, pitched, mapped, ordered, own_pool)}


def ask_three_times():
    return sum(KINDS[sys.argv[1]]() for _ in range(3))


use(0)
if sys.argv[2] == "memory":
    # As in tests/stress/host_faults.h: bytes, requests, first, last, injected.
    faults = (c_uint64 * 5).in_dll(CDLL(None), "host_faults")
    faults[2] = faults[1] + int(sys.argv[3])
    faults[3] = faults[2] + int(sys.argv[4]) - 1
    print(ask_three_times(), faults[4])
else:
    ask(1)
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    with contextlib.suppress(OSError):
        while True:
            os.dup(0)
    print(ask_three_times())
