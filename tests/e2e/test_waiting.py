"""CUHEADROOM_WAIT: a call that lacks memory because of other processes waits for them.

A wait that should not happen is an hour long, so it fails its test by the harness's deadline.
"""

import json
import signal
import sys

import pytest
from job_runs import AS_PYTORCH, AS_XLA, paused, steps

from harness import BUILD, GIB, MIB, state, wait_until
from harness.users import Users, needs_root

WAIT = {"WAIT": "1h"}
NO_RESERVE = {**WAIT, "RESERVE": 0}
WAITS = "is waiting up to"


def python(host, text, settings=WAIT, env=None):
    return host.start(
        [sys.executable, "-u", "-c", f"import torch\n{text}"],
        settings=settings,
        env={"PYTHONPATH": BUILD / "torch", **(env or {})},
    )


def crowded(host, before, after, settings=WAIT, leave=0):
    """A job that has taken the steps `before`, and takes those `after` on a full card."""
    job = host.start(steps(f"{before} wait {after}"), settings=settings)
    job.expect("waiting")
    neighbour = host.neighbour(leave=leave)
    job.send()
    return job, neighbour


@pytest.mark.parametrize(
    ("before", "after", "call"),
    [
        ("", "malloc=1M", "cuDevicePrimaryCtxRetain"),
        ("malloc=1M", "context", "cuCtxCreate"),
        ("malloc=1M", "malloc=2G", "cuMemAlloc"),
        ("malloc=1M", "cudnn", "cudnnCreate"),
        ("malloc=1M", "cublas", "cublasCreate"),
        ("cudnn", "convolve", "cuMemAlloc"),
        ("malloc=1M", "module=200M", "cuModule"),
        ("kernel=200M", "launch", "cuLaunchKernel"),
        ("malloc=1M", "fft=500M", "cuMemAlloc"),
    ],
)
def test_each_kind_of_call_waits_for_a_neighbour_and_goes_on(machine, before, after, call):
    host = machine(cards=[8192])
    job, neighbour = crowded(host, before, after, {"RESERVE": 0})
    assert not job.wait().ok, "it should die without the setting"
    neighbour.kill()

    job, neighbour = crowded(host, before, after, NO_RESERVE)
    job.expect_message(WAITS)
    neighbour.kill()
    result = job.wait()
    assert result.ok, result
    begins, ends = result.messages
    assert begins.startswith(f"cuheadroom: {call}")
    assert f"pid {neighbour.pid} cusim-card" in result.stderr
    assert "goes on, having found room on GPU 0 after" in ends


@pytest.mark.parametrize("costs", [{"hidden": True}, {"nvml": False}], ids=str)
def test_a_handle_waits_though_its_memory_or_the_neighbour_is_unseen(machine, costs):
    host = machine(cards=[8192], **costs)
    job, neighbour = crowded(host, "malloc=1M", "cudnn", NO_RESERVE)
    job.expect_message(WAITS)
    neighbour.kill()
    assert job.wait().ok


def test_a_handle_that_makes_the_first_context_waits_too(machine):
    host = machine(cards=[8192])
    neighbour = host.neighbour(leave=0)
    job = python(host, "torch.cudnn_handle()")
    job.expect_message(f"cudnnCreate {WAITS}")
    neighbour.kill()
    assert job.wait().ok


def test_it_waits_on_until_enough_has_been_freed_and_the_report_shows_it(machine):
    host = machine(cards=[8192])
    first = host.neighbour(take=2048)
    job, second = crowded(host, "malloc=1M", "malloc=4G", {**WAIT, "REPORT": "r.json"})
    job.expect_message("cuMemAlloc_v2 is waiting up to 1h for 4 GiB on GPU 0")

    def figures():
        return json.loads((host.directory / "r.json").read_text())["cards"][0]

    first.kill()
    wait_until(lambda: figures()["counters"]["waited_ms"] > 1000, "the wait to show")
    second.kill()
    assert len(job.wait().messages) == 2
    assert figures()["counters"]["waits"] == 1
    assert [e["bytes"] for e in figures()["events"] if e["kind"] == "wait"] == [4 * GIB]
    assert not list(host.state.glob("*notice*"))


