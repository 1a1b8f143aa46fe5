"""Answers one question."""

from __future__ import annotations

import os
import resource
import sys
from importlib.util import find_spec
from typing import Callable

from . import driver, frameworks, libraries, loader
from .facts import Failed, tell


def answer_python() -> None:
    tell(
        executable=sys.executable,
        path=[os.path.abspath(root) for root in sys.path],
        frameworks=[name for name, known in frameworks.ALL.items() if find_spec(known.package)],
        has_pip=bool(find_spec("pip")),
    )


QUESTIONS: dict[str, Callable[..., None]] = {
    "python": answer_python,
    "mapped": lambda: tell(mapped=loader.mapped()),
    "present": lambda *names: tell(present=list(filter(loader.is_found, names))),
    "library": libraries.check,
    "framework": frameworks.check,
    "driver": driver.answer_driver,
    "routes": driver.answer_routes,
    "shown": driver.answer_shown,
}


def main(question: str, *arguments: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash here is an answer, not a bug
    try:
        QUESTIONS[question](*arguments)
        tell(done=True)
    except (Failed, AttributeError) as error:  # ctypes raises the second for a missing symbol
        tell(error=str(error))
