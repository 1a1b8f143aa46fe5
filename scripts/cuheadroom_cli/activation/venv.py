"""A venv has no hooks, so its scripts get two marked blocks: in `deactivate`, and at the end."""

from __future__ import annotations

import re
import textwrap
from pathlib import Path

from .. import Error
from .files import Plan, read
from .shells import FISH, SH, Shell

# One name for all venvs: activating one runs its `deactivate` first, which tidies up after another.
NOTE = "_CUHEADROOM_VENV"
SCRIPTS = {"bin/activate": SH, "bin/activate.fish": FISH}
DEACTIVATE = re.compile(r"^(deactivate ?\(\) ?\{|function deactivate\b.*)$", re.MULTILINE)

# A block goes at the end of a line, so that it leaves no trace even if no line break follows.
BEGIN, END = "# >>> cuheadroom enable >>>", "# <<< cuheadroom enable <<<"
BLOCK = re.compile(rf"\n *{BEGIN}(?:(?!{BEGIN}).)*?{END}", re.DOTALL)


def without_blocks(path: Path, script: str) -> str:
    plain = BLOCK.sub("", script)
    if BEGIN in plain or END in plain:
        raise Error(
            f"{path} has one of the lines `{BEGIN}` and `{END}` without the other. "
            "Remove that block by hand. Nothing was changed."
        )
    return plain


def block(lines: str, indent: str = "") -> str:
    return "\n" + textwrap.indent(f"{BEGIN}\n{lines}\n{END}", indent)


def with_blocks(path: Path, plain: str, shell: Shell, library: str) -> str:
    deactivate = DEACTIVATE.search(plain)
    if not deactivate:
        raise Error(
            f"{path} has no `deactivate` function like that of venv, virtualenv or uv. Nothing "
            "was changed. Add this line to it instead: export LD_PRELOAD=$(cuheadroom path)"
        )
    inside, end = deactivate.end(), len(plain) - plain.endswith("\n")
    way_out = block(shell.deactivation(NOTE), indent="    ")
    way_in = block(shell.activation(NOTE, library))
    return plain[:inside] + way_out + plain[inside:end] + way_in + plain[end:]


def plan(prefix: Path, library: str | None) -> Plan:
    contents: dict[Path, str | None] = {}
    for name, shell in SCRIPTS.items():
        path = prefix / name
        script = read(path)
        if script is not None:
            plain = without_blocks(path, script)
            contents[path] = with_blocks(path, plain, shell, library) if library else plain
    if library and not contents:
        raise Error(f"{prefix} has no bin/activate. Start its programs with `cuheadroom run`.")
    return Plan(contents)