def test_when_the_time_is_up_it_fails_and_the_next_call_does_not_wait_again(machine):
    host = machine(cards=[8192])
    job, _ = crowded(host, "malloc=1M", "ask=2G ask=3G", {"WAIT": "300ms"})
    result = job.wait()
    assert result.stdout.count("refused") == 2
    assert result.stderr.count(WAITS) == result.stderr.count("the time is up") == 1


@pytest.mark.parametrize(
    ("settings", "request_"),
    [({}, "9G"), ({}, "6G"), ({"LIMIT": "4G"}, "2G")],
    ids=["above-the-card", "above-what-it-has-left", "above-the-limit"],
)
def test_what_the_neighbours_going_would_not_help_fails_at_once(machine, settings, request_):
    job, _ = crowded(machine(cards=[8192]), "malloc=2G", f"ask={request_}", {**WAIT, **settings})
    result = job.wait()
    assert "refused" in result.stdout
    assert WAITS not in result.stderr


def test_under_its_limit_a_job_waits(machine):
    job, neighbour = crowded(machine(), "malloc=1G", "malloc=1G", {**WAIT, "LIMIT": "4G"})
    job.expect_message(WAITS)
    neighbour.kill()
    assert job.wait().ok


@pytest.mark.parametrize("nvml", [True, False])
@pytest.mark.parametrize("step", ["malloc=1G", "module=2G", "cudnn"])
def test_a_job_that_is_alone_never_waits(machine, step, nvml):
    result = machine(cards=[8192], nvml=nvml).run(steps(f"fill {step}"), settings=NO_RESERVE)
    assert not result.ok
    assert WAITS not in result.stderr


def test_a_handle_that_fails_for_another_cause_does_not_wait(machine):
    job, _ = crowded(machine(broken="cudnnCreate"), "malloc=1M", "cudnn", leave=2000)
    result = job.wait()
    assert not result.ok
    assert WAITS not in result.stderr


@pytest.mark.parametrize(
    ("before", "probe"),
    [
        (AS_XLA, "back-off=6G"),
        (AS_PYTORCH, "ask=6G"),
        ("cudnn convolve", "find-algorithm"),
    ],
    ids=["back-off", "first-try", "benchmark"],
)
def test_a_probe_is_not_made_to_wait(machine, before, probe):
    host = machine(cards=[8192], workspace=4096)
    job, _ = crowded(host, f"{before} malloc=1M", probe, leave=2000)
    result = job.wait()
    assert result.ok or "cudnnFind" in result.stderr, "only the search fails if it is refused"
    assert WAITS not in result.stderr


@pytest.mark.parametrize("allocator", ["", "expandable_segments:True"])
def test_pytorch_empties_its_cache_and_waits_only_if_that_is_not_enough(machine, allocator):
    host = machine(cards=[8192])
    host.neighbour(take=1024)
    neighbour = host.neighbour(take=3072)
    job = python(
        host,
        "torch.cudnn_handle(); torch.empty(2 << 30); x = torch.empty(3 << 30); print('emptied')\n"
        "y = torch.empty(3 << 30)",
        env={"PYTORCH_CUDA_ALLOC_CONF": allocator},
    )
    job.expect("emptied")
    job.expect_message(WAITS)
    neighbour.kill()
    assert job.wait().ok


ON_A_THREAD = """
import threading
threading.Thread(target=torch.empty, args=[4 << 30]).start()
threading.Event().wait()
"""


@pytest.mark.parametrize("text", ["torch.empty(4 << 30)", ON_A_THREAD], ids=["main", "thread"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_waiting_python_job(machine, text, number):
    host = machine(cards=[8192])
    host.neighbour(take=6000)
    handlers = "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    handlers += "signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))\n"
    job = python(host, handlers + text)
    job.expect_message(WAITS)
    job.signal(number)
    result = job.wait()
    assert result.returncode == (3 if number == signal.SIGTERM else -signal.SIGINT)
    assert "the job was told to stop" in result.stderr


SAVES = """
import signal
stopping = []
signal.signal(signal.SIGTERM, lambda *_: stopping.append(True))
try:
    torch.empty(4 << 30)
except torch.cuda.OutOfMemoryError:
    print("saved", stopping)
"""


