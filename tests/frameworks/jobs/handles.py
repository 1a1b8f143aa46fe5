"""A cuDNN handle, for clients that leave that to their caller."""

import ctypes
import sys


def cudnn():
    library = ctypes.CDLL("libcudnn.so.9")
    library.cudnnGetErrorString.restype = ctypes.c_char_p
    if status := library.cudnnCreate(ctypes.byref(ctypes.c_void_p())):
        sys.exit(f"cudnnCreate: {library.cudnnGetErrorString(status).decode()}")
