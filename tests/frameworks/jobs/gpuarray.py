"""Theano's use of libgpuarray.

preallocate FRACTION  takes that share of the card, as gpuarray.preallocate does; then a handle
grow                  makes ever larger arrays, one at a time, which libgpuarray's cache keeps
"""

import sys

import handles
import pygpu

MIB = 1 << 20


def preallocate(context, fraction):
    size = int(min(float(fraction), 0.95) * context.total_gmem)
    pygpu.empty((size,), dtype="int8", context=context)  # freed at once, into the cache
    print(f"preallocated {size // MIB} MiB")
    with context:
        handles.cudnn()


def grow(context):
    for size in range(16, 336, 8):
        pygpu.empty((size * MIB,), dtype="int8", context=context)


if __name__ == "__main__":
    {"preallocate": preallocate, "grow": grow}[sys.argv[1]](pygpu.init("cuda0"), *sys.argv[2:])
    print("finished")
