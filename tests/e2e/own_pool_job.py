"""A job with a stream-ordered pool of its own. It prints what it got, in MiB.

own_pool_job.py trim|destroy
"""

import sys
from ctypes import CDLL, Structure, byref, c_byte, c_int, c_size_t, c_uint64, c_void_p

PINNED = DEVICE = 1
RELEASE_THRESHOLD = 4


class Properties(Structure):
    _fields_ = (("type", c_int), ("handles", c_int), ("location", c_int * 2), ("rest", c_byte * 72))


cuda = CDLL("libcuda.so.1")


def call(name, *arguments):
    status = getattr(cuda, name)(*arguments)
    if status:
        sys.exit(f"{name} failed: {status}")


def fill(allocate, piece):
    pointers = []
    while allocate(byref(pointer := c_void_p()), c_size_t(piece)) == 0:
        pointers.append(pointer)
    print(len(pointers) * piece >> 20)
    return pointers


context, pool, handle = c_void_p(), c_void_p(), c_void_p()
call("cuInit", 0)
call("cuDevicePrimaryCtxRetain", byref(context), 0)
call("cuCtxSetCurrent", context)
call("cuMemPoolCreate", byref(pool), byref(Properties(PINNED, 0, (DEVICE, 0))))
call("cuMemPoolSetAttribute", pool, RELEASE_THRESHOLD, byref(c_uint64(2**64 - 1)))
pieces = fill(lambda out, size: cuda.cuMemAllocFromPoolAsync(out, size, pool, None), 64 << 20)

if CDLL("libcudnn.so.9").cudnnCreate(byref(handle)):
    sys.exit("cudnnCreate failed")

for piece in pieces:
    call("cuMemFreeAsync", piece, None)
call("cuCtxSynchronize")
if sys.argv[1] == "trim":
    call("cuMemPoolTrimTo", pool, c_size_t(0))
else:
    call("cuMemPoolDestroy", pool)
free = c_size_t()
call("cuMemGetInfo_v2", byref(free), None)
print(free.value >> 20)
fill(cuda.cuMemAlloc_v2, 32 << 20)  # not the size that was refused, which would be lent
