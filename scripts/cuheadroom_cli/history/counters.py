"""Totals of a history that never fall, although records change and are pruned.

A file keeps the totals, and how much of them came from each record. A record adds only what it has
gained since then.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import re
import threading
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import Error
from ..atomic import replace
from ..escapes import complain
from .directory import Directory
from .record import Record

VERSION = 1

# The directory may hang, and cron starts the next run in a minute.
PATIENCE_SECONDS = 30
# A record that is missing may come back: its process rewrites it, or its disk is mounted again.
REMEMBERED_SECONDS = 30 * 86_400


class Known(NamedTuple):
    """What has been counted of one record."""

    stamp: str | None  # of the file as it was read; None once its process has exited
    missing_since: int | None
    counts: dict[str, int]


class Counted(NamedTuple):
    totals: Counter[str]
    complete: bool  # the whole directory was read this time


def counts_of(record: Record) -> Counter[str]:
    counts = Counter(processes=1)
    for card in record.cards:
        counts.update(rescues=card.rescues, waits=card.waits, waited_ms=card.waited_ms)
    for failure in record.failures:
        if not failure.provisional:
            counts[f"failures.{failure.cause}"] += 1
            counts["curable"] += record.observed and failure.curable
    return +counts


def this_host() -> str:
    """As the library puts it at the end of a record's name."""
    return re.sub(rb"[^-.0-9A-Za-z]", b"_", os.fsencode(os.uname().nodename)).decode()


def default_file(directory: str, host: str | None) -> str:
    """Nodes may share a home directory, and one node may count several histories."""
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    digest = hashlib.sha256(os.fsencode(f"{os.path.normpath(directory)}\0{host}")).hexdigest()
    return os.path.join(state, "cuheadroom", f"counters-{this_host()}-{digest[:12]}.json")


def whole_numbers(counts: dict[str, Any]) -> dict[str, int]:
    return {name: int(count) for name, count in counts.items()}


def load(file: str) -> tuple[Counter[str], dict[str, Known]]:
    try:
        with open(file, "rb") as stream:
            kept = json.loads(stream.read() or b"null")
        if kept is None:
            return Counter(), {}
        if kept["version"] != VERSION:
            raise ValueError
        known = {
            path: Known(stamp, since and int(since), whole_numbers(counts))
            for path, (stamp, since, counts) in kept["records"].items()
        }
        return Counter(whole_numbers(kept["totals"])), known
    except FileNotFoundError:
        return Counter(), {}
    except (ValueError, TypeError, KeyError, AttributeError):
        advice = "Name another with --counters, or remove it to count afresh."
        raise Error(f"{file} is not a file of counters, or is damaged. {advice}") from None


class Scan(threading.Thread):
    """Reads what has changed. It can be left behind at any point, with what it has found."""

    def __init__(self, path: str, host: str | None, known: dict[str, Known]) -> None:
        super().__init__(daemon=True)
        self.directory = Directory(path)
        self.ending = f"@{host}.json" if host else ""
        self.known = known
        self.present: set[str] = set()
        self.changed: list[tuple[str, str | None, Counter[str]]] = []
        self.trouble: str | None = f"the history in {path} was not read in {PATIENCE_SECONDS} s."

    def run(self) -> None:
        try:
            self.scan()
            self.trouble = None
        except Error as error:
            self.trouble = str(error)
        except OSError as error:
            self.trouble = f"cannot read the history in {self.directory.path}: {error.strerror}."

    def scan(self) -> None:
        for entry in self.directory.entries():
            if not entry.name.endswith(self.ending):
                continue
            self.present.add(entry.path)
            known = self.known.get(entry.path)
            if known and known.stamp is None:
                continue
            try:
                status = entry.status()
            except OSError as error:
                self.directory.leave_out(entry.path, error)
                continue
            stamp = f"{status.st_ino} {status.st_mtime_ns} {status.st_size}"
            if known and known.stamp == stamp:
                continue
            record = self.directory.read(entry)
            if record:
                running = record.exit_status is None
                self.changed.append((entry.path, stamp if running else None, counts_of(record)))


def forget_missing(known: dict[str, Known], present: set[str]) -> None:
    now = int(time.time())
    for path, (stamp, since, counts) in list(known.items()):
        if path in present:
            if since:
                known[path] = Known(stamp, None, counts)
        elif not since:
            known[path] = Known(stamp, now, counts)
        elif now - since > REMEMBERED_SECONDS:
            del known[path]


@contextlib.contextmanager
def locked(file: str) -> Iterator[None]:
    """Or two runs at once would each miss what the other had counted."""
    os.makedirs(os.path.dirname(file) or ".", exist_ok=True)
    with open(f"{file}.lock", "ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def count(directory: str, host: str | None, file: str) -> Counted:
    """Of the records of one host, or of all. The totals are saved before anyone sees them."""
    with locked(file):
        totals, before = load(file)
        scan = Scan(directory, host, before)
        scan.start()
        scan.join(PATIENCE_SECONDS)
        trouble = scan.trouble

        known = dict(before)
        for path, stamp, counts in scan.changed[:]:
            counted = Counter(known[path].counts if path in known else {})
            totals.update(counts - counted)
            known[path] = Known(stamp, None, counts | counted)
        if not trouble:
            forget_missing(known, scan.present)
        if known != before:
            kept = {"version": VERSION, "totals": totals, "records": known}
            replace(file, json.dumps(kept).encode(), 0o600)
    if scan.directory.forbidden and not trouble:
        trouble = f"you may not read all of the history in {directory}."
    if trouble:
        complain(f"{trouble} Its counters may be behind.")
    return Counted(totals, not trouble)
