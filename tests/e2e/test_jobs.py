"""The test jobs do what other tests rely on them for."""

import pytest
from job_runs import AS_CUPY, AS_PYTORCH, AS_XLA, IMPORT_TORCH, paused, steps

from harness import JOBS, MIB

BY_RUNTIME = {"cudaMalloc", "cudaFree", "cudaMemGetInfo", "cudaMallocAsync"}
BY_DRIVER = {"cuMemAlloc_v2", "cuMemFree_v2", "cuMemGetInfo_v2", "cuDeviceTotalMem_v2"}


def witnessed(machine, text):
    """Each memory call that a preloaded library saw after the card was chosen, with its caller."""
    job = steps(f"device=0 {text}")
    result = machine(cards=1024).run(job, shim=False, preload=[JOBS / "libwitness.so"])
    assert result.ok, result
    calls = [line.split(" from ") for line in result.stdout.splitlines() if " from " in line]
    return {(name, caller) for name, caller in calls[1:]}


@pytest.mark.parametrize(
    ("first", "work", "calls"),
    [
        (AS_PYTORCH, "malloc=0.1free free fill=async", BY_RUNTIME),
        (AS_PYTORCH, "fill=mapped", {"cuMemCreate", "cuMemRelease"}),
        (AS_XLA, "driver show malloc=1M free", BY_DRIVER),
        (AS_CUPY, "driver show malloc=1M free", BY_DRIVER),
    ],
    ids=["pytorch", "pytorch-expandable", "xla", "cupy"],
)
def test_memory_calls_come_from_the_frameworks_library(machine, first, work, calls):
    library = first.removeprefix("dlopen=")
    assert witnessed(machine, f"{first} {work}") == {(call, library) for call in calls}


def test_cupys_runtime_is_inside_it(machine):
    assert witnessed(machine, f"{AS_CUPY} malloc=0.1free free") == set()


@pytest.mark.parametrize("first", [IMPORT_TORCH, f"{AS_PYTORCH} own-calls"], ids=["import", "own"])
def test_a_library_can_be_loaded_and_make_no_call(machine, first):
    assert witnessed(machine, f"{first} malloc=1M") == {("cudaMalloc", "steps")}


def test_hidden_memory_is_taken_past_the_shim(machine):
    """Here `stack=` may be given the reserve. A call that no hook sees cannot be."""
    gpu = machine(cards=4096)
    settings = {"RESERVE": "1G"}
    job = paused(gpu, "fill wait hidden=200M", settings=settings)
    before = gpu.free()
    job.send()
    job.expect("waiting")
    assert gpu.free() < before - 190 * MIB
    job.wait()
    result = gpu.run(steps("fill hidden=900M"), settings=settings)
    assert "cuCtxSetLimit failed: CUDA_ERROR_OUT_OF_MEMORY" in result.stderr
