"""Changes several files together, so that a full disk or a read-only directory spoils none."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .. import Error


class Plan(NamedTuple):
    contents: dict[Path, str | None]  # None for a file that must not be there
    to_make: Sequence[Path] = ()  # directories, the outermost first
    to_remove: Sequence[Path] = ()  # the same, and only if they are left empty


def read(path: Path) -> str | None:
    """Text that turns back into the same bytes."""
    if path.is_symlink():
        raise Error(f"{path} is a link, and others may share its target. Nothing was changed.")
    return os.fsdecode(path.read_bytes()) if path.exists() else None


def write_like(draft: Path, original: Path, content: str) -> None:
    draft.write_bytes(os.fsencode(content))
    if original.exists():
        shutil.copystat(original, draft)
        with contextlib.suppress(PermissionError):  # only root can give a file away
            os.chown(draft, original.stat().st_uid, original.stat().st_gid)


def remove_if_empty(directories: Sequence[Path]) -> None:
    for directory in reversed(directories):
        with contextlib.suppress(OSError):
            directory.rmdir()


def apply(plan: Plan) -> bool:
    """Says whether there was anything to do."""
    changes = {path: text for path, text in plan.contents.items() if text != read(path)}
    drafts = {}
    try:
        for directory in plan.to_make:
            directory.mkdir()
        for path, text in changes.items():
            if text is not None:
                drafts[path] = path.with_name(f".{path.name}.{os.getpid()}.tmp")
                write_like(drafts[path], path, text)
    except OSError as error:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()
        remove_if_empty(plan.to_make)
        where = f" in {Path(error.filename).parent}" if error.filename else ""
        raise Error(f"cannot write{where}: {error.strerror}. Nothing was changed.") from None

    for path in changes:
        if path in drafts:
            drafts[path].replace(path)
        else:
            path.unlink()
    remove_if_empty(plan.to_remove)
    return bool(changes)
