"""One limit for the whole job."""

import os
import random
import re
import shutil
import signal
import sys

import pytest
from job_runs import AS_PYTORCH, HIGH, paused, shown, steps

from harness import GIB, MIB, state

CARD = 24 * 1024
CONTEXT = 320  # what the shim takes a context to cost on these cards
LIMIT = {"LIMIT": "8G"}
JOB = {**LIMIT, "JOB": "one"}


@pytest.fixture
def host(machine):
    return machine(cards=[CARD], context=CONTEXT)


def asks(host, size, **options):
    """Whether a new process is granted `size`."""
    result = host.run(steps(f"ask={size}"), **options)
    assert result.ok, result
    return result.stdout == "granted\n"


@pytest.mark.parametrize(("limit", "mib"), [("8G", 8192), ("25%", 6144), ("0.5", 12288)])
def test_the_card_looks_the_size_of_the_limit(host, limit, mib):
    (seen,) = shown(host.run(steps("show"), settings={"LIMIT": limit}))
    assert seen["device_total"] == mib
    assert 0.8 * mib <= seen["free"] <= seen["total"] <= mib


def test_a_limit_above_the_card_does_not_enlarge_it(host):
    assert shown(host.run(steps("show"), settings={"LIMIT": "80G"})) == shown(
        host.run(steps("show"))
    )


@pytest.mark.parametrize("job", ["malloc=0.95total", "malloc=free", "back-off=free-300M"])
def test_a_framework_that_sizes_itself_fits_and_gets_its_handles(host, job):
    result = host.run(steps(f"{job} cublas cudnn convolve"), settings=LIMIT)
    assert result.ok, result
    assert not result.messages
    assert host.card()["peak"] <= 8 * GIB


@pytest.mark.parametrize("way", ["", "=insisting", "=expandable", "=async", "=pitch", "=array"])
def test_every_way_of_allocating_stops_at_the_limit(host, way):
    paused(host, f"fill{way}", settings=LIMIT)
    assert 7 * GIB <= host.card()["peak"] <= 8 * GIB


def test_what_the_card_loses_during_a_handle_is_charged_only_up_to_a_handles_cost(machine):
    """To the shim this is a handle of the usual cost, and a neighbour that grew meanwhile."""
    host = machine(cards=[CARD], context=CONTEXT, cudnn=1000, handle=8)
    before, after = shown(host.run(steps("malloc=2M show cudnn show"), settings=LIMIT))
    assert before["free"] - after["free"] == 320 + 8


BESIDE_A_CAPTURE = """
from ctypes import CDLL, byref, c_size_t, c_void_p
cuda = CDLL("libcuda.so.1")
context, capturing, other, pointer, graph = (c_void_p() for _ in range(5))
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuStreamCreate(byref(capturing), 1)
cuda.cuStreamCreate(byref(other), 1)
print(
    cuda.cuStreamBeginCapture_v2(capturing, 2),
    cuda.cuMemAllocAsync(byref(pointer), c_size_t(12 << 30), other),
    cuda.cuMemAllocAsync(byref(pointer), c_size_t(1 << 30), other),
    cuda.cuStreamEndCapture(capturing, byref(graph)),
)
"""


def test_a_capture_on_one_stream_does_not_lift_the_limit_on_another(host):
    result = host.run([sys.executable, "-c", BESIDE_A_CAPTURE], settings=LIMIT)
    assert result.stdout == "0 2 0 0\n", result


def test_green_contexts_take_nothing_from_the_limit(host):
    first, *later = shown(host.run(steps("driver show" + " green show" * 3), settings=LIMIT))
    assert later == [first] * 3


def test_an_arena_is_a_share_of_the_limit_and_counts_against_it(host):
    paused(host, "malloc=1M", settings={**JOB, "ARENA": "50%"})
    assert state.total(host, "pool") == pytest.approx(4 * GIB, abs=2 * MIB)
    assert not asks(host, "4G", settings=JOB)


