"""Reads allocation traces, and turns them into events for the replay program.

A trace is a CSV file, gzipped or not, of `id,lower,upper,size`: `size` bytes are live from time
`lower` up to `upper`. On a tie, frees come first.
"""

import csv
import gzip
from dataclasses import dataclass
from pathlib import Path

OWN = Path(__file__).parent / "traces"
# Each of those is a whole run of this many steps. Any other trace is taken to be one step.
OWN_STEPS = 40

# The pool forgets a size after a second, so a replay at full speed would flatter it.
STEP_MS = 100
# A size is kept from the second step on; then blocks that serve smaller requests have to settle.
WARM_STEPS = 4
# A trace that peaks below this is in abstract units, as compilers' packing cases are: read as KiB.
LEAST_PEAK = 16 << 20


@dataclass
class Trace:
    name: str
    sizes: list  # by id
    events: list  # (id, is an allocation), in order

    @property
    def peak(self):
        live = peak = 0
        for block, allocates in self.events:
            live += self.sizes[block] if allocates else -self.sizes[block]
            peak = max(peak, live)
        return peak

    def script(self, steps, repeats):
        """The trace, which holds `steps` steps of equal length, played `repeats` times."""
        per_step = -(-len(self.events) // steps)
        starts = range(0, len(self.events), per_step)
        lines = []
        for step, start in enumerate([*starts] * repeats):
            if step == WARM_STEPS:
                lines.append("w")
            for block, allocates in self.events[start : start + per_step]:
                lines.append(f"a {block} {self.sizes[block]}" if allocates else f"f {block}")
            lines.append(f"p {STEP_MS}")
        return "\n".join(lines) + "\n"


def read(path):
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="") as file:
            rows = [
                [int(row[k]) for k in ("lower", "upper", "size")] for row in csv.DictReader(file)
            ]
        if not rows or any(lower >= upper or size <= 0 for lower, upper, size in rows):
            raise ValueError("it needs rows, each with lower < upper and size > 0")
    except (OSError, EOFError, KeyError, TypeError, ValueError) as error:
        raise SystemExit(f"{path} is not a trace of id,lower,upper,size: {error}") from None
    timed = sorted(
        event
        for block, (lower, upper, _) in enumerate(rows)
        for event in ((lower, True, block), (upper, False, block))
    )
    events = [(block, allocates) for _, allocates, block in timed]
    trace = Trace(path.name.split(".")[0], [size for _, _, size in rows], events)
    if trace.peak < LEAST_PEAK:
        return Trace(f"{trace.name}, in KiB", [size << 10 for size in trace.sizes], events)
    return trace


def find(directory):
    """Every trace under a directory."""
    paths = sorted([*directory.rglob("*.csv"), *directory.rglob("*.csv.gz")])
    if not paths:
        raise SystemExit(f"there is no .csv or .csv.gz file under {directory}")
    return [read(path) for path in paths]
