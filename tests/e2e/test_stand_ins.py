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
def test_libraries_cost_what_their_variables_say(machine, steps, cost):
    card = machine(**COSTS)
    process = card.start(["steps", *steps.split(), "wait"], shim=False)
    process.expect("waiting")
    assert card.held_by(process) == (COSTS["context"] + cost) * MIB


def test_only_the_first_convolution_costs_anything(machine):
    card = machine(convolution=500, **COSTS)
    process = card.start(["steps", "cudnn", *["wait", "convolve"] * 2, "wait"], shim=False)
    held = []
    for _ in range(3):
        process.expect("waiting")
        held.append(card.held_by(process) / MIB)
        process.send()
    assert held[1] - held[0] == pytest.approx(500, abs=4)  # local memory comes in steps
    assert held[2] == held[1]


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
