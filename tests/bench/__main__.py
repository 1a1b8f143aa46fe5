"""Measures the library on the simulator, and prints the tables of docs/performance.md.

A target that is missed is marked, and is not a failure: only a program that goes wrong is.
"""

import argparse
import contextlib
import math
import os
import platform
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from harness import LIBRARY, MIB

from . import measure, traces

BARE = {"shim": False}
DEFAULT = {}
# As behind PyTorch, whose frees all reach the driver.
MISSING = {"settings": {"POOL": "off"}}
# Room for 100,000 blocks of the pairs program.
ARENA = {"settings": {"ARENA": "24G"}}
# An arena is sized against the job's live peak.
ARENA_RATIO = 1.15
PAGE = 2 * MIB


@dataclass
class Effort:
    live_blocks: tuple
    operations: int  # in a round: few enough to fit between two interruptions
    rounds: int
    turns: int
    starts: int
    repeats: int  # of a fixed trace
    idle_processes: tuple
    idle_seconds: int


FULL = Effort((100, 1000, 10_000, 100_000), 8000, 20, 10, 2000, 10, (4, 400), 40)
QUICK = Effort((100, 1000), 160, 1, 1, 3, traces.WARM_STEPS + 1, (4,), 1)


def table(title, head, rows):
    print(f"\n### {title}\n")
    print("| " + " | ".join(head) + " |")
    print("|---" * len(head) + "|")
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)


def judged(text, met):
    return text if met else f"{text} (missed)"


def pair_contenders(live, operations, rounds):
    arguments = [live, operations, rounds]
    return {
        "driver": (["pairs-malloc", *arguments], BARE),
        "default": (["pairs-malloc", *arguments], DEFAULT),
        "arena": (["pairs-malloc", *arguments], ARENA),
        "cub": (["pairs-cub", *arguments], BARE),
        "rmm": (["pairs-rmm", *arguments], BARE),
    }


def pairs(effort, _):
    def row(live):
        ns = measure.best_ns(pair_contenders(live, effort.operations, effort.rounds), effort.turns)
        over_cub = ns["cub"] / ns["default"]
        return [
            f"{live:,}",
            *(f"{time:.0f}" for time in ns.values()),
            judged(f"{over_cub:.1f}", live != 1000 or over_cub >= 4),
            *(judged(f"{ns['rmm'] / ns[m]:.1f}", ns[m] < ns["rmm"]) for m in ("default", "arena")),
        ]

    head = ["Live blocks", "Stand-in driver", "Default", "Arena", "CUB", "RMM"]
    head += ["CUB / default", "RMM / default", "RMM / arena"]
    table("Nanoseconds per malloc and free pair", head, map(row, effort.live_blocks))


def instructions(effort, _):
    def row(name, label):
        counts = []
        for live in effort.live_blocks:
            command, options = pair_contenders(live, effort.operations, 1)[name]
            counts.append(measure.instructions(command, **options) / effort.operations)
        spread = max(counts) / min(counts)
        met = spread <= 1.5 or name in ("cub", "rmm")
        return [label, *(f"{n:.0f}" for n in counts), judged(f"{spread:.2f}", met)]

    head = ["Live blocks", *(f"{live:,}" for live in effort.live_blocks), "Most / least"]
    labels = {"default": "Default", "arena": "Arena", "cub": "CUB", "rmm": "RMM"}
    table("Instructions per pair", head, map(row, labels, labels.values()))


def replay(trace, script, settings):
    """The share of requests that skip the driver, and the most held as a multiple of the peak."""
    command = ["replay", len(trace.sizes)]
    got = measure.figures(command, stdin=script, settings={"RESERVE": 0, **settings})
    return 1 - got["driver_calls"] / got["requests"], got["peak_held"] / trace.peak


def trace_row(trace, script, least_hits):
    arena = math.ceil(trace.peak * ARENA_RATIO / PAGE) * PAGE
    hits, held = replay(trace, script, {})
    arena_hits, arena_held = replay(trace, script, {"ARENA": f"{arena}B"})
    _, unpooled_held = replay(trace, script, {"POOL": "off"})
    return [
        trace.name,
        f"{trace.peak / MIB:,.0f}",
        f"{unpooled_held:.2f}",
        judged(f"{hits:.1%}", hits >= least_hits),
        judged(f"{held:.2f}", held <= 1.3),
        judged(f"{arena_hits:.1%}", arena_hits >= 0.99),
        f"{arena_held:.2f}",
    ]


def replays(effort, others):
    def rows():
        for name, least_hits in (("cnn-fixed", 0.99), ("cnn-varying", 0.90)):
            trace = traces.read(traces.OWN / f"{name}.csv.gz")
            yield trace_row(trace, trace.script(traces.OWN_STEPS, 1), least_hits)
        for trace in others:
            yield trace_row(trace, trace.script(1, effort.repeats), 0.99)

    head = ["Trace", "Live peak, MiB", "No pool: held", "Default: hits", "held"]
    table("Traces", [*head, "Arena: hits", "held"], rows())


def call_row(effort, label, kind, most_ns):
    command = ["calls", kind, effort.operations, effort.rounds]
    ns = measure.best_ns({"bare": (command, BARE), "shim": (command, DEFAULT)}, effort.turns)
    bare, shim = (measure.instructions([*command[:-1], 1], **way) for way in (BARE, DEFAULT))
    added = ns["shim"] - ns["bare"]
    text = f"{added:.1f} ns, {(shim - bare) / effort.operations:.0f} instructions"
    return [label, judged(text, added < most_ns), f"under {most_ns} ns"]


