"""Seeded mixtures of steps. Whatever a job did before, it gets what it is shown, and its cure."""

import random

import pytest
from job_runs import AS_PYTORCH, LOW, MODES, assert_passes_quietly, kept, steps

SEEDS = 25

# None of these needs the reserve, and none leaves the card full.
MOVES = [
    "malloc=0.3free",
    "malloc=0.3free free",
    "malloc=free free",
    "malloc=4K",
    "idle=0.4free",
    "idle=0.4free show malloc=0.4free",
    "idle=2M",
    "churn=free",
    "fill free-all",
    "free-all",
    "reset",
    "show",
    "capture instantiate",
    "thread:churn=2M",
]
HIDDEN = "hidden=250M"
# A stream-ordered pool grows up to what is held, so it leaves nothing for a need that no hook sees.
ENDINGS = [
    *(
        f"{filling} {HIDDEN}"
        for filling in ["fill", "malloc=free", "fill=array", "churn=free fill"]
    ),
    "fill=async",
]


def mixture(seed):
    choose = random.Random(seed)
    first = choose.choice(["", AS_PYTORCH])
    moves = choose.choices(MOVES, k=choose.randint(1, 6))
    return " ".join([first, *moves, choose.choice(ENDINGS), "cudnn convolve"])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("vmm", [1, 0])
def test_any_history_leaves_room_for_the_driver_and_a_handle(machine, mode, vmm):
    gpu = machine(**LOW, vmm=vmm)
    jobs = [steps(mixture(f"{mode} {vmm} {seed}")) for seed in range(SEEDS)]
    results = [assert_passes_quietly(gpu, job, MODES[mode]) for job in jobs]
    assert any(any(kept(result)) for result in results), "no history had an idle block"
