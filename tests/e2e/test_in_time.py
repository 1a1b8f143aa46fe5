"""A failure is explained while the job lives, unless the job recovers from it.

tests/unit/test_recovery.c holds the times; here nothing depends on how fast the machine is.
"""

import signal
import sys

import pytest
from job_runs import AS_PYTORCH, steps

from harness import BUILD, wait_until
from harness.telling import advised, cudnn_job, explanation, read_report

REPORT = {"REPORT": "r.json"}
# Longer than any failure waits.
A_WHILE = "sleep=5000"

SEARCH = """
import time, torch
torch.cudnn_handle()
for gib in 64, 32, 16, 8:
    try:
        batch = torch.empty(gib << 30)
        break
    except torch.cuda.OutOfMemoryError:
        pass
time.sleep(5)
"""
WAIT = "print('waiting', flush=True); sys.stdin.read()"
CONVOLVE = "create(); allocate(1); convolve()"


def run_together(machine, jobs):
    """Each has a card of its own, so that they can all sleep at once."""
    return {
        name: (card := machine(**variables), card.start(job, settings=REPORT | settings, env=env))
        for name, (job, variables, settings) in jobs.items()
        for env in [{"PYTHONPATH": BUILD / "torch"}]
    }


def printed(card):
    path = card.directory / "r.json"
    failures = read_report(path)["failures"] if path.exists() else []
    return [failure for failure in failures if not failure["provisional"]]


def test_a_job_that_never_exits_is_told(machine):
    broken = {"broken": "cudnnConvolutionForward"}
    jobs = {
        "too_big": (steps("malloc=10G ask=8G wait"), {}, {}),
        "too_big with no reserve": (steps("ask=20G wait"), {}, {"RESERVE": 0}),
        "too_big twice": (steps(f"{AS_PYTORCH} malloc=10G ask=8G ask=8G wait"), {}, {}),
        "too_big for any card": (steps(f"{AS_PYTORCH} ask=99G ask=99G wait"), {}, {}),
        "reserve": (steps("malloc=10G ask=5G wait"), {}, {}),
        "reserve, and it goes on": (
            steps("kernel=2M malloc=10G ask=5G malloc=1G launch wait"),
            {},
            {},
        ),
        "reserve, then another": (steps("malloc=10G ask=5G ask=9G malloc=1G wait"), {}, {}),
        "limit": (steps("ask=5G malloc=1G wait"), {}, {"LIMIT": "4G"}),
        "unexplained": (cudnn_job(f"{CONVOLVE}; {WAIT}"), broken, {}),
    }
    for name, (card, job) in run_together(machine, jobs).items():
        (failure,) = wait_until(lambda card=card: printed(card), name)
        job.signal(signal.SIGKILL)
        assert explanation(job.wait()) == f"cuheadroom: {failure['message']}"
        assert failure["reason"] == name.replace(",", "").split()[0]


def test_a_job_that_recovers_hears_nothing(machine):
    once = {"broken": "cudnnConvolutionForward:1"}
    sleep = "import time; time.sleep(5)"
    jobs = {
        "a cache's retry": (steps(f"{AS_PYTORCH} malloc=14G insist=1G {A_WHILE}"), {}, {}),
        "a slow retry": (steps(f"{AS_PYTORCH} malloc=14G ask=1G {A_WHILE} malloc=1G"), {}, {}),
        "a back-off": (steps(f"back-off=20G {A_WHILE}"), {}, {}),
        "taking what there is": (steps(f"fill {A_WHILE}"), {}, {}),
        "a reserve that was needed": (steps(f"malloc=free ask=990M cudnn {A_WHILE}"), {}, {}),
        "a search for a batch size": ([sys.executable, "-c", SEARCH], {}, {}),
        "a smaller batch from the cache": (
            steps(f"kernel=2M malloc=10G ask=8G launch {A_WHILE}"),
            {},
            {},
        ),
        "another algorithm": (cudnn_job(f"{CONVOLVE}; convolve(); {sleep}"), once, {}),
    }
    for name, (card, job) in run_together(machine, jobs).items():
        result = job.wait()
        assert result.ok and not result.messages, f"{name}:\n{result}"
        assert not printed(card)


@pytest.mark.parametrize(
    "text", ["malloc=1G exit=3", "malloc=14G insist=1G exit=3", "back-off=20G exit=3", "ask=20G"]
)
def test_a_job_that_ends_for_its_own_reasons_hears_nothing(machine, text):
    result = machine().run(steps(text))
    assert (result.returncode, result.stderr) == (3 if "exit" in text else 0, "")


@pytest.mark.parametrize(("status", "cause"), [(0, "unmet_request"), (3, "refusal")])
def test_a_refusal_by_the_reserve_is_told_however_the_job_exits(machine, status, cause):
    card = machine()
    job = steps(f"malloc=10G ask=5G exit={status}")
    message = explanation(card.run(job, settings=REPORT))
    (failure,) = printed(card)
    assert (failure["cause"], failure["call"], failure["status"]) == (cause, None, status)
    again = card.run(job, env=advised(message))
    assert again.stdout == "granted\n" and not again.messages, again


def test_a_job_that_launches_a_kernel_as_it_dies_of_a_refusal_is_told(machine):
    job = steps("kernel=2M launch ask=20G launch exit=1")
    assert "too big" in explanation(machine().run(job))


def test_a_refusal_that_the_job_makes_good_is_not_told(machine):
    result = machine().run(steps("malloc=4G malloc=6G ask=5G free malloc=5G"))
    assert result.stdout == "refused\n" and not result.messages, result
