"""Which of NVIDIA's libraries a job would get, whether they work, and what to do if not."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..terminal import join
from . import loading, paths, wheels
from .finding import Finding, Status, cuda_version
from .loading import Fault, Library
from .paths import Outcomes, Plan
from .probe import families
from .python import Python


def too_new(library: Library, driver_version: int | None) -> bool:
    """Within a major version, a newer library runs on an older driver."""
    return bool(driver_version and library.built_for // 1000 > driver_version // 1000)


def describe_change(plan: Plan) -> str:
    removed, in_front = plan.change
    steps = [
        f"take {join(taken)} off {variable}"
        for variable in (paths.LIBRARY_PATH, paths.PRELOAD)
        if (taken := [entry for entry in removed if entry in paths.entries(variable)])
    ]
    if in_front:
        which = "directory" if len(in_front) == 1 else "directories"
        steps.append(f"put the {which} of the right copies first on {paths.LIBRARY_PATH}")
    helped = {stray.client for stray in plan.strays}
    left = [f for c, outcome in plan.outcomes.items() if c in helped for f in outcome.faults]
    result = f"it is not enough, as {left[0].text}" if left else "the right copies then load"
    return f"Where you start the job, {join(steps)}. This was tried, and {result}."


def advice_beyond_pip(fault: Fault) -> str | None:
    if fault.provider:
        return (
            f"Replace {fault.provider} with the release that {fault.culprit} was built for, or a "
            "later one."
        )
    if fault.missing and fault.missing != "libcuda.so.1":  # the driver has a finding of its own
        return f"Install {fault.missing}, or put its directory on {paths.LIBRARY_PATH}."
    return None


class Libraries:
    def __init__(self, python: Python, driver_version: int | None) -> None:
        self.python, self.driver_version = python, driver_version
        self.outcomes: Outcomes = loading.survey(python)
        self.plan = paths.plan(self.outcomes, python)
        self.strays = self.plan.strays if self.plan else []
        # Each library as it turned out, and the frameworks that get it.
        self.users: dict[Library, list[str]] = {}
        for client, outcome in self.outcomes.items():
            for library in outcome.libraries:
                self.users.setdefault(library, []).extend([client.name] * client.is_framework)

    def usable_runtime(self) -> str:
        runtimes = (library for library in self.users if library.family.stem == "cudart")
        sound = (r.path for r in runtimes if not r.fault and not too_new(r, self.driver_version))
        return next(sound, "")

    def mismatches(self, library: Library) -> Iterator[str]:
        if library.fault:
            yield f"It does not work: {library.fault.text}."
        if library.stray_part:
            yield f"Mismatch: it loads {library.stray_part}, from elsewhere."
        if self.driver_version and too_new(library, self.driver_version):
            yield (
                f"Mismatch: it is for CUDA {cuda_version(library.built_for)}, and the driver only "
                f"for {cuda_version(self.driver_version)}. Update the driver, or install a build "
                f"for CUDA {self.driver_version // 1000}."
            )
        # A part may be loaded by either, so two versions of cuDNN are a risk even if each works.
        rival = self.python.in_wheels(loading.soname_of(library.path))
        is_cudnn = library.family.stem == "cudnn"
        if rival and is_cudnn and library.path not in self.python.wheel_files:
            versions = {o.version for o in self.users if o.path == os.path.realpath(rival)}
            for version in sorted(versions - {library.version, ""}):
                yield (
                    f"Mismatch: this Python has {version} under the same name, and a job could "
                    "mix the two. If it fails in cuDNN, take this one off the library path."
                )

    def copies(self, family: families.Family) -> Iterator[Finding]:
        found = [library for library in self.users if library.family == family]
        for library in found:
            text = f"{library.version} at {library.path}" if library.version else library.path
            text += f", for {join(self.users[library])}" if self.users[library] else ""
            problems = " ".join(self.mismatches(library))
            if problems:
                yield Finding(Status.WARN, family.title, f"{text}. {problems}")
            else:
                yield Finding(Status.OK, family.title, text)

    def shadows(self, family: families.Family) -> Iterator[Finding]:
        """A line for each directory, since cuDNN has seven parts."""
        by_directory: dict[str, dict[str, str]] = {}
        for _, soname, got, meant in self.strays:
            if got and families.of_file(soname) == family:
                by_directory.setdefault(os.path.dirname(got), {})[got] = meant
        for shadowed in by_directory.values():
            got = min(shadowed, key=lambda path: (families.is_part(path), path))
            text = f"{got} shadows {shadowed[got]}."
            if len(shadowed) > 1:
                text += f" So do {len(shadowed) - 1} more of its files."
            yield Finding(Status.WARN, family.title, text)

    def failures(self) -> Iterator[Finding]:
        for client, (_, failure, _) in self.outcomes.items():
            if failure:
                text = f"{client.name} cannot load its libraries: {failure.text.rstrip('.')}."
                yield Finding(Status.WARN, "python", text)

    def remedies(self) -> Iterator[Finding]:
        """The change of path first, then what is still wrong once that is made."""
        if self.plan:
            text = describe_change(self.plan)
            yield Finding(Status.NOTE, "fix", text, self.plan.change.command())
        found: dict[str, Finding] = {}
        for client, outcome in (self.plan.outcomes if self.plan else self.outcomes).items():
            for fault in outcome.faults:
                if remedy := wheels.remedy(client, fault, self.python):
                    found.setdefault(remedy.command, Finding(Status.NOTE, "fix", *remedy))
                elif advice := advice_beyond_pip(fault):
                    found.setdefault(advice, Finding(Status.NOTE, "fix", advice))
        yield from found.values()

    def findings(self) -> Iterator[Finding]:
        yield from self.failures()
        for family in families.ALL:
            yield from self.copies(family)
            yield from self.shadows(family)
        seen = {library.family for library in self.users}
        absent = [family.title for family in families.ALL if family not in seen]
        if absent:
            text = (
                f"no {join(absent, 'or')} on the library path or in this Python's wheels; a job "
                "may bring its own"
            )
            yield Finding(Status.NOTE, "libraries", text)
        yield from self.remedies()
