"""Starts TensorFlow on the card, which preallocates, and runs a convolution, which needs cuDNN.

It waits in between for a line on stdin, or its end.
"""

import sys

import numpy
import tensorflow as tf

tf.config.set_soft_device_placement(False)
with tf.device("GPU:0"):
    images = tf.identity(numpy.ones((1, 32, 32, 3), numpy.float32))
    print("preallocated", flush=True)
    sys.stdin.readline()
    tf.nn.conv2d(images, numpy.ones((3, 3, 3, 8), numpy.float32), 1, "SAME").numpy()
print("finished")
