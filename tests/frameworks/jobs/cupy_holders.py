"""Takes memory on known lines, and waits with most of it cached."""

import sys

import cupy


def load():
    return cupy.empty(100 << 20, cupy.uint8)  # kept


kept = load()
cupy.empty(300 << 20, cupy.uint8)  # dropped
pool = cupy.get_default_memory_pool()
print("figures", pool.used_bytes(), pool.total_bytes(), pool.used_bytes())
print("waiting", flush=True)
sys.stdin.readline()
