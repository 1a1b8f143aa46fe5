"""ask_runtime.py RUNTIME: starts NVIDIA's runtime, and prints what it then holds pointers to.

The runtime looks up all of the driver's entry points before it finds that it cannot start on a
stand-in. The output is JSON: {"file name": [symbols]}.
"""

import collections
import ctypes
import json
import os
import sys

from places import place_of


def data_of(path):
    """The words in a loaded library's writable segment, and in the zero-filled one after it."""
    with open("/proc/self/maps") as maps:
        mappings = [line.split() for line in maps]
    last = max(n for n, fields in enumerate(mappings) if fields[-1] == os.path.realpath(path))
    for fields in mappings[last : last + 2]:
        if fields[1].startswith("rw") and (fields is mappings[last] or len(fields) == 5):
            start, end = (int(address, 16) for address in fields[0].split("-"))
            yield from (ctypes.c_uint64 * ((end - start) // 8)).from_address(start)


def main(path):
    ctypes.CDLL("libcuda.so.1")  # The runtime closes the driver when it gives up.
    ctypes.CDLL(path).cudaFree(None)

    held = collections.defaultdict(list)
    for file, symbol in map(place_of, set(data_of(path))):
        if file:
            held[file].append(symbol)
    print(json.dumps(held))


main(sys.argv[1])
