"""Python's frames, read without the GIL. `make test-python-frames` runs this on every version."""

import json
import os
import sys
from pathlib import Path

import pytest

from harness import JOBS
from harness.telling import STACKS, read_report, stack_of

JOB = Path(__file__).with_name("stacks_job.py")
PYTHONS = os.environ.get("TEST_PYTHONS", "").split() or [sys.executable]
DEEPEST = 128

pytestmark = pytest.mark.parametrize(
    "python", PYTHONS, ids=lambda path: "".join(Path(path).parts[-3:-2])
)

PREAMBLE = """
import ctypes, sys, threading, time
runtime = ctypes.CDLL("libcudart.so")
def take(pointer):
    assert runtime.cudaMalloc(ctypes.byref(pointer), ctypes.c_size_t(2 << 20)) == 0
"""


def test_each_stack_is_the_one_that_python_itself_gives(machine, python):
    host = machine()
    result = host.run([python, JOB], settings=STACKS)
    assert result.ok and not result.messages, result
    (card,) = read_report(host.directory / "r.json")["cards"]
    recorded = {
        holder["bytes"]: [
            [frame["file"], frame["line"], frame["function"]]
            for frame in stack_of(card, holder)
            if "line" in frame
        ]
        for holder in card["holders"]
    }
    expected = json.loads(result.stdout.replace(r"\udce9", r"\ufffd"))
    assert len(expected) == 20
    assert recorded == {int(size): stack[-DEEPEST:] for size, stack in expected.items()}


def test_a_stack_is_taken_while_another_thread_keeps_the_gil(machine, python):
    code = """
released, kept = ctypes.CDLL(sys.argv[1]), ctypes.PyDLL(sys.argv[1])
def ask():
    assert released.allocate_when_told() == 0
threading.Thread(target=ask).start()
released.wait_until_ready()
kept.tell_and_wait()
"""
    host = machine()
    result = host.run([python, "-c", PREAMBLE + code, JOBS / "libgated.so"], settings=STACKS)
    assert result.ok and not result.stderr, result
    (card,) = read_report(host.directory / "r.json")["cards"]
    (holder,) = card["holders"]
    functions = [frame["function"] for frame in stack_of(card, holder)]
    assert functions.index("ask") < functions.index("allocate_when_told")


def test_daemon_threads_may_ask_while_finalisation_frees_their_frames(machine, python):
    code = """
def churn(depth):
    if depth:
        return churn(depth - 1)
    while True:
        take(pointer := ctypes.c_void_p())
        runtime.cudaFree(pointer)
take(ctypes.c_void_p())
for _ in range(4):
    threading.Thread(target=churn, args=[120], daemon=True).start()
time.sleep(0.05)
"""
    for _ in range(3):
        result = machine().run([python, "-c", PREAMBLE + code], settings=STACKS)
        assert result.ok and not result.stderr, result
