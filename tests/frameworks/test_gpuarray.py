"""Debian's libgpuarray, Theano's back end, which reaches the driver by dlopen and dlsym."""

import re
import subprocess

import pytest
from clients import CUDNN_ERROR, job

from harness import COMMAND

# Debian's python3-pygpu is for the system's Python.
SYSTEM_PYTHON = "/usr/bin/python3"
DESKTOP = {"cards": 2048, "used": 270, "context": 60, "cudnn": 100}


@pytest.fixture(autouse=True, scope="module")
def _pygpu():
    found = subprocess.run([SYSTEM_PYTHON, "-c", "import pygpu"], capture_output=True, check=False)
    assert found.returncode == 0, "install Debian's python3-pygpu, or pass -k 'not gpuarray'"


def gpuarray(*arguments):
    return job("gpuarray", *arguments, python=SYSTEM_PYTHON)


@pytest.mark.parametrize(
    ("fraction", "error"), [(0.8, CUDNN_ERROR), (1, "CUDA_ERROR_OUT_OF_MEMORY")]
)
def test_a_preallocation_leaves_room_for_cudnn(machine, fraction, error):
    machine(**DESKTOP).assert_cured(gpuarray("preallocate", fraction), error)


def test_a_preallocation_that_fitted_still_does(machine):
    machine(**DESKTOP).assert_unharmed(gpuarray("preallocate", 0.75))


def test_the_report_finds_the_cache_that_only_grows(machine):
    card = machine()
    report = card.directory / "report.json"
    card.assert_unharmed(gpuarray("grow"), settings={"REPORT": report})
    printed = card.run([*COMMAND, "report", report], shim=False)
    assert printed.ok, printed
    assert re.search(r"ever\s+larger", printed.stdout), printed
