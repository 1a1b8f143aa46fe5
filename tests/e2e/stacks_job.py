"""Asks for memory from many kinds of Python frame, and prints what Python says each stack is.

Each request has a size of its own, by which the report's holder is found.
"""

import asyncio
import ctypes
import itertools
import json
import sys
import threading

MIB = 1 << 20
WITHOUT_GIL, WITH_GIL = ctypes.CDLL("libcudart.so"), ctypes.PyDLL("libcudart.so")
sizes = itertools.count(2 * MIB, 2 * MIB)
expected = {}


def own_stack(size):
    frame, stack = sys._getframe(1), []
    while frame:
        code = frame.f_code
        stack.append([code.co_filename, frame.f_lineno, getattr(code, "co_qualname", code.co_name)])
        frame = frame.f_back
    expected[size] = stack[::-1]
    return ctypes.c_size_t(size)


def take(runtime=WITHOUT_GIL):
    assert runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), own_stack(next(sizes))) == 0


class Layer:
    def __init__(self, allocate=True):
        if allocate:
            take()

    @property
    def weight(self):
        return [take() for _ in range(1)]


def generator():
    yield
    try:
        raise ValueError
    except ValueError:
        take()
    yield


async def coroutine():
    await asyncio.sleep(0)
    take()


def recurse(depth):
    return recurse(depth - 1) if depth else take()


def make_layers():
    for i in range(200):  # until the interpreter has specialised the call
        Layer(allocate=i == 199)


def run(source, file="<string>"):
    exec(compile(source, file, "exec"))


take()
take(WITH_GIL)
_ = Layer().weight
make_layers()
list(generator())
asyncio.run(coroutine())
sorted([0], key=lambda _: take())
recurse(300)
for target in take, make_layers:  # a free-threaded build gives each thread a copy of the code
    thread = threading.Thread(target=target)
    thread.start()
    thread.join()

# Lines that jump far in both directions, and one that is very long.
run("\n" * 5000 + "take(" + "\n" * 300 + "WITH_GIL)\ntake()")
run("x = 0\n" + "x += 1;" * 500 + "take()\n" * 2)
# Strings of each width, one that is not UTF-8, and a long one.
run("def größe(): take()\ngröße()", "/données/é.py")
run("def 模型(): take()\n模型()", "/模型.py")
run("take()", '/🔥/<b>"\n.py')
run("take()", "/caf\udce9.py")
run("take()", "/long" * 90 + ".py")

print(json.dumps(expected))
