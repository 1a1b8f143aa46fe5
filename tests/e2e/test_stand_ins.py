"""The stand-in runtime and libraries. If they took too little memory, every cure would be easy."""

import sys
import textwrap

import pytest

from harness import MIB

COSTS = {"context": 100, "cudnn": 200, "cublas": 60, "cusolver": 30, "handle": 10, "nccl": 400}


@pytest.mark.parametrize(
    ("steps", "cost"),
    [
        ("cudnn", 200),
        ("cudnn thread:cudnn cudnn", 220),
        ("cudnn reset cudnn", 200),
        ("handle=cusolver", 90),
        ("nccl", 400),
        ("fft=64M", 64),
    ],
)
@pytest.mark.parametrize("hidden", [False, True], ids=["seen", "hidden"])
def test_libraries_cost_what_their_variables_say(machine, steps, cost, hidden):
    card = machine(**COSTS, hidden=hidden)
    process = card.start(["steps", *steps.split(), "wait"], shim=False)
    process.expect("waiting")
    assert card.held_by(process) == (COSTS["context"] + cost) * MIB


@pytest.mark.parametrize("hidden", [False, True], ids=["seen", "hidden"])
def test_only_the_first_convolution_costs_anything(machine, hidden):
    card = machine(convolution=500, **COSTS, hidden=hidden)
    process = card.start(["steps", "cudnn", *["wait", "convolve"] * 2, "wait"], shim=False)
    held = []
    for _ in range(3):
        process.expect("waiting")
        held.append(card.held_by(process) / MIB)
        process.send()
    assert held[1] - held[0] == pytest.approx(500, abs=4)  # local memory comes in steps
    assert held[2] == held[1]


def test_hidden_costs_are_paid_by_no_allocation_and_no_launch(machine):
    job = ["steps", "cudnn", "cublas", "cudnn", "convolve", "nccl"]
    assert machine(hidden=True).run(job, shim=False).calls("cuMemAlloc") == 0
    short = machine(hidden=True, cards=1000, convolution=900).run(job, shim=False)
    assert "cudnnConvolutionForward failed" in short.stderr
    assert short.calls("cuLaunchKernel") == 0


def run_python(card, code):
    preamble = "from ctypes import *\npointer = byref(c_void_p())\n"
    result = card.run([sys.executable, "-c", preamble + textwrap.dedent(code)], shim=False)
    assert result.ok, result
    return result


def test_the_last_error_outlives_a_success_and_is_cleared_by_reading(machine):
    code = """
        runtime = CDLL("libcudart.so.13")
        print(runtime.cudaMalloc(pointer, c_size_t(1 << 40)), runtime.cudaFree(None))
        print(runtime.cudaPeekAtLastError(), runtime.cudaGetLastError(), runtime.cudaGetLastError())
    """
    assert run_python(machine(), code).stdout.split() == ["2", "0", "2", "2", "0"]


def test_asking_about_devices_makes_no_context(machine):
    code = """
        runtime = CDLL("libcudart.so.13")
        assert runtime.cudaGetDeviceCount(pointer) == runtime.cudaGetDevice(pointer) == 0
    """
    assert run_python(machine(), code).stats["contexts"] == 0


def test_a_per_thread_form_reaches_the_drivers(machine):
    code = 'assert CDLL("libcudart.so.13").cudaStreamSynchronize_ptsz(None) == 0'
    assert run_python(machine(), code).stats["calls"]["cuStreamSynchronize_ptsz"] == 1


@pytest.mark.parametrize(("version", "internal_error"), [(8, "4"), (9, "4000")])
def test_a_broken_call_fails_with_its_versions_status_as_often_as_asked(
    machine, version, internal_error
):
    code = f'print(*(CDLL("libcudnn.so.{version}").cudnnCreate(pointer) for _ in range(3)))'
    result = run_python(machine(broken="cudnnCreateX,cudnnCreate:2"), code)
    assert result.stdout.split() == [internal_error, internal_error, "0"]


@pytest.mark.parametrize(
    ("library", "create", "destroy"),
    [
        ("libcudnn.so.9", "cudnnCreate(made)", "cudnnDestroy"),
        ("libcublas.so.13", "cublasCreate_v2(made)", "cublasDestroy_v2"),
        ("libnccl.so.2", "ncclCommInitAll(made, 1, None)", "ncclCommDestroy"),
    ],
)
def test_a_destroyed_handle_is_the_next_one_made(machine, library, create, destroy):
    code = f"""
        library, handle = CDLL("{library}"), c_void_p()
        made = byref(handle)
        for _ in range(3):
            assert library.{create} == 0
            print(handle.value)
            assert library.{destroy}(handle) == 0
    """
    assert len(set(run_python(machine(), code).stdout.split())) == 1


def test_nccl_makes_the_jobs_buffers_by_cumemcreate(machine):
    code = """
        nccl, driver, buffer = CDLL("libnccl.so.2"), CDLL("libcuda.so.1"), c_void_p()
        print(nccl.ncclMemAlloc(byref(buffer), c_size_t(99 << 20)))
        print(driver.cusim_process_bytes(0) >> 20, nccl.ncclMemAlloc(pointer, c_size_t(1 << 40)))
        print(nccl.ncclMemFree(buffer), driver.cusim_process_bytes(0) >> 20)
    """
    result = run_python(machine(context=100), code)
    assert result.stdout.split() == ["0", "200", "1", "0", "100"]
    assert (result.calls("cuMemCreate"), result.calls("cuMemAlloc")) == (2, 0)


@pytest.mark.parametrize("form", ["", "_ptsz"])
def test_the_runtimes_stream_ordered_allocations_reach_the_drivers(machine, form):
    code = f"""
        runtime, pool, size = CDLL("libcudart.so.13"), c_void_p(), c_size_t(1)
        assert runtime.cudaDeviceGetDefaultMemPool(byref(pool), 0) == 0
        assert runtime.cudaMallocAsync{form}(pointer, size, None) == 0
        assert runtime.cudaMallocFromPoolAsync{form}(pointer, size, pool, None) == 0
    """
    calls = run_python(machine(), code).stats["calls"]
    assert calls[f"cuMemAllocAsync{form}"] == calls[f"cuMemAllocFromPoolAsync{form}"] == 1
