"""Loads one of NVIDIA's libraries, with the parts that it would load later. It needs no card."""

from __future__ import annotations

import contextlib
import glob
import os
from ctypes import CDLL, byref, c_int, c_size_t, c_void_p, create_string_buffer
from typing import Any

from . import families, loader
from .facts import Failed, number, tell

# Each loads a part of cuDNN 8 or 9 and compares its version with the rest.
CUDNN_CHECKS = "Graph Ops Cnn Adv OpsInfer OpsTrain CnnInfer CnnTrain AdvInfer AdvTrain"


def version_of(library: CDLL, stem: str) -> list[int | None]:
    if stem == "cudart":
        code = number(library.cudaRuntimeGetVersion) or 0
        return [code // 1000, code % 1000 // 10] if code else []
    if stem == "nccl":
        code = number(library.ncclGetVersion) or 0
        scale = 10000 if code >= 10000 else 1000  # it changed in 2.9
        return [code // scale, code % scale // 100, code % 100] if code else []
    if stem in ("nvrtc", "nvJitLink"):
        major, minor = c_int(), c_int()
        failed = library[f"{stem}Version"](byref(major), byref(minor))
        return [] if failed else [major.value, minor.value]
    return [number(library[f"{stem}GetProperty"], part) for part in range(3)]


def built_for(library: CDLL, stem: str) -> int:
    if stem == "cudart":
        return number(library.cudaRuntimeGetVersion) or 0
    version: int = library[f"{stem}GetCudartVersion"]()
    return version


def load_cudnn_parts(cudnn: CDLL) -> None:
    """Loaded from here, a part that fails gives the loader's reason. Left to cuDNN, it aborts."""
    home, name = os.path.split(loader.path_of(cudnn))
    version = name.partition(".so.")[2].split(".")
    for path in sorted(glob.glob(f"{glob.escape(home)}/libcudnn_*.so.{version[0]}")):
        # cuDNN 9 asks for libcudnn_ops.so.9.1.0, then .9.1, then .9. Version 8 asks for the last.
        part = os.path.basename(path).partition(".so.")[0]
        lengths = range(1 if version[0] == "8" else len(version), 0, -1)
        names = [f"{part}.so.{'.'.join(version[:length])}" for length in lengths]
        found = (loader.as_opened_by(cudnn, name) for name in names)
        loader.load(next(filter(None, found), names[-1]))


def compare_cudnn_parts(cudnn: CDLL) -> None:
    checks = (getattr(cudnn, f"cudnn{part}VersionCheck", None) for part in CUDNN_CHECKS.split())
    if any(check() for check in checks if check):
        raise Failed("its parts differ in version")


def load_nvrtc_builtins(nvrtc: CDLL) -> None:
    """It loads them when it first compiles."""
    program = c_void_p()
    status = nvrtc.nvrtcCreateProgram(byref(program), b"", b"empty.cu", 0, None, None)
    status = status or nvrtc.nvrtcCompileProgram(program, 0, None)
    if status:
        size = c_size_t()
        nvrtc.nvrtcGetProgramLogSize(program, byref(size))
        log = create_string_buffer(size.value + 1)
        nvrtc.nvrtcGetProgramLog(program, log)
        words = " ".join(os.fsdecode(log.value).split()) or f"error {status}"
        raise Failed(f"it cannot compile an empty program: {words}")


def check(name: str) -> None:
    """Tells the fact "library STEM", again each time that more is known."""
    family = families.of_file(name)
    assert family
    stem = family.stem
    known: dict[str, Any] = {}

    def learn(**facts: object) -> None:
        known.update(facts)
        tell(**{f"library {stem}": known}, mapped=loader.mapped())

    learn(name=name)
    try:
        library = loader.load(name)
        learn(name=loader.path_of(library))
        if stem == "cudnn":
            load_cudnn_parts(library)
        with contextlib.suppress(AttributeError):  # not every one can say
            version = version_of(library, stem)
            learn(version=[] if None in version else version)
            learn(built_for=built_for(library, stem))
        if stem == "cudnn":
            compare_cudnn_parts(library)
        if stem == "nvrtc":
            load_nvrtc_builtins(library)
        learn(error="")
    except (Failed, AttributeError) as error:
        learn(error=str(error))
