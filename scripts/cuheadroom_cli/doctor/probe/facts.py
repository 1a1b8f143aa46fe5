"""Each fact is printed as a line of JSON as soon as it is known, so a crash loses only the rest."""

from __future__ import annotations

import json
from ctypes import byref, c_int
from typing import Callable


class Failed(Exception):
    pass


def tell(**facts: object) -> None:
    # On a line of its own, as libraries print here too.
    print("\n" + json.dumps({"facts": facts}), flush=True)  # noqa: T201


def number(function: Callable[..., int], *before: int) -> int | None:
    """The int that `function` stores through its last argument, if it succeeds."""
    value = c_int()
    return value.value if function(*before, byref(value)) == 0 else None
