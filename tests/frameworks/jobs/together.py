"""One framework's cache holds the card, none of it in use, when another in the process needs half.

The arguments name the two: torch or cupy, then torch, cupy or jax.
"""

import sys

import torch
import torch_cnn


def cupy_fills():
    import cupy_matmul

    cupy_matmul.fill_pool()


def cupy_takes(size):
    import cupy

    return cupy.empty(size, dtype=cupy.uint8)


def jax_takes(size):
    import jax
    import jax_start

    return jax.numpy.empty(size, "uint8", device=jax_start.preallocate().device).block_until_ready()


def main():
    fill = {"torch": torch_cnn.fill_cache, "cupy": cupy_fills}[sys.argv[1]]
    take = {"torch": torch_cnn.tensor, "cupy": cupy_takes, "jax": jax_takes}[sys.argv[2]]
    half = torch.cuda.get_device_properties(0).total_memory // 2
    fill()
    take(half)
    print("finished")


if __name__ == "__main__":
    main()
