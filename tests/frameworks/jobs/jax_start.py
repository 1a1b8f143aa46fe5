"""Starts JAX on the card, which preallocates, and compiles a convolution, which needs cuDNN.

It first imports the modules that its arguments name, as a job imports torch for its data loader.
"""

import importlib
import sys

import jax
import numpy
from jax._src import hardware_utils

# JAX tries CUDA only if /dev/nvidia0 exists, and the simulator has no device file.
hardware_utils.has_visible_nvidia_gpu = lambda: True


def preallocate():
    """Returns the first array on the card."""
    (device,) = jax.devices("gpu")
    images = jax.device_put(numpy.ones((1, 3, 32, 32), numpy.float32), device)
    print(f"preallocated {device.memory_stats()['pool_bytes'] >> 20} MiB", flush=True)
    return images


def main():
    for name in sys.argv[1:]:
        importlib.import_module(name)
    filters = numpy.ones((8, 3, 3, 3), numpy.float32)
    jax.lax.conv(preallocate(), filters, (1, 1), "SAME").block_until_ready()
    print("finished")


if __name__ == "__main__":
    main()
