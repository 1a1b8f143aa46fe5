"""NVIDIA's real runtimes and cuDNN under the shim.

They cannot start on the stand-in driver, or with none. What they do up to that point is real:
loading, dispatching, looking the driver up, and keeping descriptors.
"""

import json
import os
import shlex
import subprocess
import sys

import pytest

from compat.real import CUDNNS, RUNTIMES
from harness import LIBRARY, ROOT, SIM
from loader.hooks import EXPORTS, wrappers

CALLS = ROOT / "tests/compat/calls.c"
LIBRARIES = {
    **{f"cudart-{version}": path for version, path in RUNTIMES.items()},
    **{f"cudnn-{version}": path for version, path in CUDNNS.items()},
}

THROUGH_CTYPES = """
import ctypes, sys
for path in sys.argv[1:]:
    library, out = ctypes.CDLL(path), ctypes.c_void_p()
    if "cudnn" in path:
        print(library.cudnnGetVersion(), library.cudnnCreate(ctypes.byref(out)))
    else:
        print(library.cudaMalloc(ctypes.byref(out), 1024), library.cudaGetLastError())
        print(library.cudaFree(None), library.cudaGetLastError())
"""


@pytest.fixture
def driver_only(tmp_path):
    """A directory with the stand-in driver, and none of the libraries that stand beside it."""
    (tmp_path / "driver").mkdir()
    (tmp_path / "driver/libcuda.so.1").symlink_to(SIM / "libcuda.so.1")
    return tmp_path / "driver"


@pytest.fixture(params=["stand-in driver", "no driver"])
def driver_path(request, driver_only):
    return [driver_only] if request.param == "stand-in driver" else []


def assert_same_answers(m, command, directories):
    env = {"LD_LIBRARY_PATH": ":".join(map(str, directories))}
    without, under = (m.run(command, shim=shim, env=env) for shim in (False, True))
    assert without.ok and without.stdout, without
    assert under.ok and under.stdout == without.stdout, under
    return under


@pytest.mark.parametrize("name", LIBRARIES)
def test_a_linked_program_gets_the_same_answers(machine, tmp_path, driver_path, name):
    library, program = LIBRARIES[name], tmp_path / "calls"
    flags = ["-DCUDNN"] if "cudnn" in name else []
    compiler = shlex.split(os.environ["CC"])
    subprocess.run([*compiler, *flags, CALLS, library, "-o", program], check=True)
    assert_same_answers(machine(), [program], [*driver_path, library.parent])


@pytest.mark.parametrize("name", LIBRARIES)
def test_ctypes_gets_the_same_answers(machine, driver_path, name):
    library = LIBRARIES[name]
    command = [sys.executable, "-c", THROUGH_CTYPES, library]
    assert_same_answers(machine(), command, [*driver_path, library.parent])


def test_four_runtimes_in_one_process_each_keep_their_own_errors(machine, driver_path):
    command = [sys.executable, "-c", THROUGH_CTYPES, *RUNTIMES.values()]
    assert_same_answers(machine(), command, driver_path)


@pytest.mark.parametrize("version", CUDNNS)
def test_a_handle_that_fails_behind_the_dispatcher_is_explained_once(machine, driver_only, version):
    library = CUDNNS[version]
    command = [sys.executable, "-c", THROUGH_CTYPES, library]
    result = assert_same_answers(machine(), command, [driver_only, library.parent])
    assert result.stderr.count("cudnnCreate failed") == 1, result


@pytest.mark.parametrize("version", RUNTIMES)
def test_the_runtimes_lookups_receive_the_hooks(machine, driver_only, version):
    def held(shim):
        command = [sys.executable, ROOT / "tests/fixtures/loader/ask_runtime.py", RUNTIMES[version]]
        result = machine().run(command, shim=shim, env={"LD_LIBRARY_PATH": driver_only})
        assert result.ok, result
        return {file: set(symbols) for file, symbols in json.loads(result.stdout).items()}

    wanted = held(shim=False)["libcuda.so.1"]
    hooked = wanted & set(EXPORTS)
    assert {"cuMemAlloc_v2", "cuMemFree_v2", "cuMemGetInfo_v2", "cuLaunchKernel_ptsz"} <= hooked

    under = held(shim=True)
    wrapper = wrappers(machine())
    assert under[LIBRARY.name] >= {wrapper[symbol] for symbol in hooked}
    assert under["libcuda.so.1"] == wanted - hooked
