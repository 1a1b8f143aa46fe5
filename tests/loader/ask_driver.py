"""Reads questions as JSON, and prints what the driver answers to each: [status, file, symbol].

A question is a symbol, for dlsym, or [name, version, flags], for cuGetProcAddress.
"""

import ctypes
import json
import sys

from places import place_of

driver = ctypes.CDLL("libcuda.so.1")


def answer(question):
    if isinstance(question, str):
        function = getattr(driver, question, None)
        return [0, *place_of(ctypes.cast(function, ctypes.c_void_p).value)]
    name, version, flags = question
    found = ctypes.c_void_p()
    arguments = [name.encode(), ctypes.byref(found), version, ctypes.c_uint64(flags)]
    if hasattr(driver, "cuGetProcAddress_v2"):
        status = driver.cuGetProcAddress_v2(*arguments, None)
    else:
        status = driver.cuGetProcAddress(*arguments)
    return [status, *place_of(found.value)]


print(json.dumps([answer(question) for question in json.load(sys.stdin)]))
