"""The doctor's child process: `probe.py QUESTION ARGUMENT...`. It stands alone, and judges nothing.

Each fact is printed as a line of JSON as soon as it is known, so a crash loses only the rest.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import resource
import sys
from collections.abc import Callable
from ctypes import CDLL, byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p

CU_DEVICE_ATTRIBUTE_INTEGRATED = 18
# The CUDA version that gave cuMemGetInfo, cuMemAlloc and cuMemFree their present form.
MEMORY_CALLS_VERSION = 3020
# Each loads a part of cuDNN 8 or 9 and compares its version with the rest.
CUDNN_PARTS = ("Graph", "Ops", "Cnn", "OpsInfer", "OpsTrain", "CnnInfer", "CnnTrain")


class Failed(Exception):
    pass


def tell(**facts: object) -> None:
    print("\n" + json.dumps({"facts": facts}), flush=True)  # noqa: T201


def mapped() -> list[str]:
    """The files in this process's memory."""
    with open("/proc/self/maps", "rb") as maps:
        rows = [os.fsdecode(line).rstrip("\n").split(None, 5) for line in maps]
    return sorted({row[5] for row in rows if len(row) == 6 and row[5].startswith("/")})


def path_of(library: CDLL) -> str:
    """The handle is a link_map, which starts with an address and a name."""
    name = ctypes.cast(library._handle, ctypes.POINTER(c_char_p))[1]
    return os.path.realpath(os.fsdecode(name))


def load(name: str, mode: int = os.RTLD_LOCAL) -> CDLL:
    try:
        library = CDLL(name, mode)
    except OSError as error:
        tell(absent=str(error).startswith(f"{name}: cannot open shared object file"))
        raise Failed(error) from None
    tell(path=path_of(library))
    return library


def call(cuda: CDLL, function: str, *arguments: object) -> None:
    status = getattr(cuda, function)(*arguments)
    if status != 0:
        name = c_char_p()
        cuda.cuGetErrorName(status, byref(name))
        tell(status=status)
        raise Failed(f"{function} gave {name.value.decode() if name.value else f'error {status}'}")


def number(function: Callable[..., int], *before: int) -> int | None:
    """The int that `function` stores through its last argument, if it succeeds."""
    value = c_int()
    return value.value if function(*before, byref(value)) == 0 else None


def free_bytes(identity: bytes) -> int | None:
    """By NVML, which needs no context. Without it, and for a MIG slice, there is no telling."""
    import uuid  # slow to import, and most questions do without it

    with contextlib.suppress(OSError, AttributeError):
        nvml = CDLL("libnvidia-ml.so.1")
        device, memory = c_void_p(), (c_uint64 * 3)()  # total, free, used
        name = f"GPU-{uuid.UUID(bytes=identity)}".encode()
        if not (
            nvml.nvmlInit_v2()
            or nvml.nvmlDeviceGetHandleByUUID(name, byref(device))
            or nvml.nvmlDeviceGetMemoryInfo(device, memory)
        ):
            return int(memory[1])
    return None


def describe_card(cuda: CDLL, ordinal: int) -> dict[str, object]:
    device, total, integrated = c_int(), c_size_t(), c_int()
    name, identity = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
    call(cuda, "cuDeviceGet", byref(device), ordinal)
    call(cuda, "cuDeviceGetName", name, len(name), device)
    call(cuda, "cuDeviceGetUuid", identity, device)
    call(cuda, "cuDeviceTotalMem_v2", byref(total), device)
    call(cuda, "cuDeviceGetAttribute", byref(integrated), CU_DEVICE_ATTRIBUTE_INTEGRATED, device)
    return {
        "ordinal": ordinal,
        "name": name.value.decode(errors="replace"),
        "total": total.value,
        "free": free_bytes(identity.raw),
        "integrated": bool(integrated.value),
    }


def answer_mapped() -> None:
    tell(mapped=mapped())


def answer_driver() -> None:
    cuda = load("libcuda.so.1")
    tell(version=number(cuda.cuDriverGetVersion))
    call(cuda, "cuInit", 0)
    count = c_int()
    call(cuda, "cuDeviceGetCount", byref(count))
    tell(cards=[describe_card(cuda, ordinal) for ordinal in range(count.value)])


