"""`make mutations`: breaks the budget in every small way, and expects its unit tests to notice.

The mutants are made mechanically, so a new rule is covered as soon as it is written.
"""

import os
import re
import shlex
import subprocess
from typing import NamedTuple

import pytest

from harness import ROOT

SOURCE = "shim/rules/budget.c"
HEADER = "shim/rules/budget.h"

# A pattern, and what replaces one match of it.
CHANGES = [
    (r"\bmin\(", "max("),
    (r"\bmax\(", "min("),
    # Each bound is dropped in turn.
    (r"\b(min|max|minus)\(", "FIRST("),
    (r"\b(min|max)\(", "SECOND("),
    (r"\bwhole_grains\(", "("),
    (r" <= ", " < "),
    (r" < ", " <= "),
    (r" >= ", " > "),
    (r" > ", " >= "),
    (r" == ", " != "),
    (r" != ", " == "),
    (r" && ", " || "),
    (r" \|\| ", " && "),
    (r" \+ ", " + 0 * "),
    (r" - ", " - 0 * "),
    (r" / (\d+)", r" / (2 * \1)"),
    (r"\bif \(", "if (0 && "),
    (r"\bif \(", "if (1 || "),
    (r"([\w>.-]+) \? ", r"!(\1) ? "),
    (r"\btrue\b", "false"),
    (r"\bfalse\b", "true"),
    (r"(?<=^#define )(\w+) (.+)", r"\1 (2 * \2)"),
    (r"(?<=^    )(BUDGET_\w+) = (.+),", r"\1 = 2 * (\2),"),
    (r"(?<=    )(budget->\S+ = .+|budget_\w+\(.+);$", ";"),
]
DEFINES = ["-DFIRST(a,b)=(a)", "-DSECOND(a,b)=(b)"]

# Mutants that behave exactly as the budget does, so that no test could tell them from it.
EQUIVALENT = {
    # No more is owed than is spare, so spare - half is never below half.
    "return min(budget->owed, SECOND(half, budget->spare - half));",
}


class Mutant(NamedTuple):
    path: str
    number: int
    line: str
    text: str


def mutants_of(path):
    lines = (ROOT / path).read_text().splitlines()
    for index, line in enumerate(lines):
        if line.startswith("static inline size_t whole_grains("):
            break  # plain arithmetic follows
        if line.lstrip().startswith(("/*", "* ", "*/", "#include")):
            continue
        code = line.split("/*")[0].rstrip()
        for pattern, replacement in CHANGES:
            for match in re.finditer(pattern, code):
                changed = code[: match.start()] + match.expand(replacement) + code[match.end() :]
                text = "\n".join([*lines[:index], changed, *lines[index + 1 :]])
                yield Mutant(path, index + 1, changed.strip(), text)


MUTANTS = [*mutants_of(SOURCE), *mutants_of(HEADER)]


def passes_the_tests(directory, path, text):
    (directory / path).parent.mkdir(parents=True)
    (directory / path).write_text(text)
    source = directory / SOURCE if path == SOURCE else SOURCE
    tests = "tests/unit/test_budget.c" if path == HEADER else os.environ["MUTANT_TESTS"]
    program = directory / "test_budget"
    compiler = [*shlex.split(os.environ["CC"]), "-iquote", directory, *DEFINES, source, tests]
    flags = shlex.split(os.environ["MUTANT_FLAGS"])
    subprocess.run([*compiler, *flags, "-O0", "-g0", "-w", "-o", program], cwd=ROOT, check=True)
    return subprocess.run([program], capture_output=True, check=False).returncode == 0


def test_the_budget_itself_passes(tmp_path):
    assert passes_the_tests(tmp_path, SOURCE, (ROOT / SOURCE).read_text())


def test_every_excuse_is_for_a_mutant_that_exists():
    assert set(EQUIVALENT) <= {mutant.line for mutant in MUTANTS}


@pytest.mark.parametrize("mutant", MUTANTS, ids=lambda mutant: f"{mutant.number}: {mutant.line}")
def test_a_broken_rule_is_caught(tmp_path, mutant):
    survived = passes_the_tests(tmp_path, mutant.path, mutant.text)
    assert survived == (mutant.line in EQUIVALENT), f"{mutant.path}:{mutant.number}: {mutant.line}"
