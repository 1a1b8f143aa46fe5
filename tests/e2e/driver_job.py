"""For small jobs that call the driver from Python. Sizes are in MiB."""

import sys
from ctypes import CDLL, byref, c_int, c_size_t, c_uint64, c_void_p

cuda = CDLL("libcuda.so.1")
cuda.cusim_process_bytes.restype = c_size_t


def call(name, *arguments):
    status = getattr(cuda, name)(*arguments)
    if status:
        sys.exit(f"{name} failed: {status}")


def make(name, *arguments):
    """Calls a function whose first argument is what it makes."""
    made = c_void_p()
    call(name, byref(made), *arguments)
    return made


def size(mib):
    return c_size_t(mib << 20)


def use(card):
    call("cuInit", 0)
    context = make("cuDevicePrimaryCtxRetain", card)
    call("cuCtxSetCurrent", context)
    return context


def ask(mib):
    """A block, or None."""
    block = c_void_p()
    return None if cuda.cuMemAlloc_v2(byref(block), size(mib)) else block


def take(mib):
    return make("cuMemAlloc_v2", size(mib))


def shown_free():
    free = c_size_t()
    call("cuMemGetInfo_v2", byref(free), None)
    return free.value >> 20


def has(card=0):
    """All that this process has on the card, as the simulator knows it."""
    return cuda.cusim_process_bytes(card) >> 20


def location(card, part=None):
    return (1, card) if part is None else (6, card | part << 8)


def new_pool(card=0, part=None):
    pool = make("cuMemPoolCreate", (c_int * 22)(1, 0, *location(card, part)))
    call("cuMemPoolSetAttribute", pool, 4, byref(c_uint64(2**64 - 1)))  # it never shrinks by itself
    return pool
