"""Says whether the library would be active for a job started here, and why not.

Looks at the library, the settings, other preloads, the driver, the cards, and the CUDA libraries
that would load. On the emptiest card it makes a context in a child process, and checks that each
way into the driver meets the hooks. Exits with 0 if the library would be active, else with 1.
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator

from .. import Error, ctl, preload
from ..escapes import say
from ..terminal import wrap
from . import cards, hooks, libraries, setup
from .finding import Finding, Status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def examine() -> Iterator[Finding]:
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
    copies = libraries.find()
    yield from libraries.findings(copies, driver.version)
    if driver.cards and loading.status is Status.OK:
        runtime = libraries.usable_runtime(copies, driver.version)
        yield from hooks.check(driver.emptiest(), runtime, configuration)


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
    findings = []
    for finding in examine():  # printed as they come, since a sick driver can take minutes
        findings.append(finding)
        heading = f"{finding.status.value:6}{finding.topic:10}"
        say(wrap(finding.text, heading))
    say("\n" + wrap(verdict(findings)))
    return int(any(finding.status is Status.FAIL for finding in findings))
