"""What happens when a framework, or a program with no framework, loads NVIDIA's libraries."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from . import child
from .probe import families
from .probe.families import Family
from .python import Python

# Bind every symbol at once, and say which files were chosen even if they then do not load.
THOROUGH = {"LD_BIND_NOW": "1", "LD_DEBUG": "libs"}

# The loader's errors. NVIDIA names each symbol's version after the library's soname.
NO_SYMBOL = re.compile(
    r"(?P<needer>[^:]+): (undefined symbol:|symbol) (?P<symbol>[^\s,]+)"
    r"(,? version (?P<version>\S+))?"
)
NO_VERSION = re.compile(
    r"(?P<provider>[^:]+): version `(?P<version>.+)' not found \(required by (?P<needer>.+)\)"
)
NO_FILE = re.compile(r"(?P<soname>[^\s:/]+): cannot open shared object file")
NO_BUILTINS = re.compile(r"failed to open (?P<soname>libnvrtc-builtins[\w.]*\d)")  # NVRTC's


class Client(NamedTuple):
    """Whoever does the loading."""

    question: str  # "framework" or "library"
    name: str  # a framework's, the path of a wheel's library, or a soname

    @property
    def is_framework(self) -> bool:
        return self.question == "framework"

    @property
    def expects_wheels(self) -> bool:
        return self.is_framework or "/" in self.name


class Fault(NamedTuple):
    """Why something did not load. Paths are real paths, and what is not known is empty."""

    text: str
    culprit: str = ""  # the file that asked too much, or that is damaged
    provider: str = ""  # the file that lacks what the culprit asked for
    missing: str = ""  # the soname that was not found


class Library(NamedTuple):
    family: Family
    path: str  # its bare name if there is no such file
    version: str
    built_for: int  # as 12080 for CUDA 12.8, or 0
    fault: Fault | None
    stray_part: str  # one that it loaded from another directory, or ""


class Outcome(NamedTuple):
    libraries: list[Library]
    failure: Fault | None  # of the framework itself
    chosen: dict[str, str]  # each of NVIDIA's files that the loader settled on, by its name

    @property
    def faults(self) -> list[Fault]:
        return [f for f in (self.failure, *(library.fault for library in self.libraries)) if f]


def soname_of(path: str) -> str:
    """libcublas.so.12 for /lib/libcublas.so.12.8.4, and libcudart.so.11.0 for ...so.11.8.89."""
    name, family = os.path.basename(path), families.of_file(path)
    if family and not families.is_part(path):
        fitting = [s for s in family.sonames() if f"{name}.".startswith(f"{s}.")]
        if fitting:
            return max(fitting, key=len)
    return re.sub(r"(\.so\.\d+)[.\d]*$", r"\1", name) if name.startswith("libcudnn") else name


def real(path: str) -> str:
    return os.path.realpath(path.strip())


def provider_of(symbol: str, version: str, chosen: Mapping[str, str]) -> str:
    family = families.of_symbol(symbol)
    same = (p for p in chosen.values() if families.of_file(p) == family and not families.is_part(p))
    return chosen.get(version, next(same, ""))


def diagnose(error: str, subject: str, chosen: Mapping[str, str]) -> Fault:
    """Names both files where the loader's error names one. `subject` is what was being loaded."""

    def lacks(needer: str, what: str, provider: str) -> Fault:
        who = "it" if needer == subject else needer
        lacking = f"{provider} does not have" if provider else "no library that it loads has"
        return Fault(f"{who} needs {what}, which {lacking}", needer, provider)

    if match := NO_VERSION.search(error):
        return lacks(real(match["needer"]), f"version {match['version']}", real(match["provider"]))
    if match := NO_SYMBOL.search(error):
        needer = real(match["needer"])
        provider = provider_of(match["symbol"], match["version"] or "", chosen)
        return lacks(needer, f"the symbol {match['symbol']}", provider * (provider != needer))
    if match := NO_FILE.search(error) or NO_BUILTINS.search(error):
        soname = match["soname"]
        text = "it is not found" if soname == subject else f"it needs {soname}, which is not found"
        return Fault(text, subject, missing=soname)
    named = error.partition(": ")[0]
    return Fault(error, real(named) if os.path.isfile(named) else subject)


def stray_part(library: str, chosen: Mapping[str, str]) -> str:
    parts = (p for p in chosen.values() if families.of_file(p) == families.of_file(library))
    home = os.path.dirname(library)
    return min((p for p in parts if families.is_part(p) and os.path.dirname(p) != home), default="")


def attempt(client: Client, python: Python, changes: Mapping[str, str] | None = None) -> Outcome:
    """Loads in a process of its own, with `changes` made to the environment."""
    variables = child.environment(False, {**THOROUGH, **(changes or {})})
    variables.pop("LD_DEBUG_OUTPUT", None)
    answer = child.ask(list(client), variables, python.command)
    files = [*filter(os.path.isfile, answer.tried), *answer.facts.get("mapped", [])]
    # The first of a name is the one that the loader goes on using.
    chosen = {soname_of(path): real(path) for path in reversed(files) if families.of_file(path)}
    if "/" in client.name:
        chosen[soname_of(client.name)] = real(client.name)

    libraries, crash = [], answer.trouble
    for family in families.ALL:
        known = answer.facts.get(f"library {family.stem}")
        if known:
            name = known["name"]
            path = real(name) if "/" in name else chosen.get(name, name)
            error = known.get("error")
            if error is None:
                error, crash = crash, ""
            version = ".".join(map(str, known.get("version", [])))
            fault = diagnose(error, path, chosen) if error else None
            built_for, stray = known.get("built_for", 0), stray_part(path, chosen)
            libraries.append(Library(family, path, version, built_for, fault, stray))
    failure = answer.facts.get("failure") or crash
    return Outcome(libraries, diagnose(failure, "", chosen) if failure else None, chosen)


def survey(python: Python) -> dict[Client, Outcome]:
    """Each framework, each wheel's library that none of them got, and each found by name."""
    frameworks = [Client("framework", name) for name in python.frameworks]
    outcomes = {client: attempt(client, python) for client in frameworks}
    covered = {library.path for outcome in outcomes.values() for library in outcome.libraries}

    sonames = [soname for family in families.ALL for soname in family.sonames()]
    names = [
        path
        for real_path, path in python.wheel_files.items()
        if os.path.basename(path) in sonames and real_path not in covered
    ]
    present = child.ask(["present", *sonames], child.environment(shim=False), python.command)
    for name in names + present.facts.get("present", []):
        outcomes[Client("library", name)] = attempt(Client("library", name), python)
    return outcomes
