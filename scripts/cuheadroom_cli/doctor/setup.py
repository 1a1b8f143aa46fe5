"""What can be checked without CUDA: the library, other preloads and the settings."""

from __future__ import annotations

import contextlib
import filecmp
import os
from collections.abc import Iterator

from .. import __version__, ctl, directories, preload
from . import child
from .finding import Finding, Status

SYSTEM_PRELOADS = "/etc/ld.so.preload"


def check_library(library: str) -> Finding:
    answer = child.ask(["mapped"], child.environment(shim=True))
    if not answer.trouble and os.path.realpath(library) in answer.facts["mapped"]:
        return Finding(Status.OK, "library", f"{__version__} at {library}")
    cause = answer.trouble or " ".join(answer.stderr)
    return Finding(Status.FAIL, "library", f"{library} cannot be preloaded: {cause}")


def check_preloads(library: str) -> Iterator[Finding]:
    listed = {"LD_PRELOAD": preload.entries(os.environ.get("LD_PRELOAD", ""))}
    with contextlib.suppress(OSError), open(SYSTEM_PRELOADS, errors="replace") as file:
        words = (word for line in file for word in line.partition("#")[0].split())
        listed[SYSTEM_PRELOADS] = preload.entries(" ".join(words))

    if not any(listed.values()):
        yield Finding(Status.OK, "preload", "no other library is preloaded")
    for source, entries in listed.items():
        for entry in entries:
            status, remark = judge_preload(entry, library)
            yield Finding(status, "preload", f"{source} has {entry}{remark}")


def judge_preload(entry: str, library: str) -> tuple[Status, str]:
    if "/" in entry and "$" not in entry and not os.path.isfile(entry):
        return Status.FAIL if preload.is_ours(entry) else Status.WARN, ", which does not exist"
    if "/" in entry and not os.path.isabs(entry):
        return Status.WARN, ", which a program that starts in another directory will not find"
    if not preload.is_ours(entry):
        return Status.NOTE, ", which the checks below load too"
    # By content, since pip installs it twice: for the command, and for the cluster files.
    if not ("/" in entry and os.access(entry, os.R_OK) and filecmp.cmp(entry, library, False)):
        return Status.WARN, ", which may be another copy than the one checked here"
    return Status.OK, ""


def why_no_report(report: str) -> str | None:
    """Only the job knows what a directory with %j or %h in its name stands for."""
    directory = os.path.dirname(report) or "."
    if os.path.isdir(report):
        return "it is a directory"
    return None if "%" in directory else directories.why_unwritable(directory)


def by_origin(settings: list[ctl.Setting], configuration: ctl.Configuration) -> list[str]:
    """A line for each place that the values came from."""
    groups: dict[str, list[str]] = {}
    for setting in settings:
        words = groups.setdefault(configuration.origin(setting), [])
        words.append(f"{setting.variable}={setting.value or setting.default_word or 'default'}")
    return [f"{' '.join(words)} from {origin}" for origin, words in groups.items()]


def check_settings(configuration: ctl.Configuration) -> Iterator[Finding]:
    settings = configuration.settings
    given = [setting for setting in settings.values() if setting.source != "default"]
    for text in by_origin(given, configuration) or ["all at their defaults"]:
        yield Finding(Status.OK, "settings", text)
    for problem in configuration.problems:
        yield Finding(Status.WARN, "settings", problem.message)

    if settings["DISABLE"].value:
        in_file = settings["DISABLE"].source == "file"
        advice = "Set it to 0, or take it out of the file." if in_file else "Unset it."
        yield Finding(
            Status.FAIL, "settings", f"CUHEADROOM_DISABLE turns the library off. {advice}"
        )
    if settings["OBSERVE"].value:
        text = "With CUHEADROOM_OBSERVE the library explains failures, but cures nothing."
        yield Finding(Status.WARN, "settings", text)
    if settings["RESERVE"].value == "0":
        yield Finding(Status.WARN, "settings", "With CUHEADROOM_RESERVE=0 no room is kept.")
    report = settings["REPORT"].value
    if report and (why := directories.patiently(lambda: why_no_report(report))):
        text = f"No report can be written to {report} ({why}). Name a file in a writable directory."
        yield Finding(Status.WARN, "settings", text)
    for check in directories.history_problems, directories.state_problems:
        for problem in check(configuration):
            yield Finding(Status.WARN, "settings", problem.message)
