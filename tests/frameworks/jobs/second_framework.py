"""JAX or TensorFlow starts on the card, and then CuPy needs 5 GiB of it."""

import sys

import cupy

if sys.argv[1] == "JAX":
    import jax_start

    kept = jax_start.preallocate()
else:
    import tensorflow

    with tensorflow.device("/GPU:0"):
        kept = tensorflow.identity([1.0])

cupy.cuda.alloc(5 << 30)
