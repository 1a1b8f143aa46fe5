"""Says whether the library would be active for a job started here, and why not.

Looks at the library, the settings, other preloads, the driver and the cards. Imports each framework
in a child process, and loads each of NVIDIA's libraries that a job would get. On the emptiest card
it makes a context, and checks that each way into the driver meets the hooks. Exits with 0 if the
library would be active, else with 1.
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator

from .. import Error, ctl, preload
from ..escapes import printable, say
from ..terminal import join, wrap
from . import cards, hooks, setup
from .finding import Finding, Status
from .libraries import Libraries
from .python import Python


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--python",
        metavar="PATH",
        help="check the packages of this interpreter, or of the environment in this directory. "
        "Default: the Python that runs cuheadroom.",
    )


def describe(python: Python) -> Finding:
    if python.trouble:
        return Finding(Status.WARN, "python", f"{python.executable} fails: {python.trouble}")
    if python.frameworks:
        return Finding(Status.OK, "python", f"{python.executable}, with {join(python.frameworks)}")
    text = f"{python.executable}, with no framework. If the job uses another, add --python PATH."
    return Finding(Status.OK, "python", text)


def examine(python: Python) -> Iterator[Finding]:
    try:
        library = preload.library_path()
        configuration = ctl.configuration()
    except Error as error:
        yield Finding(Status.FAIL, "library", str(error))
        return

    loading = setup.check_library(library)
    yield loading
    yield from setup.check_preloads(library)
    yield from setup.check_settings(configuration)

    driver = cards.Driver()
    yield from driver.findings(configuration)
    yield describe(python)
    libraries = Libraries(python, driver.version)
    yield from libraries.findings()
    if driver.cards and loading.status is Status.OK:
        yield from hooks.check(driver.emptiest(), libraries.usable_runtime(), configuration)


def verdict(findings: list[Finding]) -> str:
    failed = dict.fromkeys(f.topic for f in findings if f.status is Status.FAIL)
    if failed:
        return f"cuheadroom would not be active here: see FAIL beside {', '.join(failed)}."
    if any(map(preload.is_ours, preload.entries(os.environ.get("LD_PRELOAD", "")))):
        text = "cuheadroom would be active in a job started here."
    else:
        text = "cuheadroom would be active in a job started with `cuheadroom run -- COMMAND`."
    warned = any(finding.status is Status.WARN for finding in findings)
    return text + (" Mind the warnings above." if warned else "")


def main(arguments: argparse.Namespace) -> int:
    python, findings = Python(arguments.python), []
    for finding in examine(python):  # printed as they come, since a sick driver can take minutes
        findings.append(finding)
        heading = f"{finding.status.value:6}{finding.topic:10}"
        say(wrap(finding.text, heading))
        if finding.command:  # on one line, however long
            say(" " * (len(heading) + 2) + printable(finding.command))
    say("\n" + wrap(verdict(findings)))
    return int(any(finding.status is Status.FAIL for finding in findings))
