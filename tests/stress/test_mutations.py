"""`make mutations`: breaks shim/rules in every small way, and expects the unit tests to notice.

The mutants are made mechanically, so a new rule or file is covered as soon as it is written. Those
of NAME.c and NAME.h must fail tests/unit/test_NAME.c.
"""

import os
import re
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import BUILD, ROOT

RULES = sorted(path.relative_to(ROOT) for path in ROOT.glob("shim/rules/*.[ch]"))

TERM = r"!?\w[\w.]*(?:->[\w.]+)*(?:\([^()]*\))?"
CONDITION = rf"{TERM}(?: (?:[<>]=?|[=!]=|\+) {TERM})*"

# A pattern, and what replaces one match of it.
CHANGES = [
    (r"\bmin\(", "max("),
    (r"\bmax\(", "min("),
    # Each bound is dropped in turn, and each of several conditions.
    (r"\b(min|max|minus)\(", "FIRST("),
    (r"\b(min|max)\(", "SECOND("),
    (r"(?<!size_t )\bwhole_grains\(", "("),
    (rf"(?:(?<=\()|(?<=  )|(?<=return )|(?<= = )|(?<=&& )|(?<=\|\| )){CONDITION} (&&|\|\|)", ""),
    (rf" (&&|\|\|) {CONDITION}(?=[;)]| \?)", ""),
    (r" <= ", " < "),
    (r" < ", " <= "),
    (r" >= ", " > "),
    (r" > ", " >= "),
    (r" == ", " != "),
    (r" != ", " == "),
    (r" &&", " ||"),
    (r" \|\|", " &&"),
    (r" \+ ", " + 0 * "),
    (r" - ", " - 0 * "),
    (r" / (\d+)", r" / (2 * \1)"),
    (r"\bif \(", "if (0 && "),
    (r"\bif \(", "if (1 || "),
    (r" \? ", " && 0 ? "),
    (r" \? ", " || 1 ? "),
    (r"\btrue\b", "false"),
    (r"\bfalse\b", "true"),
    # Constants are doubled, and fields left zero.
    (r"(?<=^#define )(\w+) (.+)", r"\1 (2 * \2)"),
    (r"\b([A-Z_]+ = )(?=\d+( << \d\d)?(,| }))", r"\g<1>2 * "),
    (r"(?<=[{ ])\.\w+ = (?:[^,(){}]|\([^()]*\))+(,|(?=}))", ""),
]
STATEMENT_CHANGES = [(r"(?<=    )(\*?\w+((->|\.)\w+)* [|&+]?= .+|\w+_\w+\(.+);$", ";")]
# A loop that ran past its array would fail only by luck, so it stops short instead.
LOOP_CHANGES = [(r" < ", " + 1 < "), (r";(?=.*;)", " + 1;")]
DEFINES = ["-DFIRST(a,b)=(a)", "-DSECOND(a,b)=(b)"]

# Mutants that are as right as the rules, so that no test should tell them apart.
EQUIVALENT = {
    # Of two refusals that are as old, either may be forgotten.
    "if (r->ms <= oldest->ms)",
    # The two are known to differ.
    "return one->ticket <= other->ticket;",
    "return one->pid != other->pid ? one->pid <= other->pid : one->claim < other->claim;",
    "return one->holds != other->holds ? one->holds <= other->holds : one->id < other->id;",
    "return one->holds != other->holds ? one->holds < other->holds : one->id <= other->id;",
    "if (asked >= probes->refused)",
    # ACTION_CALL is zero.
    "return (struct plan){ .keep = keep, .lent = lent};",
}


class Mutant(NamedTuple):
    path: Path
    number: int
    line: str
    text: str


def changes_for(line, previous):
    if "for (" in line:
        return LOOP_CHANGES
    continues = previous.endswith(("&&", "||", ",", "="))
    return CHANGES if continues else CHANGES + STATEMENT_CHANGES


def mutants_of(path):
    # Comments are blanked, and their lines kept.
    source = re.sub(
        r"(?s) */\*.*?\*/", lambda c: "\n" * c[0].count("\n"), (ROOT / path).read_text()
    )
    lines = source.splitlines()
    for index, code in enumerate(lines):
        for pattern, replacement in changes_for(code, lines[index - 1]):
            for match in re.finditer(pattern, code):
                changed = code[: match.start()] + match.expand(replacement) + code[match.end() :]
                text = "\n".join([*lines[:index], changed, *lines[index + 1 :]])
                yield Mutant(path, index + 1, " ".join(changed.split()), text)


MUTANTS = [mutant for path in RULES for mutant in mutants_of(path)]


def passes_its_tests(directory, path, text):
    (directory / path).parent.mkdir(parents=True)
    (directory / path).write_text(text)
    tests = f"tests/unit/test_{path.stem}.c"
    if path.suffix == ".c":
        inputs = [directory / path, BUILD / f"obj/{tests}.o"]
    else:
        inputs = [*(rule for rule in RULES if rule.suffix == ".c"), tests]
    program = directory / "tests"
    compiler = [*shlex.split(os.environ["CC"]), "-iquote", directory, *DEFINES, *inputs]
    flags = [*shlex.split(os.environ["MUTANT_FLAGS"]), "-O0", "-g0", "-w", "-pipe", "-s"]
    subprocess.run([*compiler, *flags, "-o", program], cwd=ROOT, check=True)
    # A mutant that never ends has been caught.
    command = ["prlimit", "--cpu=5", "--core=0", program]
    run = subprocess.run(command, env={"CK_FORK": "no"}, capture_output=True, check=False)
    program.unlink()
    return run.returncode == 0


@pytest.mark.parametrize("path", sorted({mutant.path for mutant in MUTANTS}), ids=str)
def test_the_rules_themselves_pass(tmp_path, path):
    assert passes_its_tests(tmp_path, path, (ROOT / path).read_text())


def test_every_excuse_is_for_one_mutant():
    lines = [mutant.line for mutant in MUTANTS]
    assert [excuse for excuse in EQUIVALENT if lines.count(excuse) != 1] == []


@pytest.mark.parametrize("mutant", MUTANTS, ids=lambda m: f"{m.path.name}:{m.number}: {m.line}")
def test_a_broken_rule_is_caught(tmp_path, mutant):
    assert passes_its_tests(tmp_path, mutant.path, mutant.text) == (mutant.line in EQUIVALENT)
