"""Parses the command line and hands over to a subcommand.

A subcommand is a module with `add_arguments(parser)` and `main(arguments)`, which returns the exit
status or raises Error. Its docstring is its --help. Only the one that is asked for is imported, so
`run` starts quickly and `report` works where nothing has been built.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib
import io
import os
import shutil
import signal
import sys
from collections.abc import Iterable
from typing import NoReturn

from . import Error, __version__
from .escapes import complain, printable

SUBCOMMANDS = {
    "run": "run a command with the library preloaded",
    "doctor": "check whether the library would be active here, and say why not",
    "report": "show where a job's memory went",
    "ps": "show each card: who has what, who waits, and what is free",
    "history": "say how many jobs failed and why, and how many were saved",
    "metrics": "write the processes and the history's totals for Prometheus",
    "config": "list the settings in force, with defaults and help",
    "path": "print the library's path, for LD_PRELOAD",
    "kernel": "install a Jupyter kernel that runs under the library",
    "enable": "turn it on for a venv or a conda environment",
    "disable": "turn it off there again",
}


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str | None, usage: str | None = None) -> None:
        super().__init__(
            prog=prog,
            description=description,
            usage=usage,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,  # or each new option would break someone's abbreviation
        )

    def error(self, message: str) -> NoReturn:
        super().error(printable(message))

    def parse(self, words: list[str]) -> argparse.Namespace:
        arguments, unknown = self.parse_known_args(words)
        if unknown and unknown[0].startswith("-"):
            self.reject("option", unknown[0].partition("=")[0], self._option_string_actions)
        elif unknown:
            self.reject("argument", unknown[0], [])
        return arguments

    def reject(self, what: str, word: str, known: Iterable[str], advice: str = "") -> None:
        import difflib

        near = difflib.get_close_matches(word.lower(), list(known), n=1, cutoff=0.7)
        advice = f"Did you mean {near[0]}?" if near else advice or f"See `{self.prog} --help`."
        raise Error(f"unknown {what} {word}. {advice}", status=2)


def dispatch(words: list[str]) -> int:
    if words[:1] == ["help"]:
        words = [*words[1:2], "--help"]
    if not words or words[0] not in SUBCOMMANDS:
        listing = "".join(f"\n  {name:9}{summary}" for name, summary in SUBCOMMANDS.items())
        parser = Parser(
            "cuheadroom",
            f"Keeps room on the GPU for cuDNN, cuBLAS and the driver.\n\ncommands:{listing}",
            usage="%(prog)s COMMAND [--help] ...",
        )
        parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
        if words and not words[0].startswith("-"):
            to_run = f"To run it: cuheadroom run -- {words[0]} ..."
            parser.reject(
                "command", words[0], SUBCOMMANDS, to_run if shutil.which(words[0]) else ""
            )
        parser.parse(words[:1])
        parser.print_help(sys.stderr)
        return 2

    subcommand = importlib.import_module(f".{words[0]}", __package__)
    parser = Parser(f"cuheadroom {words[0]}", subcommand.__doc__)
    subcommand.add_arguments(parser)
    status: int = subcommand.main(parser.parse(words[1:]))
    return status


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # to end quietly on `| head`
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = dispatch(sys.argv[1:])
        if sys.stdout:
            sys.stdout.flush()
        return status
    except Error as error:
        for line in [str(error), *error.details]:
            complain(line)
        return error.status
    except OSError as error:
        about = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        complain(f"{about}{error.strerror or error}")
        with contextlib.suppress(OSError, AttributeError):
            sys.stdout.close()  # if stdout is what failed, Python would try it again at exit
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
