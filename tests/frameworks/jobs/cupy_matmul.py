"""Multiplies matrices while CuPy's memory pool holds the whole card."""

import contextlib

import cupy
import numpy

MIB = 1 << 20


def fill_pool():
    """Leaves CuPy's pool holding all that it could get, none of it in use. Returns the MiB."""
    arrays = []
    for size in (1024 * MIB, 128 * MIB, 16 * MIB, 2 * MIB):
        with contextlib.suppress(cupy.cuda.memory.OutOfMemoryError):
            while True:
                arrays.append(cupy.empty(size, dtype=cupy.uint8))
    return sum(array.nbytes for array in arrays) // MIB


def main():
    host = numpy.arange(256 * 256, dtype=numpy.float32).reshape(256, 256)
    matrix = cupy.asarray(host)
    fill_pool()
    matrix @ (matrix + 1)
    assert (cupy.asnumpy(matrix) == host).all()
    print("finished")


if __name__ == "__main__":
    main()
