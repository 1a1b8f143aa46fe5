"""Multiplies two matrices, which makes a cuBLAS handle, then finds how many MiB CuPy can get."""

import cupy
import cupy_matmul

square = cupy.ones((64, 64), dtype=cupy.float32)
square @ square
print("most", cupy_matmul.fill_pool())