def test_a_job_whose_handler_sets_a_flag_can_save_as_the_manual_says(machine):
    host = machine(cards=[8192])
    host.neighbour(take=6000)
    job = python(host, SAVES)
    job.expect_message(WAITS)
    job.signal(signal.SIGTERM)
    assert job.wait().stdout == "saved [True]\n"


def test_a_signal_with_no_handler_ends_it_too(machine):
    job, _ = crowded(machine(), "malloc=1M", "malloc=2G")
    job.expect_message(WAITS)
    job.signal(signal.SIGTERM)
    assert job.wait().returncode == -signal.SIGTERM


def test_any_other_signal_leaves_it_waiting(machine):
    host = machine(cards=[8192])
    neighbour = host.neighbour(take=6000)
    ticks = "import signal; signal.signal(signal.SIGALRM, print); signal.setitimer(0, .01, .01)\n"
    job = python(host, ticks + "torch.empty(4 << 30); signal.setitimer(0, 0)")
    job.expect_message(WAITS)
    neighbour.kill()
    assert job.wait().ok


def test_its_other_threads_run_and_what_they_free_ends_the_wait(machine):
    host = machine(cards=[8192])
    host.neighbour(take=3072)
    job = python(
        host,
        "import cupy, threading; kept = [cupy.empty(3 << 30)]\n"
        "def free(): input(); kept.clear(); cupy.get_default_memory_pool().free_all_blocks()\n"
        "threading.Thread(target=free).start(); torch.empty(3 << 30)",
    )
    job.expect_message(WAITS)
    job.send()
    assert job.wait().ok


def test_a_process_ends_though_one_of_its_threads_is_waiting(machine):
    host = machine(cards=[8192])
    host.neighbour(take=6000)
    text = "import threading; threading.Thread(target=torch.empty, args=[4 << 30], daemon=True)"
    job = python(host, text + ".start(); input()")
    job.expect_message(WAITS)
    job.send()
    assert job.wait().ok


def test_a_neighbour_has_its_reserve_back_while_the_job_waits(machine):
    host = machine(cards=[8192])
    neighbour = paused(host, "malloc=5G cudnn")
    job = host.start(steps("malloc=4G"), settings=WAIT)
    job.expect_message(WAITS)

    def reserve():
        return sum(p["reserve"] for p in state.listed(host) if p["pid"] == neighbour.pid)

    wait_until(lambda: reserve() >= 256 * MIB, "the neighbour's reserve")
    assert neighbour.wait().ok
    assert job.wait().ok


def assert_the_smaller_gives_way(large, small):
    for job in large, small:
        job.expect("waiting")
    for job in large, small:
        job.send()
    lost = small.wait()
    assert not lost.ok
    assert f"it and pid {large.pid} (steps) were each waiting for the other's" in lost.stderr
    assert large.wait().ok


def test_of_two_jobs_that_wait_for_each_other_the_smaller_fails_early(machine):
    host = machine(cards=[16384])
    host.neighbour(take=200)
    assert_the_smaller_gives_way(
        *(host.start(steps(f"malloc={n}G wait malloc=5G"), settings=WAIT) for n in (7, 5))
    )


@needs_root
def test_so_it_does_between_users(public_machine):
    users = Users(public_machine(cards=[16384]))
    assert_the_smaller_gives_way(
        *(users.start(4000 + n, f"malloc={n}G wait malloc=5G", settings=WAIT) for n in (7, 5))
    )


def test_two_jobs_that_wait_for_a_third_both_go_on(machine):
    host = machine(cards=[16384])
    third = host.neighbour(take=8000)
    jobs = [paused_before(host, "malloc=3G", "malloc=3G") for _ in range(2)]
    for job in jobs:
        job.send()
        job.expect_message(WAITS)
    wait_until(
        lambda: [n["holds"] > 0 for n in state.notices(host)] == [True] * 2, "them to confer"
    )
    third.kill()
    assert all(job.wait().ok for job in jobs)


def paused_before(host, before, after):
    job = host.start(steps(f"{before} wait {after}"), settings=WAIT)
    job.expect("waiting")
    return job
