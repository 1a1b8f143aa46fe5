"""The split of the job's memory into what a framework uses and what it merely caches."""

import sys

import pytest

from harness import BUILD, MIB, wait_until
from harness.telling import explanation, read_report

REPORT = {"REPORT": "r.json"}
# Every asking compiles reclaim.py, which an audit hook sees.
PREAMBLE = """
import sys, time, torch, cupy
MIB = 1 << 20
askings = []
sys.addaudithook(lambda event, given: event == "compile" and askings.append(given))
def pause():
    print("waiting", flush=True)
    sys.stdin.readline()
"""


def start(host, code, **settings):
    command = [sys.executable, "-c", PREAMBLE + code]
    return host.start(command, env={"PYTHONPATH": BUILD / "torch"}, settings=settings)


def cards(host):
    path = host.directory / "r.json"
    return read_report(path)["cards"] if path.exists() else []


def readings(card):
    return {
        cache["framework"]: [cache[name] // MIB for name in ("in_use", "cached", "most_in_use")]
        for cache in card.get("caches", [])
    }


def test_each_framework_tells_what_it_uses_and_caches_on_each_card(machine):
    code = """
weights = torch.empty(100 * MIB)
torch.empty(600 * MIB)
array = cupy.empty(40 * MIB)
cupy.empty(20 * MIB)
torch.cuda.set_device(1)
other = torch.empty(8 * MIB)
pause()
"""
    host = machine(cards=[4096, 4096])
    job = start(host, code, **REPORT)
    job.expect("waiting")
    expected = [{"PyTorch": [100, 600, 700], "CuPy": [40, 20, 40]}, {"PyTorch": [8, 0, 8]}]
    wait_until(lambda: list(map(readings, cards(host))) == expected, "both cards' figures")
    assert job.wait().ok
    timeline = cards(host)[0]["timeline"]
    assert "cached" not in timeline[0]
    assert (timeline[-1]["live"], timeline[-1]["cached"]) == (760 * MIB, 620 * MIB)


def test_a_cache_that_was_emptied_after_the_last_asking_is_not_shown(machine):
    code = """
weights = torch.empty(100 * MIB)
torch.empty(600 * MIB)
pause()
torch.cuda.empty_cache()
more = torch.empty(800 * MIB)
"""
    host = machine()
    job = start(host, code, **REPORT)
    job.expect("waiting")
    wait_until(lambda: any(readings(c).get("PyTorch") == [100, 600, 700] for c in cards(host)))
    assert job.wait().ok
    last = cards(host)[0]["timeline"][-1]
    assert (last["live"], last["cached"]) == (900 * MIB, 0)


def test_a_failed_handle_is_told_the_split_without_a_report(machine):
    code = """
weights = torch.empty(3000 * MIB)
array = cupy.empty(700 * MIB)
torch.cudnn_handle()
"""
    message = explanation(start(machine(cards=4096, cudnn=400), code, LEND="all").wait())
    assert "PyTorch had 2.93 GiB in use and 0 MiB merely cached" in message
    assert "CuPy had 700 MiB in use and 0 MiB merely cached" in message


def test_a_notebook_that_was_refused_is_told_the_split(machine):
    code = """
weights = torch.empty(100 * MIB)
try:
    torch.empty(20000 * MIB)
except Exception:
    pause()
"""
    job = start(machine(), code)
    wait_until(lambda: "too big" in job.stderr, "the message")
    assert "PyTorch had 100 MiB in use and 0 MiB merely cached" in explanation(job.wait())


def test_python_is_entered_only_for_a_report_and_not_with_reclaim_off(machine):
    code = "kept = torch.empty(MIB); pause(); print('askings', len(askings))"
    quiet = [start(machine(), code), start(machine(), code, RECLAIM="off", **REPORT)]
    for job in quiet:
        job.expect("waiting")
    # This one starts last, so the others have had as long when it is asked.
    host = machine()
    asked = start(host, code, **REPORT)
    wait_until(lambda: any(map(readings, cards(host))), "an asking")
    assert "askings 0" not in asked.wait().stdout
    assert [job.wait().stdout for job in quiet] == ["waiting\naskings 0\n"] * 2


@pytest.mark.parametrize(
    "code",
    [
        "import ctypes; print('waiting', flush=True); ctypes.PyDLL(None).getchar()",
        "torch.cuda.memory_stats_as_nested_dict = lambda: 1 / 0; pause()",
    ],
    ids=["keeps-the-gil", "raises"],
)
def test_a_python_that_does_not_answer_still_gets_its_report(machine, code):
    host = machine()
    job = start(host, "a, b = torch.empty(2 * MIB), torch.empty(4 * MIB)\n" + code, **REPORT)
    job.expect("waiting")
    wait_until(lambda: any(c["usage"]["live"] == 6 * MIB for c in cards(host)), "a later report")
    result = job.wait()
    assert result.ok and not result.stderr, result
