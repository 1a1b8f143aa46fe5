"""One user's reserves leave room for that user's jobs."""

import pytest
from job_runs import AS_PYTORCH, paused, steps

from harness import GIB, JOBS, MIB, state, wait_until

CARD = 24 * 1024


@pytest.mark.parametrize("allocator", ["", AS_PYTORCH], ids=["plain", "retrying"])
def test_twenty_small_jobs_that_fit_with_a_fifth_to_spare_still_fit(machine, allocator):
    costs = {"context": 300, "cublas": 94, "cudnn": 84, "convolution": 150}
    host = machine(cards=[CARD], **costs)
    own = CARD * 4 // 5 // 20 - sum(costs.values()) - 1
    jobs = [paused(host, f"{allocator} malloc={own}M cublas cudnn convolve") for _ in range(20)]
    assert 0 < state.total(host, "reserve") <= CARD * MIB // 8
    assert CARD * MIB - host.free() - state.total(host, "reserve") >= 0.79 * CARD * MIB
    for job in jobs:
        assert not job.wait().messages


def test_reserves_total_an_eighth_and_late_comers_get_their_part(machine):
    host = machine(cards=[CARD], context=300)
    for _ in range(6):
        paused(host, "malloc=64M")
    wait_until(
        lambda: all(process["reserve"] == GIB // 2 for process in state.listed(host)),
        "equal reserves",
    )
    assert host.card()["peak"] == 6 * (300 + 64) * MIB + CARD * MIB // 8


def test_one_reserve_may_be_more_than_an_eighth(machine):
    host = machine(cards=[CARD], context=300)
    for _ in range(2):
        paused(host, "malloc=64M", settings={"RESERVE": "6G"})
    assert host.card()["peak"] == 2 * (300 + 64) * MIB + 6 * GIB


def test_a_process_left_without_a_held_reserve_is_still_cured(machine):
    host = machine(cards=[8192])
    paused(host, "malloc=64M")
    assert state.total(host, "reserve") == 8192 * MIB // 8, "one process holds all that a card may"
    host.assert_cured(steps("fill cudnn convolve"), "CUDNN_STATUS_INTERNAL_ERROR")


@pytest.mark.parametrize("settings", [{}, {"RESERVE": "0"}], ids=["default", "no-reserve"])
@pytest.mark.parametrize("way", ["insisting", "expandable", "async"])
def test_a_reserve_let_go_for_a_handle_is_left_alone(machine, way, settings):
    host = machine(cards=[CARD], cudnn=900)
    rival = host.start(steps(f"malloc=64M wait fill={way} wait"), settings=settings)
    rival.expect("waiting")
    maker = host.start(steps("malloc=64M wait cudnn"), preload=[JOBS / "libslow_cudnn.so"])
    maker.expect("waiting")
    host.neighbour(leave=0)

    maker.send()
    maker.expect("creating")
    assert host.free() == GIB
    rival.send()
    rival.expect("waiting")
    assert host.free() >= GIB
    result = maker.wait()
    assert result.ok, result
