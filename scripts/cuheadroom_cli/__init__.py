"""The cuheadroom command. `main` lists its subcommands, and each is a module of that name."""

from __future__ import annotations

from collections.abc import Iterable

# The project's version. The wheel's metadata is read from this line.
__version__ = "0.2.0"


class Error(Exception):
    """Ends the command with "cuheadroom: MESSAGE" on stderr. The message names cause and fix.

    It may hold any text: it is escaped when it is printed. `details` follow, a line each.
    """

    def __init__(self, message: str, status: int = 1, details: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.status = status
        self.details = list(details)
