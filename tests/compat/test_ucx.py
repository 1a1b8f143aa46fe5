"""The real UCX, whose memory hooks rewrite the driver's code or other libraries' relocations."""

import os
import shlex
import subprocess

import pytest

from compat.real import CACHE, RUNTIMES
from harness import BUILD, MIB, ROOT, SIM

UCX = CACHE / "ucx-1.20/lib"
START_UCX = "dlopen=watcher.so"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Has the watcher, and the real runtime, which UCX links with. The jobs bring their own."""
    made = tmp_path_factory.mktemp("ucx")
    (made / RUNTIMES["13"].name).symlink_to(RUNTIMES["13"])
    files = [ROOT / "tests/compat/ucx_watcher.c", "-o", made / "watcher.so"]
    flags = ["-shared", "-fPIC", f"-L{UCX}", f"-Wl,--no-as-needed,-rpath,{UCX}", "-lucs", "-lucm"]
    subprocess.run([*shlex.split(os.environ["CC"]), *files, *flags], check=True)
    return made


# Rewritten relocations cannot reach a static runtime, with the shim or without.
@pytest.fixture(params=["bistro", "bistro driver", "reloc driver"])
def job(request, directory):
    """The start of a command, and its environment."""
    mode, *api = request.param.split()
    path = f"{directory}:{BUILD}/patchable/sim:{SIM}"
    return ["steps-static", *api], {"UCX_MEM_CUDA_HOOK_MODE": mode, "LD_LIBRARY_PATH": path}


@pytest.mark.parametrize("before", [[], ["malloc=2M"]], ids=["ucx first", "cuda first"])
def test_ucx_sees_each_allocation_and_free(machine, job, before):
    program, env = job
    command = [*program, *before, START_UCX, "malloc=6M", "free"]
    result = machine().assert_unharmed(command, env=env)
    assert result.stdout.count(f"ucx alloc {6 * MIB}\n") == 1, result
    assert result.stdout.count(f"ucx free {6 * MIB}\n") == 1, result


@pytest.mark.parametrize("settings", [{}, {"ARENA": "64M"}], ids=["pool", "arena"])
def test_ucx_may_call_the_shim_from_inside_the_shims_own_calls(machine, job, settings):
    """Its hook on a free asks for the block's range."""
    program, env = job
    command = [*program, START_UCX, "churn=8M", "malloc=1G", "free", "fill", "free-all"]
    result = machine(cards=[4096]).assert_unharmed(command, env=env, settings=settings)
    assert "ucx free" in result.stdout, result


# In the other mode UCX redirects a program's own driver calls past the shim.
@pytest.mark.parametrize("job", ["bistro", "bistro driver"], indirect=True)
def test_a_job_that_uses_ucx_is_cured(machine, job):
    program, env = job
    command = [*program, START_UCX, "fill", "cudnn", "convolve"]
    result = machine(cards=[4096]).assert_cured(command, "CUDNN_STATUS_INTERNAL_ERROR", env=env)
    assert "ucx alloc" in result.stdout, result