@pytest.mark.parametrize(
    ("settings", "mib"), [({"LIMIT": "4G"}, 512), ({"LIMIT": "4G", "RESERVE": "10%"}, 409)]
)
def test_the_reserve_is_computed_from_the_limit(host, settings, mib):
    paused(host, "malloc=64M", settings=settings)
    assert state.total(host, "reserve") == pytest.approx(mib * MIB, abs=2 * MIB)


def test_context_blocks_reserve_handles_and_plans_are_all_charged(host):
    job = paused(host, "malloc=1G cublas cudnn fft=64M", settings=LIMIT)
    assert state.total(host, "reserve") > 0
    assert state.total(host, "charged") == pytest.approx(host.held_by(job), abs=2 * MIB)


def test_processes_that_fill_the_card_in_turn_stay_within_one_limit(host):
    first = paused(host, "malloc=3G", settings=JOB)
    second = paused(host, "fill", settings=JOB)
    assert host.card()["peak"] <= 8 * GIB
    assert host.held_by(first) + host.held_by(second) >= 7 * GIB


@pytest.mark.parametrize("allocator", ["", AS_PYTORCH], ids=["plain", "retrying"])
def test_at_its_limit_every_process_gets_its_handles(machine, allocator):
    host = machine(cards=[CARD], **{**HIGH, "context": CONTEXT})
    text = f"{allocator} malloc=64M wait fill=insisting wait cublas cudnn"
    workers = [host.start(steps(f"{text} wait"), settings=JOB) for _ in range(4)]
    for worker in workers:
        worker.expect("waiting")
    for stage_excess in (0, 4 * (HIGH["cublas"] + HIGH["cudnn"]) * MIB):
        for worker in workers:
            worker.send()
            worker.expect("waiting")
        assert host.card()["peak"] <= 8 * GIB + stage_excess
    assert not asks(host, "2M", settings=JOB)
    for worker in workers:
        assert not worker.wait().messages


def test_workers_that_fill_their_limit_and_then_train_stay_within_it(host):
    text = "malloc=64M wait fill wait cublas cudnn convolve wait"
    workers = [host.start(steps(text), settings=JOB) for _ in range(3)]
    for worker in workers:
        worker.expect("waiting")
    for worker in 2 * workers:
        worker.send()
        worker.expect("waiting")
    # Not the card's peak: what the driver takes to load a kernel is seen by no hook.
    assert 7 * GIB <= state.total(host, "charged") <= 8 * GIB


@pytest.mark.parametrize(
    ("step", "granted"), [("convolve", True), ("find-algorithm", False), ("fft=512M", False)]
)
def test_a_worker_with_no_reserve_left_gets_its_first_convolution_and_no_more(
    machine, step, granted
):
    host = machine(cards=[CARD], context=CONTEXT, workspace=2048)
    paused(host, "fill=insisting", settings=JOB)
    result = host.run(steps(f"cudnn {step}"), settings=JOB)
    assert result.ok == granted, result


def test_a_library_stopped_by_the_limit_blames_the_limit_and_not_the_card(host):
    paused(host, "malloc=6G", settings=JOB)
    result = host.run(steps("fft=3G"), settings=JOB)
    assert "had the memory, but the job's limit is 8 GiB" in result.stderr, result
    assert "of 8 GiB was free" in result.stderr, result
    assert "CUHEADROOM_LIMIT" in result.stderr, result


@pytest.mark.parametrize("ending", ["kill", "wait"])
def test_the_share_of_a_process_that_ends_comes_back(host, ending):
    first = paused(host, "malloc=5G", settings=JOB)
    assert not asks(host, "5G", settings=JOB)
    getattr(first, ending)()
    assert asks(host, "5G", settings=JOB)


@pytest.mark.parametrize("giving_back", ["free", "reset"])
def test_what_a_process_gives_back_is_there_for_the_others(host, giving_back):
    paused(host, f"malloc=5G {giving_back}", settings=JOB)
    assert asks(host, "5G", settings=JOB)


