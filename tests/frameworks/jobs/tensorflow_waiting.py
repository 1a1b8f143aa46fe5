"""Starts TensorFlow, and makes a tensor of MIB, after a line on stdin."""

import sys

import tensorflow as tf

tf.config.set_soft_device_placement(False)
tf.config.list_logical_devices("GPU")  # which sizes its pool by what is free
print("ready", flush=True)
sys.stdin.readline()
with tf.device("GPU:0"):
    tf.fill([int(sys.argv[1]) << 18], 1.0)
print("finished")
