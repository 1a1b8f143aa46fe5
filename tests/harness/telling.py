"""Reads what the shim tells: its messages, and its reports."""

import json
import re
import sys

from .paths import ROOT

COMMAND = [sys.executable, ROOT / "scripts" / "cuheadroom"]


def cudnn_job(code, library="libcudnn.so.9"):
    return [sys.executable, "-S", ROOT / "tests" / "e2e" / "cudnn_job.py", library, code]


def explanation(result):
    """The one message that a job got, with its further lines."""
    assert len(result.messages) == 1, result
    return re.search(r"^cuheadroom: .*(\n  .*)*", result.stderr, re.MULTILINE)[0]


def mib_after(words, text):
    """The size that follows `words` in a message."""
    found = re.search(rf"{words} ([\d.]+) ([MG])iB", text)
    assert found, f"no size after {words!r} in:\n{text}"
    return float(found[1]) * (1024 if found[2] == "G" else 1)


def suggested_reserve(text):
    return re.search(r"CUHEADROOM_RESERVE=(\w+)", text)[1]


def read_report(path):
    """A report whose every card and sample has been seen to add up."""
    report = json.loads(path.read_text())
    for card in report["cards"]:
        assert sum(card["usage"].values()) + card["free"] == card["total"]
        assert sum(card["libraries"].values()) == card["usage"]["libraries"]
        for sample in card["timeline"]:
            assert sum(sample[part] for part in card["usage"]) <= card["total"]
    return report
