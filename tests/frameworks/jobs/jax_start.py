"""Starts JAX on the card, which preallocates, and compiles a convolution, which needs cuDNN."""

import jax
import numpy
from jax._src import hardware_utils

# JAX tries CUDA only if /dev/nvidia0 exists, and the simulator has no device file.
hardware_utils.has_visible_nvidia_gpu = lambda: True

(device,) = jax.devices("gpu")
images = jax.device_put(numpy.ones((1, 3, 32, 32), numpy.float32), device)
print(f"preallocated {device.memory_stats()['pool_bytes'] >> 20} MiB", flush=True)
jax.lax.conv(images, numpy.ones((8, 3, 3, 3), numpy.float32), (1, 1), "SAME").block_until_ready()
print("finished")
