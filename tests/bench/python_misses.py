"""The pairs of `calls miss`, made from Python: python_misses.py DEPTH PAIRS ROUNDS"""

import ctypes
import sys
import time

RUNTIME = ctypes.CDLL("libcudart.so")


def ns_per_pair(depth, pairs):
    if depth > 2:  # the module is a frame too
        return ns_per_pair(depth - 1, pairs)
    block, size = ctypes.c_void_p(), ctypes.c_size_t(20 << 20)
    start = time.thread_time_ns()
    for _ in range(pairs):
        if RUNTIME.cudaMalloc(ctypes.byref(block), size) or RUNTIME.cudaFree(block):
            sys.exit("a pair failed")
    return (time.thread_time_ns() - start) / pairs


depth, pairs, rounds = map(int, sys.argv[1:])
times = []
for _ in range(rounds):
    times.append(ns_per_pair(depth, pairs))
print(f"ns\t{min(times):.3f}")
