"""CUHEADROOM_IDLE: a process that launches nothing gives back its cache and its reserve."""

import sys

import pytest
from job_runs import steps

from harness import BUILD, GIB, MIB, ROOT, state, wait_until

IDLE = {"IDLE": "1s"}
CONTEXT = 300 * MIB

NOTEBOOK = """
import cupy, torch
kept = [torch.empty(1 << 30), cupy.empty(1 << 30)]
torch.empty(3 << 30), cupy.empty(2 << 30)
print("ready"); input()
kept.pop(); input()
kept.append(torch.empty(2 << 20))
print("resumed", torch.cuda.memory_allocated()); input()
"""


def notebook(host, settings):
    env = {"PYTHONPATH": BUILD / "torch"}
    job = host.start([sys.executable, "-u", "-c", NOTEBOOK], settings=settings, env=env)
    job.expect("ready")
    return job


def test_an_idle_notebook_keeps_only_its_tensors_and_has_its_reserve_again_on_resuming(machine):
    host = machine(cards=[32768])
    control, job = notebook(host, {}), notebook(host, IDLE)
    wait_until(lambda: host.held_by(job) == CONTEXT + 2 * GIB, "the caches and the reserve to go")
    assert host.held_by(control) == CONTEXT + 8 * GIB
    wait_until(lambda: [n["pid"] for n in state.notices(host) if n["idle_ms"]] == [job.pid])

    job.send()
    wait_until(lambda: host.held_by(job) == CONTEXT + GIB, "what was deleted since to go too")
    job.send()
    assert job.expect("resumed").split()[1] == str(GIB + 2 * MIB)
    wait_until(lambda: host.held_by(job) == CONTEXT + 2 * GIB + 2 * MIB, "the reserve to be back")
    job.send()
    assert not job.wait().messages


@pytest.mark.parametrize(
    ("before", "work"),
    [("kernel=1M", "launch"), ("capture", "instantiate")],
    ids=["kernel", "graph"],
)
def test_a_launch_alone_is_work(machine, before, work):
    host = machine()
    command = steps(f"malloc=1G {before} {work} wait {work} wait")
    job = host.start(command, settings={"IDLE": "3s"})
    job.expect("waiting")
    wait_until(lambda: state.notices(host), "the job to be idle")
    assert state.total(host, "reserve") == 0
    job.send()
    wait_until(lambda: state.total(host, "reserve") == GIB, "the reserve to be held again")
    wait_until(lambda: not state.notices(host), "the job to cease to be idle")


def test_a_job_that_keeps_launching_is_never_idle(machine):
    command = steps("malloc=1G kernel=1M" + " launch sleep=100" * 60)
    result = machine().run(command, settings={**IDLE, "LOG": "info"})
    assert result.ok, result
    assert "idle" not in result.stderr


# As a rank that waits in a collective for a slower one, and then goes on.
STALLED = """
from asking_job import *
watch()
fill_cache()
kernel, tensor = PendingKernel(), torch.empty(MIB)
kernel.launch(tensor)
driver.cusim_stats.restype = Stats
wait_until(lambda: driver.cusim_stats().waits and asking_threads())
kernel.launch(tensor)
kernel.let_go()
assert_left_alone()
"""


def start_asking_job(host, code):
    env = {"PYTHONPATH": f"{BUILD / 'torch'}:{ROOT / 'tests/e2e'}"}
    return host.start([sys.executable, "-uB", "-c", code], settings={"IDLE": "3s"}, env=env)


def test_a_job_that_resumes_while_its_card_is_waited_for_keeps_its_cache(machine):
    result = start_asking_job(machine(), STALLED).wait()
    assert result.ok, result


RESUMES_TOO_LATE = """
from asking_job import *
emptying, resumed = threading.Event(), threading.Event()
watch(lambda: (emptying.set(), resumed.wait()))
fill_cache()
assert emptying.wait(PATIENCE)
tensor = torch.empty(2 * MIB)
resumed.set()
print("resumed"); input()
"""


def test_a_job_that_resumes_while_its_cache_is_emptied_has_its_tensor_and_its_reserve(machine):
    host = machine()
    job = start_asking_job(host, RESUMES_TOO_LATE)
    job.expect("resumed")
    wait_until(lambda: host.held_by(job) == CONTEXT + GIB + 2 * MIB, "the reserve to be back")
    result = job.wait(stdin="\n")
    assert result.ok and not result.messages, result
