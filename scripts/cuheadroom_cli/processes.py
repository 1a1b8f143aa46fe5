"""The processes under the library, as `ps` and `metrics` show them."""

from __future__ import annotations

import pwd
import sys
from typing import NamedTuple

from . import ctl
from .terminal import printable


class Process(NamedTuple):
    """One process on one card. Its owner chose the text and the figures, so neither is trusted."""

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


def _user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def read() -> list[Process]:
    """By card, user and job. What had to be left out is reported on stderr."""
    for variable, message in ctl.configuration().problems:
        if variable == "CUHEADROOM_STATE":
            print(f"cuheadroom: {message} The default applies.", file=sys.stderr)
    answer = ctl.ask("ps")
    for problem in answer["problems"]:
        user = printable(_user_name(problem["uid"]))
        print(
            f"cuheadroom: processes of {user} may be missing: "
            f"cannot use their state directory: {problem['message']}",
            file=sys.stderr,
        )
    names = {uid: _user_name(uid) for uid in {row["uid"] for row in answer["processes"]}}
    # A file that is renamed while its directory is being read can be seen twice.
    rows = {(row["uid"], row["card"], row["slot"]): row for row in answer["processes"]}
    return sorted(
        Process(**{**row, "user": names[row["uid"]], "limit": row["limit"] or None})
        for row in rows.values()
    )
