"""What a job under the shim is shown, and what other processes see of it."""

import pytest
from job_runs import AS_PYTORCH, HIGH, LOW, in_every_mode, kept, paused, shown, steps

from harness import MIB, state, wait_until

CONTEXT = 300
RESERVE = 1024


@pytest.mark.parametrize(
    ("card", "reserve"), [(1024, 256), (2048, 256), (4096, 512), (81920, 1024)]
)
def test_price_is_an_eighth_of_the_card_within_256_mib_and_1_gib(machine, card, reserve):
    gpu = machine(cards=card, context=100)
    [figures] = shown(gpu.run(steps("show")))
    left = card - 100 - reserve
    assert figures == {"free": left, "total": left, "device_total": card}
    assert gpu.held_by(paused(gpu, "malloc=2M")) == (100 + 2 + reserve) * MIB


@pytest.mark.parametrize(("card", "used", "cap"), [(2048, 700, 512), (16384, 3000, 1024)])
def test_total_gives_up_at_most_a_quarter_or_1_gib_to_others(machine, card, used, cap):
    [figures] = shown(machine(cards=card, used=used).run(steps("show")))
    assert figures["total"] == card - min(card // 8, RESERVE) - cap


@in_every_mode
def test_figures_shown_are_whole_granules_and_free_never_exceeds_total(machine, mode):
    gpu = machine(used=777)
    job = steps("show malloc=5K show neighbour=1G show neighbour-leaves free show cublas show")
    for figures in shown(gpu.run(job, settings=mode)):
        assert figures["free"] % 2 == figures["total"] % 2 == 0
        assert figures["free"] <= figures["total"]


@in_every_mode
@pytest.mark.parametrize("costs", [LOW, HIGH], ids=["low", "high"])
@pytest.mark.parametrize("first", ["", AS_PYTORCH], ids=["plain", "pytorch"])
@pytest.mark.parametrize("size", ["1M", "free-100M", "free"])
def test_free_does_not_rise_when_a_handle_is_made(machine, mode, costs, first, size):
    job = steps(f"{first} malloc={size} show cublas show thread:cudnn show")
    free = [figures["free"] for figures in shown(machine(**costs).run(job, settings=mode))]
    assert free == sorted(free, reverse=True)


@in_every_mode
@pytest.mark.parametrize("card", [2048, 16384])
def test_peak_is_regained_after_handles_drew_on_the_reserve(machine, mode, card):
    job = steps("malloc=free show cudnn convolve free show malloc=last free malloc=last")
    full, emptied = shown(machine(cards=card, **LOW).run(job, settings=mode))
    assert full["free"] == 0
    assert emptied["free"] == emptied["total"]


def test_small_job_has_its_whole_reserve_once_the_neighbour_leaves(machine):
    gpu = machine(**HIGH)
    neighbour = gpu.neighbour(leave=HIGH["context"] + 200)
    job = paused(gpu, "malloc=64M wait malloc=2M")
    assert gpu.held_by(job) <= (HIGH["context"] + 64 + 100) * MIB

    neighbour.wait()
    job.send()
    job.expect("waiting")
    assert gpu.held_by(job) == (HIGH["context"] + 66 + RESERVE) * MIB


@in_every_mode
@pytest.mark.parametrize("vmm", [1, 0])
def test_reset_returns_every_byte(machine, mode, vmm):
    gpu = machine(vmm=vmm)
    job = paused(gpu, "cudnn convolve malloc=1G wait idle=8M idle=4K reset", settings=mode)
    assert state.total(gpu, "reserve") > 0
    job.send()
    job.expect("waiting")
    assert gpu.free() == 16384 * MIB
    assert kept(job.wait()) == [True, True]


@in_every_mode
def test_job_starts_afresh_after_a_reset(machine, mode):
    before, after = shown(machine().run(steps("show fill cudnn reset show"), settings=mode))
    assert after == before


def test_pytorch_emptying_its_cache_returns_the_memory_every_time(machine):
    gpu = machine()
    rounds = 6
    job = gpu.start(steps(AS_PYTORCH + " malloc=512M free wait" * rounds))
    for _ in range(rounds):
        job.expect("waiting")
        assert gpu.held_by(job) == (CONTEXT + RESERVE) * MIB
        job.send()


def test_size_in_reuse_comes_back_while_the_job_makes_no_call(machine):
    gpu = machine()
    job = paused(gpu, "idle=512M")
    wait_until(lambda: gpu.held_by(job) == (CONTEXT + RESERVE) * MIB, "the idle block to go back")
    assert kept(job.wait()) == [True]


def test_query_alone_holds_nothing(machine):
    gpu = machine()
    assert gpu.held_by(paused(gpu, "show")) == CONTEXT * MIB


@in_every_mode
@pytest.mark.parametrize(("visible", "used"), [("0,1,2", 1), ("2,0,1", 0), ("1,2", 2)])
def test_card_that_the_job_never_touches_gets_no_context(machine, mode, visible, used):
    gpu = machine(cards=[8192, 8192, 8192])
    options = {"settings": mode, "env": {"CUDA_VISIBLE_DEVICES": visible}}
    job = paused(gpu, "device=1 fill cudnn convolve", **options)
    assert [job.pid in gpu.card(n)["processes"] for n in range(3)] == [n == used for n in range(3)]


def test_eight_ranks_that_each_touch_card_0_hold_no_reserve_there(machine):
    gpu = machine(cards=[16384] * 9)
    work = "device=0 show malloc=2M device={} malloc=1G cudnn device=0 show malloc=2M"
    ranks = [gpu.start(steps(f"{work.format(rank)} wait")) for rank in range(1, 9)]
    for rank in ranks:
        rank.expect("waiting")
    assert gpu.card(0)["processes"] == {rank.pid: (CONTEXT + 4) * MIB for rank in ranks}
    assert gpu.held_by(ranks[0], card=1) == (CONTEXT + 1024 + LOW["cudnn"] + RESERVE) * MIB


def test_integrated_gpu_has_no_reserve(machine):
    gpu = machine(integrated=1)
    [figures] = shown(gpu.assert_unharmed(steps("show malloc=free free cudnn convolve")))
    assert figures["free"] == 16384 - CONTEXT
    assert gpu.held_by(paused(gpu, "malloc=2M")) == (CONTEXT + 2) * MIB


def test_integrated_gpu_gets_a_reserve_that_is_asked_for(machine):
    job = steps("fill cudnn convolve")
    machine(integrated=1).assert_cured(job, "cudnnCreate failed", settings={"RESERVE": "512M"})
