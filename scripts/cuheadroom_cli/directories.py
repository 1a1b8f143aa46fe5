"""Whether the directories that the settings name would serve a job of this user's."""

from __future__ import annotations

import errno
import os
import stat
import threading
from collections.abc import Callable

from . import ctl

PATIENCE = 5  # seconds


def patiently(look: Callable[[], str | None]) -> str | None:
    """What `look` finds wrong, or that it hangs, as it would on a file server that is down."""
    found: list[str | None] = []
    thread = threading.Thread(target=lambda: found.append(look()), daemon=True)
    thread.start()
    thread.join(PATIENCE)
    return found[0] if found else f"it gave no answer in {PATIENCE} s"


def why_unwritable(path: str) -> str | None:
    try:
        if not stat.S_ISDIR(os.stat(path).st_mode):
            return os.strerror(errno.ENOTDIR)
    except OSError as error:
        return error.strerror
    return None if os.access(path, os.W_OK | os.X_OK) else "you may not write in it"


def problem(
    configuration: ctl.Configuration, setting: ctl.Setting, why: str, outcome: str
) -> ctl.Problem:
    place = f"{configuration.file}:{setting.line}: " if setting.line else ""
    message = (
        f"{place}{setting.value or setting.default} is not a writable directory ({why}), so "
        f"{outcome}. Make it one, or change {setting.name if place else setting.variable}."
    )
    return ctl.Problem(setting.variable, message, setting.line)


def history_problems(configuration: ctl.Configuration) -> list[ctl.Problem]:
    setting = configuration.settings["HISTORY"]
    path = setting.value
    if not path:
        return []
    own = os.path.join(path, str(os.geteuid()))  # once it is there, a job writes nowhere else
    why = patiently(lambda: why_unwritable(own) and why_unwritable(path))
    return [problem(configuration, setting, why, "no history would be kept")] if why else []


def state_problems(configuration: ctl.Configuration) -> list[ctl.Problem]:
    setting = configuration.settings["STATE"]
    why = patiently(lambda: why_unwritable(setting.value or setting.default))
    outcome = "`cuheadroom ps` would miss the job, and a limit would hold for each process alone"
    return [problem(configuration, setting, why, outcome)] if why else []
