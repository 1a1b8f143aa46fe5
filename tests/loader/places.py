"""Names an address in this process."""

import ctypes
import os


class _Info(ctypes.Structure):
    _fields_ = (
        ("file", ctypes.c_char_p),
        ("base", ctypes.c_void_p),
        ("symbol", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
    )


_dladdr = ctypes.CDLL(None).dladdr


def place_of(address):
    """The file name, and the symbol or else the offset. Both are None outside any library."""
    info = _Info()
    if not _dladdr(ctypes.c_void_p(address), ctypes.byref(info)):
        return None, None
    symbol = info.symbol.decode() if info.address == address else hex(address - info.base)
    return os.path.basename(info.file.decode()), symbol
