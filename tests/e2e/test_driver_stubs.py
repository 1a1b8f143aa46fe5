"""A library that defines a driver call itself, and loads the driver there, as TensorFlow does."""

import os
import subprocess
import sys

STUB = """
#include <dlfcn.h>

int cuInit(unsigned flags)
{
    int (*real)(unsigned) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit");
    return real(flags);
}

int start(void) { return cuInit(0); }
"""


def test_the_stub_is_still_called_and_loads_the_driver(machine, tmp_path):
    library = tmp_path / "libstub.so"
    compile_c = [*os.environ.get("CC", "cc").split(), "-shared", "-fPIC", "-x", "c", "-"]
    subprocess.run([*compile_c, "-o", library, "-ldl"], input=STUB, text=True, check=True)
    script = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).start())"
    result = machine().assert_unharmed([sys.executable, "-c", script, library])
    assert result.stdout == "0\n"