def miss_row(effort):
    def added(pairs):
        command = ["calls", "miss", pairs, 1]
        bare, shim = (measure.calls(command, **way) for way in (BARE, MISSING))
        return [with_it - without for with_it, without in zip(shim, bare)]

    # The difference between two runs leaves out what starting costs.
    pairs = effort.operations
    system, driver = ((more - less) / pairs for more, less in zip(added(2 * pairs), added(pairs)))
    command = ["calls", "miss", pairs, effort.rounds]
    ns = measure.best_ns({"bare": (command, BARE), "shim": (command, MISSING)}, effort.turns)
    text = f"{system:.2f} system calls, {driver:.2f} driver calls, {ns['shim'] - ns['bare']:.0f} ns"
    met = max(round(system, 2), round(driver, 2)) <= 2
    return ["A pair that misses the pool, on a card with room", judged(text, met), "2 of each"]


def start_row(effort):
    got = measure.figures(
        ["start", effort.starts, LIBRARY, measure.PROGRAMS / "libempty.so"], **BARE
    )
    added = got["ns"] / got["baseline_ns"] - 1
    text = f"{added:.1%} of {got['baseline_ns'] / 1000:.0f} µs"
    return ["Starting `/bin/true`, beyond an empty preload", judged(text, added <= 0.05), "5%"]


def host_memory_row(effort):
    command = ["pairs-malloc", effort.live_blocks[-1], effort.operations, 1]
    bare, default, arena = (
        measure.figures(command, **way)["host_bytes"] for way in (BARE, DEFAULT, ARENA)
    )
    # The simulator has a record of its own for each whole block, and none for a sub-block.
    default -= bare
    text = f"{default:.0f} bytes; {arena:.0f} in an arena"
    return ["Host memory for a live block", judged(text, max(default, arena) < 128), "under 128"]


def two_cards_row(effort):
    command = ["pairs-malloc", 1000, effort.operations, effort.rounds]
    ways = {cards: ([*command, cards], {"cards": cards}) for cards in (1, 2)}
    ns = measure.best_ns(ways, effort.turns)
    text = f"{ns[2] / ns[1]:.2f} times as long as alone"
    return ["A pair, while another thread works on another card", text, "no shared lock"]


def crowded_row(effort):
    calls = 100

    def added(held):
        command = ["crowded", held, calls]
        bare, shim = (measure.instructions(command, cards=2, **way) for way in (BARE, DEFAULT))
        return shim - bare

    held = effort.operations // 2
    growth = added(held) / added(1)
    label = f"Every kind of allocation and free, while another card holds {held:,} of each"
    return [label, judged(f"{growth:.2f} times the instructions", growth < 1.5), "under 1.5"]


def overheads(effort, _):
    def rows():
        yield call_row(effort, "A kernel launch", "launch", 10)
        yield call_row(effort, "An unrelated `dlsym`", "dlsym", 20)
        yield miss_row(effort)
        yield start_row(effort)
        yield host_memory_row(effort)
        yield two_cards_row(effort)
        yield crowded_row(effort)

    table("What the library adds", ["To", "Measured", "Target"], rows())


def stacks(effort, _):
    def row(label, *command):
        command = [*command, effort.operations // 40, effort.rounds]
        settings = {**MISSING["settings"], "REPORT": "r.json"}
        ways = {on: (command, {"settings": {**settings, "STACKS": on}}) for on in (False, True)}
        ns = measure.best_ns(ways, min(effort.turns, 3))
        return [label, *(f"{time / 1000:.1f}" for time in ns.values())]

    python = [sys.executable, "-S", Path(__file__).with_name("python_misses.py")]
    rows = [row("C", "calls", "miss")]
    rows += [row(f"Python, {depth} frames deep", *python, depth) for depth in (10, 60)]
    table("Microseconds per pair that reaches the driver", ["From", "Stacks off", "On"], rows)


def idle(effort, _):
    def row(count):
        # With no state each has a simulated card to itself, as 400 contexts would not fit on one.
        # The cards have one UUID, so to the library they are the same.
        def cores(kind, way):
            command = ["idle", kind, count, effort.idle_seconds]
            return measure.figures(command, env={"CUSIM_STATE": None}, **way)["us_a_second"] / 1e6

        shim, bare = cores("sleep", DEFAULT), cores("wake", BARE)
        each = (f"{1e6 * total / count:.0f} µs" for total in (shim, bare))
        return [str(count), judged(f"{shim:.2%}", shim < 0.02), *each]

    head = ["Processes", "Of a core, together", "Each, in a second", "A thread that only wakes"]
    table("Idle processes", head, map(row, effort.idle_processes))


def check_card_programs():
    """They are for a real card, where `make gpu-check` runs them; here they only have to work."""
    for allocator in ("malloc", "async", "cub"):
        measure.figures([f"card-{allocator}"], **BARE)


def hardware():
    processor = platform.machine()
    with contextlib.suppress(OSError, AttributeError):
        processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()).group(1)
    libc = " ".join(platform.libc_ver())
    return f"{processor}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, {libc}"


def main():
    parts = {
        part.__name__: part for part in (pairs, instructions, replays, overheads, idle, stacks)
    }
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--only", choices=parts, action="append", help="one table; may be repeated")
    parser.add_argument("--quick", action="store_true", help="too short for meaningful figures")
    parser.add_argument("--traces", type=Path, help="a directory of further traces")
    arguments = parser.parse_args()
    for tool in "valgrind", "strace":
        if not shutil.which(tool):
            parser.error(f"counting needs {tool}: apt or dnf install {tool}")
    others = traces.find(arguments.traces) if arguments.traces else []

    check_card_programs()
    print(f"On the simulator: {hardware()}.")
    for name in arguments.only or parts:
        parts[name](QUICK if arguments.quick else FULL, others)


if __name__ == "__main__":
    main()
