"""Questions for the driver and NVML."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Callable
from ctypes import CDLL, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p

from .facts import Failed, number, tell
from .loader import is_found, load, path_of

CU_DEVICE_ATTRIBUTE_INTEGRATED, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE = 18, 20
# NVML lists none if they do not all fit. A card in exclusive mode has one, and MPS allows 48.
MOST_PROCESSES = 256
# The CUDA version that gave cuMemGetInfo, cuMemAlloc and cuMemFree their present form.
MEMORY_CALLS_VERSION = 3020


def call(cuda: CDLL, function: str, *arguments: object) -> None:
    status = getattr(cuda, function)(*arguments)
    if status != 0:
        name = c_char_p()
        cuda.cuGetErrorName(status, byref(name))
        tell(status=status)
        raise Failed(f"{function} gave {name.value.decode() if name.value else f'error {status}'}")


class ProcessInfo(ctypes.Structure):
    _fields_ = (("pid", c_uint), ("used", c_uint64))


def ask_nvml(identity: bytes) -> dict[str, object]:
    """It needs no context. Without it, and for a MIG slice, there is no telling."""
    import uuid  # slow to import, and most questions do without it

    known: dict[str, object] = {"free": None, "processes": []}
    with contextlib.suppress(OSError, AttributeError):
        nvml, device = CDLL("libnvidia-ml.so.1"), c_void_p()
        name = f"GPU-{uuid.UUID(bytes=identity)}".encode()
        if nvml.nvmlInit_v2() or nvml.nvmlDeviceGetHandleByUUID(name, byref(device)):
            return known
        memory = (c_uint64 * 3)()  # total, free, used
        if not nvml.nvmlDeviceGetMemoryInfo(device, memory):
            known["free"] = memory[1]
        count, listed = c_uint(MOST_PROCESSES), (ProcessInfo * MOST_PROCESSES)()
        if not nvml.nvmlDeviceGetComputeRunningProcesses(device, byref(count), listed):
            known["processes"] = [process.pid for process in listed[: count.value]]
    return known


def describe_card(cuda: CDLL, ordinal: int) -> dict[str, object]:
    device, total, integrated, mode = c_int(), c_size_t(), c_int(), c_int()
    name, identity = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
    call(cuda, "cuDeviceGet", byref(device), ordinal)
    call(cuda, "cuDeviceGetName", name, len(name), device)
    call(cuda, "cuDeviceGetUuid", identity, device)
    call(cuda, "cuDeviceTotalMem_v2", byref(total), device)
    call(cuda, "cuDeviceGetAttribute", byref(integrated), CU_DEVICE_ATTRIBUTE_INTEGRATED, device)
    call(cuda, "cuDeviceGetAttribute", byref(mode), CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, device)
    return {
        "ordinal": ordinal,
        "name": name.value.decode(errors="replace"),
        "total": total.value,
        "integrated": bool(integrated.value),
        "mode": mode.value,
        **ask_nvml(identity.raw),
    }


def answer_driver() -> None:
    tell(absent=not is_found("libcuda.so.1"))
    cuda = load("libcuda.so.1")
    tell(path=path_of(cuda), version=number(cuda.cuDriverGetVersion))
    call(cuda, "cuInit", 0)
    count = c_int()
    call(cuda, "cuDeviceGetCount", byref(count))
    tell(cards=[describe_card(cuda, ordinal) for ordinal in range(count.value)])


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
