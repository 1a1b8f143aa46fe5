"""Finds and reads the records in a history's directory, which every user can write to.

Root runs this. So it follows no link, waits for no FIFO, and goes only so deep.
"""

from __future__ import annotations

import errno
import itertools
import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from .. import Error
from ..escapes import complain
from .record import LARGEST, Record, Unusable, parse

DEPTH = 2  # DIRECTORY/USER/SHARD/RECORD
# For all that is under one entry of the top directory. The library keeps far fewer.
MOST_ENTRIES = 1_000_000
MOST_COMPLAINTS = 5

FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
# It was pruned or replaced after it was listed. NFS says the second.
GONE = (errno.ENOENT, errno.ESTALE)


class Entry(NamedTuple):
    """A file that may be a record. It can be used only until the walk moves on."""

    parent: int  # a descriptor
    folder: str  # from the top, with a final slash
    name: str

    @property
    def path(self) -> str:
        return self.folder + self.name

    def status(self) -> os.stat_result:
        return os.stat(self.name, dir_fd=self.parent, follow_symlinks=False)


class Directory:
    def __init__(self, path: str) -> None:
        self.path = path
        self.left_out = 0  # files and directories that are unusable
        self.forbidden = 0  # and those that this user may not read
        self.complaints: list[str] = []

    def leave_out(self, path: str, error: OSError | Unusable) -> None:
        if isinstance(error, PermissionError):
            self.forbidden += 1
        elif isinstance(error, Unusable) or error.errno not in GONE:
            self.left_out += 1
            if self.left_out <= MOST_COMPLAINTS:
                why = error if isinstance(error, Unusable) else error.strerror
                self.complaints.append(f"{os.path.join(self.path, path)} was left out: {why}.")

    def complain(self) -> None:
        for complaint in self.complaints:
            complain(complaint)
        if self.left_out > MOST_COMPLAINTS:
            complain(f"{self.left_out - MOST_COMPLAINTS:,} more were left out.")
        if self.forbidden:
            complain(f"you may not read {self.forbidden:,} of the entries in {self.path}.")

    def entries(self) -> Iterator[Entry]:
        try:
            top = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        except OSError as error:
            raise Error(f"cannot read the history in {self.path}: {error.strerror}.") from None
        try:
            yield from self._walk(top, "", None)
        finally:
            os.close(top)

    def _walk(self, parent: int, folder: str, seen: Iterator[int] | None) -> Iterator[Entry]:
        with os.scandir(parent) as listing:
            for item in listing:
                if seen and next(seen) >= MOST_ENTRIES:
                    raise Unusable(f"there are over {MOST_ENTRIES:,} entries")
                name = item.name
                if name.startswith("."):  # such as .snapshot, which has the records once more
                    continue
                if name.endswith(".json"):
                    if item.is_file(follow_symlinks=False):
                        yield Entry(parent, folder, name)
                    else:
                        self.leave_out(folder + name, Unusable("it is not a regular file"))
                elif folder.count("/") < DEPTH and item.is_dir(follow_symlinks=False):
                    yield from self._enter(Entry(parent, folder, name), seen or itertools.count())

    def _enter(self, entry: Entry, seen: Iterator[int]) -> Iterator[Entry]:
        try:
            child = os.open(entry.name, FLAGS | os.O_DIRECTORY, dir_fd=entry.parent)
            try:
                yield from self._walk(child, f"{entry.path}/", seen)
            finally:
                os.close(child)
        except (OSError, Unusable) as error:
            self.leave_out(entry.path, error)

    def read(self, entry: Entry) -> Record | None:
        try:
            file = os.open(entry.name, FLAGS, dir_fd=entry.parent)
            try:
                status = os.fstat(file)
                if not stat.S_ISREG(status.st_mode):
                    raise Unusable("it is not a regular file")
                return parse(os.read(file, min(status.st_size, LARGEST) + 1), status.st_uid)
            finally:
                os.close(file)
        except (OSError, Unusable) as error:
            self.leave_out(entry.path, error)
            return None

    def records(self) -> Iterator[Record]:
        # A file that is replaced while its directory is being read can be listed twice. And a
        # backup that is made with hard links has the same names.
        seen = set()
        for entry in self.entries():
            record = self.read(entry)
            if record and (record.uid, entry.name) not in seen:
                seen.add((record.uid, entry.name))
                yield record