def test_a_refusal_is_explained_by_the_limit(host):
    result = host.run(steps("malloc=9G"), settings=LIMIT)
    assert result.returncode == 1
    assert "CUHEADROOM_LIMIT" in result.stderr, result
    assert "8 GiB" in result.stderr, result


def test_disabling_the_shim_lifts_the_limit(host):
    assert asks(host, "20G", settings={**LIMIT, "DISABLE": "1"})


def test_cards_are_matched_by_uuid(machine):
    host = machine(cards=[CARD, CARD], context=CONTEXT)
    paused(host, "device=1 malloc=5G", settings=JOB)
    assert not asks(host, "5G", settings=JOB, env={"CUDA_VISIBLE_DEVICES": "1,0"})
    assert not asks(host, "5G", settings=JOB, env={"CUDA_VISIBLE_DEVICES": host.card(1)["uuid"]})
    assert asks(host, "5G", settings=JOB)


def test_a_pool_hit_does_not_touch_the_shared_state(host):
    result = host.run(["count-opens"], settings=LIMIT)
    cold, warm = map(int, result.stdout.split())
    assert cold > 0
    assert warm == 0


def test_a_miss_on_a_card_with_room_reads_no_shared_state(host):
    result = host.run(["count-opens"], settings={"POOL": "off"})
    limited = host.run(["count-opens"], settings={"POOL": "off", **LIMIT})
    assert int(result.stdout.split()[1]) < 100 < 1000 <= int(limited.stdout.split()[1])
    assert 1000 <= result.calls("cuMemAlloc") <= result.calls("cuMemGetInfo") < 1100


# --- Which processes are one job

SGE = {"SGE_JOB_SPOOL_DIR": "/spool", "JOB_ID": 7}
PAIRS = {
    "two commands": ({}, {}, False),
    "one name": ({"CUHEADROOM_JOB": "a"}, {"CUHEADROOM_JOB": "a", "SLURM_JOB_ID": 7}, True),
    "two names": ({"CUHEADROOM_JOB": "a", "SLURM_JOB_ID": 7}, {"SLURM_JOB_ID": 7}, False),
    "Slurm": ({"SLURM_JOB_ID": 7}, {"SLURM_JOB_ID": 7}, True),
    "two Slurm jobs from one launcher": (
        {"SLURM_JOB_ID": 7, "_CUHEADROOM_JOB": "x"},
        {"SLURM_JOB_ID": 8, "_CUHEADROOM_JOB": "x"},
        False,
    ),
    "PBS": ({"PBS_JOBID": "7.head"}, {"PBS_JOBID": "7.head"}, True),
    "LSF": ({"LSB_JOBID": 7, "LSB_JOBINDEX": 0}, {"LSB_JOBID": 7}, True),
    "LSF array": ({"LSB_JOBID": 7, "LSB_JOBINDEX": 1}, {"LSB_JOBID": 7, "LSB_JOBINDEX": 2}, False),
    "Grid Engine": (SGE, {**SGE, "SGE_TASK_ID": "undefined"}, True),
    "some other JOB_ID": ({"JOB_ID": 7}, {"JOB_ID": 7}, False),
}


@pytest.mark.parametrize(("first", "second", "together"), PAIRS.values(), ids=PAIRS)
def test_processes_share_a_limit_only_within_a_job(host, first, second, together):
    paused(host, "malloc=5G", settings=LIMIT, env=first)
    assert asks(host, "5G", settings=LIMIT, env=second) != together


WORKERS = "(steps malloc=5G wait <pipe) | (read -r _; steps ask=5G; echo >&3) 3>pipe"
PYTHON_LAUNCHER = """
import os, subprocess as s
first = s.Popen(["steps", "malloc=5G", "wait"], stdin=s.PIPE, stdout=s.PIPE, env=dict(os.environ))
first.stdout.readline()
s.run(["steps", "ask=5G"])
first.communicate()
"""


