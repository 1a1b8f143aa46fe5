"""Where NVIDIA's real files are. rules.mk fetches those that the toolkit does not have."""

import os
from pathlib import Path

CACHE = Path(os.environ["TEST_CACHE"])
INCLUDE = Path(os.environ["TEST_CUDA_INCLUDE"])


def installed(name):
    """A library of the toolkit whose headers the build used."""
    places = [INCLUDE.parent / "lib64", INCLUDE.parent / "lib", *Path("/usr/lib").glob("*-gnu")]
    found = [place / name for place in places if (place / name).exists()]
    assert found, f"these tests need a CUDA 13 toolkit with {name}; set CUDA_HOME"
    return found[0]


RUNTIMES = {
    "10.2": CACHE / "cudart-10.2/lib/libcudart.so.10.2",
    "11.8": CACHE / "cuda-11.8/nvidia/cuda_runtime/lib/libcudart.so.11.0",
    "12.9": CACHE / "cuda-12.9/nvidia/cuda_runtime/lib/libcudart.so.12",
    "13": installed("libcudart.so.13"),
}
CUDNNS = {"8": CACHE / "cudnn-8.9/lib/libcudnn.so.8", "9": installed("libcudnn.so.9")}