def answer_present(*names: str) -> None:
    """Which names the loader finds a file for, whether or not that file loads."""
    present = []
    for name in names:
        try:
            # The loader searches and checks as usual, but runs none of the library's code.
            CDLL(name, os.RTLD_NOLOAD)
        except OSError as error:
            if str(error).startswith(f"{name}: cannot open shared object file"):
                continue
        present.append(name)
    tell(present=present)


def answer_cudart(name: str) -> None:
    version = number(load(name).cudaRuntimeGetVersion)
    if version:
        tell(version=[version // 1000, version % 1000 // 10], built_for=version)


def answer_cublas(name: str) -> None:
    cublas = load(name)
    with contextlib.suppress(AttributeError):  # old ones cannot say
        tell(version=[number(cublas.cublasGetProperty, part) for part in range(3)])
        tell(built_for=cublas.cublasGetCudartVersion())


def answer_cudnn(name: str) -> None:
    cudnn = load(name)
    tell(version=[number(cudnn.cudnnGetProperty, part) for part in range(3)])
    tell(built_for=cudnn.cudnnGetCudartVersion())
    checks = (getattr(cudnn, f"cudnn{part}VersionCheck", None) for part in CUDNN_PARTS)
    statuses = [check() for check in checks if check]
    parts = [path for path in mapped() if os.path.basename(path).startswith("libcudnn_")]
    tell(parts=parts, parts_agree=not any(statuses))


def enter_card(ordinal: str) -> CDLL:
    cuda = load("libcuda.so.1", os.RTLD_GLOBAL)
    device, context = c_int(), c_void_p()
    call(cuda, "cuInit", 0)
    call(cuda, "cuDeviceGet", byref(device), int(ordinal))
    call(cuda, "cuDevicePrimaryCtxRetain", byref(context), device)
    call(cuda, "cuCtxSetCurrent", context)
    return cuda


def answer_shown(ordinal: str) -> None:
    free, total = c_size_t(), c_size_t()
    call(enter_card(ordinal), "cuMemGetInfo_v2", byref(free), byref(total))
    tell(free=free.value, total=total.value)


def by_address(cuda: CDLL, name: str) -> Callable[..., int]:
    address = c_void_p()
    look_up = "cuGetProcAddress_v2" if hasattr(cuda, "cuGetProcAddress_v2") else "cuGetProcAddress"
    call(cuda, look_up, name.encode(), byref(address), MEMORY_CALLS_VERSION, c_uint64(0), None)
    return ctypes.CFUNCTYPE(c_int)(address.value or 0)


def answer_routes(ordinal: str, size: str, runtime: str = "") -> None:
    """By each way into the driver, asks for the total and for `size` bytes."""
    cuda = enter_card(ordinal)
    names = ("cuMemGetInfo", "cuMemAlloc", "cuMemFree")
    routes: dict[str, list[Callable[..., int]]] = {
        "exported symbols": [CDLL(None)[f"{name}_v2"] for name in names],
        "dlsym": [cuda[f"{name}_v2"] for name in names],
    }
    if hasattr(cuda, "cuGetProcAddress"):
        routes["cuGetProcAddress"] = [by_address(cuda, name) for name in names]
    if runtime:
        cudart = load(runtime)
        cudart.cudaSetDevice(int(ordinal))
        routes["the CUDA runtime"] = [cudart.cudaMemGetInfo, cudart.cudaMalloc, cudart.cudaFree]

    results = {}
    for route, (query, allocate, release) in routes.items():
        free, total, block = c_size_t(), c_size_t(), c_void_p()
        status = query(byref(free), byref(total))
        granted = status == 0 and allocate(byref(block), c_size_t(int(size))) == 0
        if granted:
            release(block)
        results[route] = {"status": status, "total": total.value, "granted": granted}
    tell(routes=results)


def main(question: str, *arguments: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash here is an answer, not a bug
    try:
        globals()[f"answer_{question}"](*arguments)
        tell(done=True)
    except (Failed, AttributeError) as error:  # ctypes raises the second for a missing symbol
        tell(error=str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
