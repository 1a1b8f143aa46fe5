"""NVIDIA's libraries, by name."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

# The releases of CUDA that `Family.by_cuda` covers.
CUDA_MAJORS = (13, 12, 11)


class Family(NamedTuple):
    stem: str  # libSTEM.so, and the start of its functions' names
    title: str
    wheel: str  # nvidia-WHEEL-cu12
    versions: str  # in its sonames, newest first and one ahead of today's
    by_cuda: str = ""  # the one for each of CUDA_MAJORS, unless it is released apart from CUDA

    def sonames(self, cuda: int | None = None) -> list[str]:
        paired = dict(zip(CUDA_MAJORS, self.by_cuda.split()))
        versions = paired.get(cuda or 0, self.versions)
        return [f"lib{self.stem}.so.{version}" for version in versions.split()]


# Each comes before those that it loads. cuDNN is last, as it may abort the process.
ALL = (
    Family(
        "cudart", "runtime", "cuda-runtime", "14 13 12 11.0 10.2 10.1 10.0 9.2 9.0", "13 12 11.0"
    ),
    Family("cublas", "cuBLAS", "cublas", "14 13 12 11 10 10.0 9.2 9.0", "13 12 11"),
    Family("cublasLt", "cuBLASLt", "cublas", "14 13 12 11 10", "13 12 11"),
    Family("cusolver", "cuSOLVER", "cusolver", "13 12 11 10 10.0 9.2 9.0", "12 11 11"),
    Family("cusparse", "cuSPARSE", "cusparse", "13 12 11 10 10.0 9.2 9.0", "12 12 11"),
    Family("cufft", "cuFFT", "cufft", "13 12 11 10 10.0 9.2 9.0", "12 11 10"),
    Family("curand", "cuRAND", "curand", "11 10 10.0 9.2 9.0", "10 10 10"),
    Family("nvrtc", "NVRTC", "cuda-nvrtc", "14 13 12 11.2 11.1 11.0 10.2 10.1 10.0", "13 12 11.2"),
    Family("nvJitLink", "nvJitLink", "nvjitlink", "14 13 12", "13 12"),
    Family("nccl", "NCCL", "nccl", "3 2"),
    Family("cudnn", "cuDNN", "cudnn", "10 9 8 7"),
)
BY_STEM = {family.stem: family for family in ALL}

# A part is like libcudnn_ops.so.9 or libnvrtc-builtins.so.12.8. A wheel that bundles a library may
# put a hash in its name: libcudart-1a2b3c4d.so.12.
FILE_NAME = re.compile(r"lib(?P<stem>[A-Za-z]+)(?P<part>_\w+|-builtins)?(-[0-9a-f]{8})*\.so\b")


def of_file(path: str) -> Family | None:
    match = FILE_NAME.match(os.path.basename(path))
    return BY_STEM.get(match["stem"]) if match else None


def is_part(path: str) -> bool:
    match = FILE_NAME.match(os.path.basename(path))
    return bool(match and match["part"])


def of_symbol(symbol: str) -> Family | None:
    name = symbol.lstrip("_")
    if re.match("cuda[A-Z]", name):
        return BY_STEM["cudart"]
    return BY_STEM.get(max(filter(name.startswith, BY_STEM), key=len, default=""))
