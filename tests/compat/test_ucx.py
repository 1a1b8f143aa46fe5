"""The real UCX, whose memory hooks rewrite the driver's code or other libraries' relocations."""

import os
import shlex
import subprocess

import pytest

from compat.real import CACHE
from harness import MIB, ROOT

UCX = CACHE / "ucx-1.20/lib"

pytestmark = pytest.mark.parametrize("mode", ["bistro", "reloc"])


@pytest.fixture(scope="module")
def start_ucx(tmp_path_factory):
    """The step that does it."""
    watcher = tmp_path_factory.mktemp("ucx") / "watcher.so"
    source = ROOT / "tests/compat/ucx_watcher.c"
    flags = ["-shared", "-fPIC", f"-L{UCX}", f"-Wl,--no-as-needed,-rpath,{UCX}", "-lucs", "-lucm"]
    subprocess.run([*shlex.split(os.environ["CC"]), source, "-o", watcher, *flags], check=True)
    return f"dlopen={watcher}"


def hooks(mode):
    return {"UCX_MEM_CUDA_HOOK_MODE": mode}


@pytest.mark.parametrize("before", [[], ["malloc=2M"]], ids=["ucx first", "cuda first"])
def test_ucx_sees_each_allocation_and_free(machine, start_ucx, mode, before):
    command = ["steps", "driver", *before, start_ucx, "malloc=6M", "free"]
    m = machine()
    for shim in (False, True):
        result = m.run(command, shim=shim, env=hooks(mode))
        assert result.ok and not result.messages, result
        assert f"ucx alloc {6 * MIB}\n" in result.stdout, result
        assert f"ucx free {6 * MIB}\n" in result.stdout, result


@pytest.mark.parametrize("settings", [{}, {"ARENA": "64M"}], ids=["pool", "arena"])
def test_ucx_may_call_the_shim_from_inside_the_shims_own_calls(machine, start_ucx, mode, settings):
    """Its hook on a free asks for the block's range."""
    command = ["steps", start_ucx, "churn=8M", "malloc=1G", "free", "fill", "free-all", "reset"]
    machine(cards=[4096]).assert_unharmed(command, env=hooks(mode), settings=settings)


@pytest.mark.parametrize("api", [[], ["driver"]], ids=["runtime", "driver"])
def test_a_job_that_uses_ucx_is_cured(machine, start_ucx, mode, api):
    command = ["steps", *api, start_ucx, "fill", "cudnn", "convolve"]
    machine(cards=[4096]).assert_cured(command, "CUDNN_STATUS_INTERNAL_ERROR", env=hooks(mode))
