"""A process that lacks memory gets other processes' reserves and idle blocks."""

import signal
import time

import pytest
from job_runs import paused, steps

from harness import GIB, JOBS, MIB, state, wait_until

CARD = 16384
CONTEXT = 300
TAKES_ALL = {"LEND": "all"}
A_MINUTE_SLOW = {"preload": [JOBS / "libslow_clock.so"]}


@pytest.fixture
def host(machine):
    return machine(cards=[CARD], context=CONTEXT)


def reserve_of(host, job):
    return next(row["reserve"] for row in state.listed(host) if row["pid"] == job.pid)


def holder(host, text="", **options):
    job = paused(host, f"malloc=64M {text}", **options)
    assert reserve_of(host, job) == GIB
    return job


def a_minute_passes(host):
    (host.directory / "later").touch()


def answers(host, text, settings=None):
    result = host.run(steps(text), settings=settings)
    assert result.ok, result
    return result.stdout.split()


def all_but(host, mib):
    """What a new process could take if no reserve were held, less `mib`."""
    return f"{(host.free() + state.total(host, 'reserve')) // MIB - CONTEXT - mib}M"


def test_an_asker_that_keeps_a_reserve_leaves_the_card_exactly_one(host):
    holder(host)
    holder(host)
    too_much, enough = all_but(host, 1022), all_but(host, 1024)
    assert answers(host, f"ask={too_much} ask={enough}") == ["refused", "granted"]


def test_the_holder_that_let_go_is_cured_by_the_askers_reserve(host):
    first = holder(host, "wait cudnn convolve")
    second = paused(host, "malloc=64M fill")
    assert reserve_of(host, first) == 0 < reserve_of(host, second)
    host.neighbour(leave=0)
    assert first.wait().ok
    assert second.wait().ok


@pytest.mark.parametrize(
    "text", ["cudnn", "kernel=200M launch", "module=200M", "stack=200M", "context", "fft=200M"]
)
def test_any_call_that_lacks_memory_gets_anothers_reserve(host, text):
    holder(host)
    job = paused(host, f"driver show wait {text} exit=0", settings={"RESERVE": 0})
    host.neighbour(leave=0)
    result = job.wait()
    assert result.ok and not result.messages, result


def test_a_new_process_gets_its_context_from_anothers_reserve(host):
    holder(host)
    host.neighbour(leave=0)
    host.assert_cured(steps("malloc=2M"), "cudaErrorMemoryAllocation")


def test_an_asker_that_keeps_none_takes_a_settled_reserve(host):
    settled = holder(host, "cudnn")
    assert answers(host, f"ask={all_but(host, 0)}", TAKES_ALL) == ["granted"]
    wait_until(lambda: reserve_of(host, settled) == GIB, "the reserve to come back")


def test_it_takes_nothing_from_a_process_that_is_starting(host):
    starting = holder(host, "wait cudnn convolve")
    paused(host, "fill", settings=TAKES_ALL)
    assert host.free() < 2 * MIB and reserve_of(host, starting) == GIB
    assert starting.wait().ok


def test_of_several_that_are_starting_the_card_pays_for_one(host):
    jobs = [holder(host), holder(host)]
    paused(host, f"malloc={all_but(host, 1024)}", settings=TAKES_ALL)
    assert sorted(reserve_of(host, job) for job in jobs) == [0, GIB]


@pytest.mark.plain_build
def test_a_process_is_starting_for_one_minute_only(host):
    holder(host, **A_MINUTE_SLOW)
    everything = f"ask={all_but(host, 0)}"
    assert answers(host, everything, TAKES_ALL) == ["refused"]
    a_minute_passes(host)
    wait_until(lambda: answers(host, everything, TAKES_ALL) == ["granted"], "it to settle", 30)


def test_a_process_that_let_go_does_not_take_what_the_asker_left_free(host):
    first = holder(host, "wait sleep=2200 show wait")
    paused(host, "malloc=64M fill")
    first.send()
    first.expect("waiting")
    assert reserve_of(host, first) == 0 and host.free() >= GIB // 2


def test_idle_blocks_are_given_up_too(host):
    asker = paused(host, "show wait malloc=14G exit=0", settings={"RESERVE": 0})
    # Left alone, an idle block goes back by itself. This one is always in use again in time.
    busy = host.start(steps("idle=4G " + "sleep=100 churn=4G " * 600), settings={"RESERVE": 0})
    assert busy.read_line() == "kept"
    assert asker.wait().ok


def test_a_stopped_neighbour_is_waited_for_once(host):
    stopped = holder(host, "cudnn")
    stopped.signal(signal.SIGSTOP)
    size = all_but(host, 0)
    began = time.monotonic()
    assert answers(host, f"ask={size} " * 40, TAKES_ALL) == ["refused"] * 40
    assert 0.9 < time.monotonic() - began < 30


def test_a_job_over_its_own_limit_leaves_the_neighbours_alone(host):
    neighbour = holder(host, "cudnn", settings={"LOG": "info"})
    assert answers(host, "ask=3G", {"LIMIT": "2G"}) == ["refused"]
    assert "for another process" not in neighbour.wait().stderr


@pytest.mark.plain_build
@pytest.mark.parametrize(
    ("text", "settings", "held"),
    [
        ("cudnn", {}, GIB // 4),
        ("", {}, GIB),
        ("cudnn", {"RESERVE": "1G"}, GIB),
        ("cudnn", {"LEND": "retry"}, GIB),
    ],
    ids=["default", "no-handle", "fixed", "lend-retry"],
)
def test_what_is_held_after_a_quiet_minute(host, text, settings, held):
    job = holder(host, f"{text} wait show", settings=settings, **A_MINUTE_SLOW)
    a_minute_passes(host)
    wait_until(lambda: reserve_of(host, job) == held, "the background thread")
    job.send()
    job.expect("waiting")
    assert reserve_of(host, job) == held


@pytest.mark.plain_build
def test_a_library_that_takes_memory_brings_the_whole_reserve_back(host):
    job = holder(host, "cudnn wait cublas", **A_MINUTE_SLOW)
    a_minute_passes(host)
    wait_until(lambda: reserve_of(host, job) == GIB // 4, "a quarter")
    job.send()
    job.expect("waiting")
    assert reserve_of(host, job) == GIB