@pytest.mark.parametrize(
    "launcher",
    [["sh", "-c", WORKERS], ["bash", "-c", WORKERS], [sys.executable, "-c", PYTHON_LAUNCHER]],
    ids=["sh", "bash", "python"],
)
def test_a_launchers_workers_share_one_limit(host, launcher):
    os.mkfifo(host.directory / "pipe")
    result = host.run(launcher, settings=LIMIT)
    assert (result.returncode, result.stdout) == (0, "refused\n")
    (message,) = result.messages
    assert "the job's limit is 8 GiB" in message


@pytest.mark.plain_build  # the harness adds a sanitizer's options
@pytest.mark.parametrize(
    "settings", [{}, {"LIMIT": "0"}, {"LIMIT": "lots"}, JOB, {**LIMIT, "DISABLE": "1"}], ids=str
)
def test_the_environment_is_untouched_unless_a_name_is_needed(host, settings):
    result = host.run(["env"], settings=settings)
    given = host.environment(settings=settings)
    assert result.output == "".join(f"{name}={value}\n" for name, value in given.items())


# --- State that cannot be used


def make_public(directory):
    (directory / f"cuheadroom-{os.geteuid()}").mkdir()
    (directory / f"cuheadroom-{os.geteuid()}").chmod(0o777)


def corrupt(directory):
    (directory / f"cuheadroom-{os.geteuid()}").mkdir(0o700)
    (directory / f"cuheadroom-{os.geteuid()}" / state.CARD_FILE).mkdir()


@pytest.mark.parametrize("fault", [make_public, corrupt])
def test_the_next_job_repairs_damaged_state_and_shares_its_limit(host, fault):
    fault(host.state)
    first = paused(host, "malloc=5G", settings=JOB)
    assert not asks(host, "5G", settings=JOB)
    assert not first.wait().messages


def test_with_unusable_state_the_limit_holds_per_process_after_one_message(host):
    host.state.rmdir()
    (message,) = host.run(steps("fill cudnn convolve"), settings=JOB).messages
    assert str(host.state) in message
    assert 7 * GIB <= host.card()["peak"] <= 8 * GIB
    host.assert_unharmed(steps("malloc=1G cudnn"))


def test_a_job_finds_its_processes_again_after_the_state_is_removed(host):
    first = host.start(steps("malloc=4G wait malloc=1G wait"), settings=JOB)
    first.expect("waiting")
    shutil.rmtree(host.state / f"cuheadroom-{os.geteuid()}")
    first.send()
    first.expect("waiting")
    assert not asks(host, "5G", settings=JOB)
    assert not first.wait().messages


def test_64_processes_under_kills_and_stops_never_pass_the_limit(machine):
    host = machine(cards=[40 * 1024], context=CONTEXT)
    settings = {"LIMIT": "32G", "JOB": "one"}
    running = [host.start(["competitor", seed], settings=settings) for seed in range(64)]
    for process in running:
        process.expect("waiting")
    for process in running:
        process.send()

    chance = random.Random(1)
    for _ in range(8):
        chance.shuffle(running)
        stopped, running = running[:8], running[8:]
        for process in stopped:
            process.signal(signal.SIGSTOP)
        for process in running[:4]:
            process.send()
            process.expect("alive")
        for process in [*stopped[:2], running.pop(), running.pop()]:
            process.kill()
        for process in stopped[2:]:
            process.signal(signal.SIGCONT)
            running.append(process)

    endings = "".join(process.wait().stdout for process in running)
    counts = re.findall(r"granted=(\d+) refused=(\d+)", endings)
    assert len(counts) == len(running)
    assert all(sum(map(int, column)) > 0 for column in zip(*counts))
    assert 28 * GIB <= host.card()["peak"] <= 32 * GIB
    assert state.listed(host) == []
    assert asks(host, "30G", settings=settings)
