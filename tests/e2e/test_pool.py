"""The pool through the preloaded library: its default mode, and what both modes have in common."""

import pytest
from job_runs import AS_PYTORCH, assert_premises_met, kept, transcript

from harness import MIB, wait_until

# With no reserve, every driver allocation and every byte held is the pool's.
NO_RESERVE = {"RESERVE": 0}
CHURN = ["churn=1000B", "churn=3M"] * 25
# Each churn step is four pairs.
REQUESTS = 4 * len(CHURN)

both_modes = pytest.mark.parametrize("mode", [{}, {"ARENA": "64M"}], ids=["default", "arena"])


@pytest.mark.parametrize(
    ("first", "pool"),
    [([], "auto"), ([], "on"), ([AS_PYTORCH], "on")],
    ids=["auto", "on", "pytorch"],
)
def test_sizes_that_are_reused_skip_the_driver(machine, first, pool):
    result = machine().run(["steps", *first, *CHURN], settings={**NO_RESERVE, "POOL": pool})
    assert result.ok, result
    assert result.calls("cuMemAlloc") <= REQUESTS / 10


@pytest.mark.parametrize(
    ("first", "pool"),
    [([], "off"), ([AS_PYTORCH], "auto"), (["nccl"], "auto"), (["nccl"], "on")],
    ids=["off", "pytorch", "nccl", "nccl-on"],
)
def test_nothing_is_kept_where_that_is_unwanted_useless_or_unsafe(machine, first, pool):
    result = machine().run(["steps", *first, *CHURN], settings={**NO_RESERVE, "POOL": pool})
    assert result.ok, result
    assert result.calls("cuMemFree") >= REQUESTS


def test_an_idle_block_goes_back_while_the_job_does_nothing(machine):
    host = machine(context=300)
    job = host.start(["steps", "idle=512M", "wait"], settings=NO_RESERVE)
    job.expect("waiting")
    wait_until(lambda: host.held_by(job) == 300 * MIB, "the idle block to go back")
    assert kept(job.wait()) == [True]


def test_idle_blocks_go_back_before_the_job_is_refused(machine):
    # Together the two are within the cap, so only the shortage can evict the first.
    steps = ["steps", "idle=60M", "malloc=140M"]
    result = machine(cards=[450], context=300).assert_unharmed(steps, settings=NO_RESERVE)
    assert kept(result) == [True]


def test_rising_sizes_hold_at_most_a_quarter_more_than_the_peak(machine):
    host = machine(context=300)
    rising = [f"idle={size}M" for size in range(400, 1001, 50)]
    assert kept(host.run(["steps", *rising], settings=NO_RESERVE)) == [True] * len(rising)
    assert host.card()["peak"] <= (300 + 1250) * MIB


def test_a_block_that_was_exported_or_marked_is_never_kept(machine):
    job = ["pool-scenario", "marked_blocks"]
    assert_premises_met(machine().assert_unharmed(job, settings=NO_RESERVE))


def test_nothing_is_kept_once_peer_access_is_enabled(machine):
    host = machine(cards=[4096, 4096])
    assert_premises_met(host.assert_unharmed(["pool-scenario", "peers"], settings=NO_RESERVE))


@both_modes
@pytest.mark.parametrize("scenario", ["ranges", "freed_ranges", "frees_in_captures"])
def test_a_job_cannot_tell_its_blocks_from_the_drivers(machine, mode, scenario):
    job = ["pool-scenario", scenario]
    result = machine().assert_unharmed(job, settings=mode)
    assert transcript(result) == transcript(machine().run(job, shim=False))
    assert_premises_met(result)


@both_modes
def test_reused_blocks_keep_their_contents(machine, mode):
    job = ["pool-scenario", "contents"]
    requests = machine().run(job, shim=False).calls("cuMemAlloc")
    assert machine().assert_unharmed(job, settings=mode).calls("cuMemAlloc") < requests / 2
