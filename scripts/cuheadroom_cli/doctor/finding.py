"""One line of the doctor's answer."""

import enum
from typing import NamedTuple


class Status(enum.Enum):
    OK = "ok"
    NOTE = "note"
    WARN = "WARN"  # the library would be active, but a job may still fail
    FAIL = "FAIL"  # it would not be active


class Finding(NamedTuple):
    status: Status
    topic: str
    text: str
    command: str = ""  # for a shell, to be pasted


def cuda_version(number: int) -> str:
    return f"{number // 1000}.{number % 1000 // 10}"
