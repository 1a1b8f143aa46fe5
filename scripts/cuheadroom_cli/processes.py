"""The processes under the library, as `ps` and `metrics` show them."""

from __future__ import annotations

import functools
import pwd
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from . import ctl
from .escapes import complain


class Process(NamedTuple):
    """One process on one card. Its owner chose the text and the figures, so neither is trusted.

    In the text, each byte that is not UTF-8 is a surrogate, as in a file's name.
    """

    card: str
    user: str
    uid: int
    job: str
    pid: int  # as the process sees it, so two containers may each have a 1
    slot: int  # unique among one user's processes on one card
    command: str
    live: int
    pool: int
    reserve: int
    charged: int
    limit: int | None
    rescued: int


class Figure(NamedTuple):
    field: str  # of Process
    is_size: bool  # or else a count
    help: str


FIGURES = (
    Figure("live", True, "Memory that the process has allocated and not freed."),
    Figure("pool", True, "Idle blocks that the pool keeps for the process."),
    Figure("reserve", True, "The part of the reserve that the process really holds."),
    Figure("charged", True, "All that the process counts against its job's limit."),
    Figure("limit", True, "The limit for all of the job's processes together on the card."),
    Figure("rescued", False, "Calls that the reserve has rescued."),
)


@functools.lru_cache(maxsize=None)
def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def exact_name(row: dict[str, Any], name: str) -> str:
    """Takes it out of what cuheadroom-ctl printed."""
    return bytes.fromhex(row.pop(f"{name}_hex")).decode(errors="surrogateescape")


def _process(row: dict[str, Any], user: str) -> Process:
    for name in "job", "command":
        row[name] = exact_name(row, name)
    return Process(**{**row, "user": user, "limit": row["limit"] or None})


def read(
    warn: Callable[[str], None] = complain, environment: Mapping[str, str] | None = None
) -> list[Process]:
    """By card, user and job. What had to be left out is told to `warn`."""
    for variable, message, line in ctl.configuration(environment).problems:
        if variable == "CUHEADROOM_STATE":
            warn(message if line else f"{message} The default applies.")
    answer = ctl.ask("ps", environment=environment)
    for problem in answer["problems"]:
        warn(
            f"processes of {user_name(problem['uid'])} may be missing: "
            f"cannot use their state directory: {problem['message']}"
        )
    # A file that is renamed while its directory is being read can be seen twice.
    rows = {(row["uid"], row["card"], row["slot"]): row for row in answer["processes"]}
    return sorted(_process(row, user_name(row["uid"])) for row in rows.values())
