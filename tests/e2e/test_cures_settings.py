"""RESERVE, TOTAL, LEND, LOG and DISABLE, as a job meets them."""

import pytest
from job_runs import AS_PYTORCH, CUDNN_ERROR, HIGH, LOW, in_every_mode, paused, shown, steps

from harness import JOBS, MIB

CARD, CONTEXT, RESERVE = 16384, 300, 1024
OFFER = CARD - CONTEXT - RESERVE
CURE = steps("fill cudnn convolve")


@pytest.mark.parametrize(
    ("value", "reserve"), [("512M", 512), ("2G", 2048), ("25%", 4096), ("0.125", 2048), ("0", 0)]
)
def test_reserve_is_what_is_kept_from_the_job_and_held(machine, value, reserve):
    gpu = machine()
    job = paused(gpu, "show malloc=2M", settings={"RESERVE": value})
    assert gpu.held_by(job) == (CONTEXT + 2 + reserve) * MIB
    assert shown(job.wait())[0]["free"] == CARD - CONTEXT - reserve


@in_every_mode
def test_larger_reserve_cures_what_the_default_cannot(machine, mode):
    gpu = machine(**HIGH)
    job = steps("fill cublas cudnn convolve")
    assert CUDNN_ERROR in gpu.run(job, settings=mode).stderr
    gpu.assert_cured(job, "cublasCreate_v2 failed", settings={**mode, "RESERVE": "1200M"})


def test_no_reserve_is_no_cure(machine):
    result = machine().run(CURE, settings={"RESERVE": "0"})
    assert f"cudnnCreate failed: {CUDNN_ERROR}" in result.stderr, result


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("RESERVE", "1"),
        ("RESERVE", "lots"),
        ("RESERVE", "9G"),
        ("TOTAL", "all"),
        ("LEND", "sometimes"),
        ("LOG", "loud"),
        ("DISABLE", "maybe"),
        ("RESERV", "2G"),
    ],
)
def test_bad_setting_gets_one_message_and_the_default(machine, name, value):
    result = machine().run(steps("show fill cudnn convolve"), settings={name: value})
    assert shown(result) == [{"free": OFFER, "total": OFFER, "device_total": CARD}]
    [message] = result.messages
    assert f"CUHEADROOM_{name}" in message


@in_every_mode
@pytest.mark.parametrize(
    ("value", "total"), [("auto", CARD - RESERVE - 1024), ("fit", OFFER - 4000), ("real", CARD)]
)
def test_total_is_shown_as_set_and_free_is_the_same(machine, mode, value, total):
    result = machine(used=4000).run(steps("show"), settings={**mode, "TOTAL": value})
    assert shown(result) == [{"free": OFFER - 4000, "total": total, "device_total": CARD}]


def test_total_fit_cures_a_fraction_beside_a_large_neighbour(machine):
    gpu = machine(used=4000)
    job = steps("malloc=0.95total cudnn convolve")
    assert "cudaMalloc failed" in gpu.run(job).stderr
    gpu.assert_cured(job, "cudaMalloc failed", settings={"TOTAL": "fit"})


def test_pytorch_is_shown_a_total_less_only_the_reserve(machine):
    [figures] = shown(machine(used=500).run(steps(f"{AS_PYTORCH} show")))
    assert figures["total"] == CARD - RESERVE


@in_every_mode
@pytest.mark.parametrize(
    ("value", "answers"),
    [("retry", "refused granted"), ("never", "refused refused"), ("always", "granted refused")],
)
def test_lend_decides_which_asking_gets_part_of_the_reserve(machine, mode, value, answers):
    result = machine().run(steps("ask=free+400M ask=last"), settings={**mode, "LEND": value})
    assert result.stdout.split() == answers.split(), result


