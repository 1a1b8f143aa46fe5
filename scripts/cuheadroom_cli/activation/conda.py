"""conda, mamba and micromamba run the scripts in an environment's activate.d and deactivate.d."""

from __future__ import annotations

import os
import zlib
from pathlib import Path

from .. import Error
from .files import Plan, read
from .shells import FISH, SH

ACTIVATE, DEACTIVATE = "etc/conda/activate.d", "etc/conda/deactivate.d"
DIRECTORIES = ("etc", "etc/conda", ACTIVATE, DEACTIVATE)
SCRIPTS = {"cuheadroom.sh": SH, "cuheadroom.fish": FISH}
# Each script's first line. It goes on with the directories that were made for the scripts.
HEADER = "# Written by `cuheadroom enable`. `cuheadroom disable` removes it, and if empty:"


def made_for(path: Path) -> list[str]:
    script = read(path)
    if script is not None and not script.startswith(HEADER):
        raise Error(f"{path} was not written by `cuheadroom enable`. Nothing was changed.")
    return (script or "").partition("\n")[0][len(HEADER) :].split()


def plan(prefix: Path, library: str | None) -> Plan:
    paths = [prefix / hooks / name for hooks in (ACTIVATE, DEACTIVATE) for name in SCRIPTS]
    made = {directory for path in paths for directory in made_for(path)}
    if not library:
        return Plan(dict.fromkeys(paths), to_remove=[prefix / d for d in DIRECTORIES if d in made])

    missing = [directory for directory in DIRECTORIES if not (prefix / directory).exists()]
    header = " ".join([HEADER, *(d for d in DIRECTORIES if d in made or d in missing)])
    # A name of its own, since `conda activate --stack` leaves several environments active.
    note = f"_CUHEADROOM_CONDA_{zlib.crc32(os.fsencode(prefix.resolve())):08X}"
    contents: dict[Path, str | None] = {}
    for name, shell in SCRIPTS.items():
        contents[prefix / ACTIVATE / name] = f"{header}\n{shell.activation(note, library)}\n"
        contents[prefix / DEACTIVATE / name] = f"{header}\n{shell.deactivation(note)}\n"
    return Plan(contents, to_make=[prefix / directory for directory in missing])
