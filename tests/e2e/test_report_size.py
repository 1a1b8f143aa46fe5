"""A report of any shape is shown in proportion to its size, or refused at once.

Time is not measured, as the machine may be busy. What is allocated stands for it.
"""

import json
import sys
import tracemalloc
from pathlib import Path

import pytest

from harness import COMMAND, MIB, ROOT

sys.path.insert(0, str(ROOT / "scripts"))

from cuheadroom_cli import Error
from cuheadroom_cli.report import page, reader, text

VERSION_1 = Path(__file__).with_name("report-v1.json")


def failure(message):
    return {"ms": 1, "card": 0, "count": 1, "provisional": False, "message": message}


def one_long_among(n):
    return {"x" * 10 * n: 1, **{str(i): 1 for i in range(n)}}


def bare(card):
    return {**card, "events": [], "timeline": [], "total": 1 << 63, "free": (1 << 63) - used(card)}


def used(card):
    return card["total"] - card["free"]


def frame(name):
    return {"function": f"{name}", "file": f"{name}.py", "line": 1}


def stacks(frames, indices):
    holders = [{"bytes": 1, "peak_bytes": 1, "stack": stack} for stack in indices]
    return {"frames": list(frames), "holders": holders}


# Each gives what to change in the report and in its card, for a size n.
SHAPES = {
    "deep indent": lambda n, card: ({"failures": [failure(" " * 5 * n + "a " * 5 * n)]}, {}),
    "many lines": lambda n, card: ({"failures": [failure("\x7f\n" * 2 * n)]}, {}),
    "many failures": lambda n, card: ({"failures": [failure("")] * n}, {}),
    "long library": lambda n, card: ({}, {"libraries": one_long_among(n)}),
    "long counter": lambda n, card: ({}, {"counters": one_long_among(n)}),
    "long name": lambda n, card: ({}, {"name": "<\x7f" * 10 * n, "events": card["events"][:1] * n}),
    "many samples": lambda n, card: ({}, {"timeline": card["timeline"][:1] * n}),
    "shared frame": lambda n, card: ({}, stacks([frame("x" * 10 * n)], [[0] * 9] * n)),
    "deep stack": lambda n, card: ({}, stacks([frame("f")], [[0] * 5 * n])),
    "many stacks": lambda n, card: ({}, stacks(map(frame, range(n)), [[i, 0] for i in range(n)])),
    "many cards": lambda n, card: ({"cards": [bare(card)] * (n // 25), "elapsed_ms": 1 << 63}, {}),
}


def bytes_needed(shape, n, render):
    document = json.loads(VERSION_1.read_text())
    (card,) = document["cards"]
    in_report, in_card = SHAPES[shape](n, card)
    card.update(in_card)
    data = json.dumps({**document, **in_report}).encode()
    tracemalloc.start()
    try:
        render(reader.parse(data, "r.json"))
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("render", [text.render, page.render], ids=["text", "page"])
@pytest.mark.parametrize("shape", SHAPES)
def test_four_times_the_report_takes_about_four_times_the_memory(shape, render):
    assert bytes_needed(shape, 1000, render) < 5 * bytes_needed(shape, 250, render)


def test_a_long_name_is_shown_whole_and_pads_no_other_row():
    document = json.loads(VERSION_1.read_text())
    document["cards"][0]["libraries"] = one_long_among(50)
    lines = text.render(reader.parse(json.dumps(document).encode(), "r.json")).splitlines()
    (long,) = (line for line in lines if len(line) > 100)
    assert "x" * 500 in long


def test_a_number_too_long_to_read_quickly_is_refused():
    data = VERSION_1.read_bytes().replace(b"{", b'{"later": ' + b"9" * 1000 + b",", 1)
    with pytest.raises(Error, match="is not a cuheadroom report"):
        reader.parse(data, "r.json")


def test_a_file_past_the_limit_is_refused_however_long_it_is(machine):
    host = machine()
    (host.directory / "at.json").write_bytes(VERSION_1.read_bytes().ljust(16 * MIB))
    (host.directory / "past.json").write_bytes(VERSION_1.read_bytes().ljust(16 * MIB + 1))
    assert host.run([*COMMAND, "report", "at.json"], shim=False).ok
    for name in "past.json", "/dev/zero":
        result = host.run([*COMMAND, "report", name], shim=False)
        assert result.returncode == 1 and "over 16 MiB" in result.stderr, result
