"""Asks the dynamic loader, so that nothing here has to imitate its search."""

from __future__ import annotations

import ctypes
import os
from ctypes import CDLL, byref, c_char_p, c_size_t, c_uint, c_void_p

from .facts import Failed

RTLD_DI_SERINFO, RTLD_DI_SERINFOSIZE = 4, 5


class SearchPath(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("flags", c_uint))


class SearchInfo(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("count", c_uint), ("paths", SearchPath * 0))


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
        return CDLL(name, mode)
    except (OSError, UnicodeDecodeError) as error:  # ctypes may take the message for UTF-8
        raise Failed(os.fsdecode(getattr(error, "object", str(error)))) from None


def is_found(name: str) -> bool:
    """Whether the loader finds a file for the name, whether or not that file loads."""
    try:
        load(name, os.RTLD_NOLOAD)  # it searches as usual, but runs none of the library's code
    except Failed as error:
        return not str(error).startswith(f"{name}: cannot open shared object file")
    return True


def search_path(library: CDLL) -> list[str]:
    """Where the library's own dlopen looks: its RPATH, LD_LIBRARY_PATH, its RUNPATH, the system."""
    dlinfo, handle, header = CDLL("libdl.so.2").dlinfo, c_void_p(library._handle), SearchInfo()
    dlinfo(handle, RTLD_DI_SERINFOSIZE, byref(header))
    info = ctypes.create_string_buffer(bytes(header), header.size + 1)
    dlinfo(handle, RTLD_DI_SERINFO, info)
    paths = (SearchPath * header.count).from_buffer(info, SearchInfo.paths.offset)
    return [os.fsdecode(path.name) for path in paths]


def as_opened_by(caller: CDLL, name: str) -> str | None:
    """What to load here to get the file that `caller` would get by dlopen(name), if any."""
    for path in mapped():
        if f"{os.path.basename(path)}.".startswith(f"{name}."):
            return path
    for directory in search_path(caller):
        if os.path.isfile(os.path.join(directory, name)):
            return os.path.join(directory, name)
    return name if is_found(name) else None  # by ld.so.cache
