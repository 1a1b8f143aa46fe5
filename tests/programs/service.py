"""A web application, and a script, whose process takes 5 GiB of the card if it can."""

import ctypes
import os


def take():
    status = ctypes.CDLL("libcudart.so").cudaMalloc(
        ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(5 << 30)
    )
    return "refused" if status else "granted"


def application(environment, respond):
    respond("200 OK", [])
    return [f"{os.getpid()} {take()}".encode()]


def hold_memory():
    print(take(), flush=True)
    input()


if __name__ == "__main__":
    hold_memory()
