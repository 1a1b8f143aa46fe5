"""A job that calls cuDNN through ctypes and prints each status: cudnn_job.py LIBRARY CODE

CODE is Python that uses the functions here. LIBRARY may be the stand-in or NVIDIA's own, whose
descriptor calls need no card. Tensors are (batch, channels, ...), and types are cuDNN's numbers.
"""

import ctypes
import math
import os
import sys
from ctypes import byref, c_float, c_int, c_size_t, c_void_p

cudnn = ctypes.CDLL(sys.argv[1])
handle = c_void_p()


def call(name, *arguments):
    status = getattr(cudnn, name)(*arguments)
    print(name, status, flush=True)
    return status


def ints(values):
    return (c_int * len(values))(*values)


def descriptor(kind, *settings):
    made = c_void_p()
    assert getattr(cudnn, f"cudnnCreate{kind}Descriptor")(byref(made)) == 0
    if settings:
        assert getattr(cudnn, f"cudnnSet{kind}NdDescriptor")(made, *settings) == 0
    return made


def tensor(*dims, type=0, strides=None):
    strides = strides or [math.prod(dims[i + 1 :]) for i in range(len(dims))]
    return descriptor("Tensor", type, len(dims), ints(dims), ints(strides))


def weights(*dims, type=0, format=0):
    return descriptor("Filter", type, format, len(dims), ints(dims))


def convolution(padding=(0, 0), stride=(1, 1), dilation=(1, 1), groups=1, type=0):
    made = descriptor("Convolution", len(padding), *map(ints, (padding, stride, dilation)), 1, type)
    assert cudnn.cudnnSetConvolutionGroupCount(made, groups) == 0
    return made


def valid():
    """Descriptors that a real job reported as rejected, though they break no rule."""
    x, y = tensor(32, 300, 882, 1), tensor(32, 300, 880, 1)
    return {"x": x, "w": weights(300, 300, 3, 1), "c": convolution(), "y": y}


def query(direction="Forward", **changes):
    order = {"Forward": "xwcy", "BackwardData": "wycx", "BackwardFilter": "xycw"}[direction]
    descriptors = map({**valid(), **changes}.get, order)
    name = f"cudnnGetConvolution{direction}WorkspaceSize"
    return call(name, handle, *descriptors, 0, byref(c_size_t()))


def output_shape(x, w, c, rank):
    """As cuDNN itself works it out."""
    dims = ints([0] * rank)
    assert cudnn.cudnnGetConvolutionNdForwardOutputDim(c, x, w, rank, dims) == 0
    return list(dims)


def last_error():
    text = ctypes.create_string_buffer(1024)
    cudnn.cudnnGetLastErrorString(text, c_size_t(len(text)))
    print("last error:", text.value.decode())


def create():
    return call("cudnnCreate", byref(handle))


def driver():
    return ctypes.CDLL("libcuda.so.1")


def allocate(mib):
    pointer = c_void_p()
    assert ctypes.CDLL("libcudart.so").cudaMalloc(byref(pointer), c_size_t(mib << 20)) == 0
    return pointer


def convolve():
    x, w, c, y = valid().values()
    one, data = byref(c_float(1)), allocate(1)
    arguments = (one, x, data, w, data, c, 0, None, c_size_t(0), one, y, data)
    return call("cudnnConvolutionForward", handle, *arguments)


def execute():
    plan, pack = c_void_p(), c_void_p()
    for kind, made in ((5, plan), (16, pack)):
        assert cudnn.cudnnBackendCreateDescriptor(kind, byref(made)) == 0
        assert cudnn.cudnnBackendFinalize(made) == 0
    return call("cudnnBackendExecute", handle, plan, pack)


def in_child(action):
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
    else:
        action()
        sys.exit(0)


exec(sys.argv[2])
