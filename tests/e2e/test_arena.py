"""CUHEADROOM_ARENA: where it differs from the default mode, and that the rest still holds."""

import pytest

from harness import GIB, MIB, wait_until

CONTEXT = 300
SMALL = {"ARENA": "256M", "RESERVE": 0}


def taken(host, job):
    """What the job holds beyond its context, when it next waits."""
    job.expect("waiting")
    return host.held_by(job) - CONTEXT * MIB


@pytest.mark.parametrize(("arena", "size"), [("4G", 4 * GIB), ("25%", 4 * GIB), ("0.5", 8 * GIB)])
def test_the_arena_is_taken_at_the_start_and_stays_when_empty(machine, arena, size):
    host = machine(cards=[16384], context=CONTEXT)
    steps = ["steps", "malloc=1K", "wait", "free", "wait"]
    job = host.start(steps, settings={"ARENA": arena, "RESERVE": 0})
    assert taken(host, job) == size
    job.send()
    assert taken(host, job) == size


def test_requests_inside_the_arena_never_reach_the_driver(machine):
    never_repeating = [f"malloc={size * 1001}B" for size in range(1, 200)]
    result = machine().run(["steps", *never_repeating, "free-all", "malloc=256M"], settings=SMALL)
    assert result.ok, result
    assert result.calls("cuMemAlloc") == 1


@pytest.mark.parametrize("arena", ["100%", "80%", "64G"])
@pytest.mark.parametrize(("card", "used"), [(2048, 270), (16384, 0)])
def test_an_arena_of_any_size_leaves_room_for_the_libraries(machine, arena, card, used):
    host = machine(cards=[card], used=used, context=60, cublas=20, cudnn=100, convolution=40)
    steps = ["steps", "fill", "cublas", "cudnn", "convolve"]
    host.assert_cured(steps, "CUBLAS_STATUS", settings={"ARENA": arena})


@pytest.mark.parametrize("arena", ["100%", "25%"])
def test_what_is_shown_as_free_is_granted_in_one_request(machine, arena):
    steps = ["steps", "malloc=1G", "malloc=2M", "malloc=free", "free-all", "malloc=free"]
    machine().assert_unharmed(steps, settings={"ARENA": arena})


def test_a_full_size_arena_is_not_shown_as_a_full_card(machine):
    steps = ["steps", "malloc=1M", "malloc=free-12G", "malloc=11G"]
    machine(cards=[16384]).assert_unharmed(steps, settings={"ARENA": "100%"})


def test_a_neighbour_cannot_take_the_jobs_arena(machine):
    steps = ["steps", "malloc=1M", "neighbour", "malloc=3G"]
    machine().assert_cured(steps, "cudaErrorMemoryAllocation", settings={"ARENA": "4G"})


def test_a_grown_slab_is_back_on_the_card_when_its_last_free_returns(machine):
    host = machine(context=CONTEXT)
    job = host.start(["steps", "malloc=200M", "malloc=1G", "wait", "free", "wait"], settings=SMALL)
    assert taken(host, job) == 256 * MIB + GIB
    job.send()
    assert taken(host, job) == 256 * MIB


def test_a_grown_slab_that_is_being_reused_waits_and_then_goes_back(machine):
    host = machine(context=CONTEXT)
    job = host.start(["steps", "malloc=256M", *["churn=1M"] * 25, "wait"], settings=SMALL)
    job.expect("waiting")
    wait_until(lambda: host.held_by(job) == (CONTEXT + 256) * MIB, "the slab to go back")
    assert job.wait().calls("cuMemAlloc") <= 10


def test_the_arena_grows_by_what_is_left_when_a_whole_slab_will_not_fit(machine):
    host = machine(cards=[CONTEXT + 256 + 4], context=CONTEXT)
    host.assert_unharmed(["steps", "malloc=256M", "malloc=4M"], settings=SMALL)


def test_exporting_a_sub_block_is_refused_with_a_message_that_names_the_setting(machine):
    host = machine()
    assert host.run(["pool-scenario", "exports"]).stdout.split() == ["0", "0"]
    result = host.run(["pool-scenario", "exports"], settings=SMALL)
    assert result.ok, result
    assert [int(status) != 0 for status in result.stdout.split()] == [True, True]
    assert result.stderr.count("cuheadroom:") == 1, result
    assert "CUHEADROOM_ARENA" in result.stderr


# The rest of the default mode's promises are held against the arena in test_no_harm.py.
@pytest.mark.parametrize("scenario", ["free_waits_for_pending_work", "free_waits_for_a_peer"])
@pytest.mark.parametrize("arena", ["2M", "1G"], ids=["grown", "first"])
def test_a_free_still_waits_whichever_slab_the_block_is_in(machine, scenario, arena):
    machine(cards=[4096, 4096]).assert_unharmed(["scenario", scenario], settings={"ARENA": arena})