@pytest.mark.parametrize(("first", "most"), [("", RESERVE // 2), ("cublas", RESERVE * 3 // 4)])
@pytest.mark.parametrize("lend", ["retry", "always"])
def test_loan_leaves_half_before_the_first_handle_and_a_quarter_after(machine, first, most, lend):
    job = steps(f"{first} ask=free+{most + 2}M ask=last insist=last-2M")
    result = machine().run(job, settings={"LEND": lend})
    assert result.ok and result.stdout.split() == ["refused", "refused"], result


def test_request_of_another_size_is_not_a_retry(machine):
    result = machine().run(steps("ask=free+100M ask=last+2M ask=last-4M ask=last"))
    assert result.stdout.split() == ["refused"] * 3 + ["granted"], result


def test_retry_counts_whatever_was_freed_or_granted_in_between(machine):
    job = steps(f"malloc=2M ask={OFFER + 100}M free malloc=4M ask={OFFER + 100}M")
    assert machine().run(job).stdout.split() == ["refused", "granted"]


def test_loan_lasts_until_the_next_free(machine):
    job = steps("malloc=free insist=100M ask=20M ask=22M free ask=free+50M")
    assert machine().run(job).stdout.split() == ["granted", "granted", "refused"]


def test_reserve_refills_as_a_retrying_allocator_frees(machine):
    gpu = machine(**LOW)
    job = paused(gpu, "insist=free+400M free show")
    assert gpu.held_by(job) == (LOW["context"] + RESERVE) * MIB
    assert shown(job.wait())[0]["free"] == CARD - LOW["context"] - RESERVE


def test_each_log_level_says_more_than_the_last(machine):
    job = steps("kernel=700M fill launch")
    levels = ["quiet", "warn", "info", "trace"]
    quiet, warn, info, trace = (machine().run(job, settings={"LOG": level}) for level in levels)
    for result in quiet, warn, info, trace:
        assert result.ok and not result.stdout, result
    assert quiet.stderr == warn.stderr == ""
    assert any("reserve" in line and "1 GiB" in line for line in info.messages), info
    assert any("cuLaunchKernel" in line for line in info.messages), info
    assert len(trace.messages) > len(info.messages)


def test_info_tells_how_much_of_an_arena_was_had(machine):
    gpu = machine(cards=[8192], context=512)
    result = gpu.run(steps("malloc=1M"), settings={"LOG": "info", "ARENA": "30G"})
    assert any("GPU 0: an arena of 6.5 GiB" in line for line in result.messages), result


def test_quiet_withholds_even_an_explanation(machine):
    gpu = machine(cudnn=2000)
    assert gpu.run(CURE).messages
    result = gpu.run(CURE, settings={"LOG": "quiet"})
    assert result.stderr == f"cudnnCreate failed: {CUDNN_ERROR}\n"


@pytest.mark.parametrize("program", ["steps", "steps-static", "steps-dlopen"])
def test_disabled_shim_only_forwards(machine, program):
    gpu = machine()
    job = steps("show churn=8M cublas kernel=50M launch show fill cudnn", program)
    without = gpu.run(job, shim=False)
    disabled = gpu.run(job, settings={"DISABLE": "1", "RESERVE": "2G", "ARENA": "1G"})
    assert CUDNN_ERROR in without.stderr
    assert (disabled.stdout, disabled.stderr) == (without.stdout, without.stderr)
    for call in "cuMemAlloc", "cuMemFree", "cuMemCreate", "cuMemGetInfo", "cuCtxSynchronize":
        assert disabled.calls(call) == without.calls(call), call
    assert not list(gpu.state.iterdir())


def test_disable_0_leaves_the_shim_on(machine):
    machine().assert_cured(CURE, CUDNN_ERROR, settings={"DISABLE": "0"})


def test_runtime_that_goes_around_the_hooks_is_reported_once(machine):
    job = steps("malloc=2M malloc=4M")
    result = machine().run(job, preload=[JOBS / "libdirect_runtime.so"])
    assert result.ok, result
    [message] = result.messages
    assert "bypass" in message
