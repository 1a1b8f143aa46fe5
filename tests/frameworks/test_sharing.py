"""Real PyTorch workers on one card. tests/e2e/test_mixes.py has many more mixes, of stand-ins."""

import random

import pytest
from clients import COSTS, job

from harness import MIB

# In MiB. A worker's overhead is its context, its libraries, and the tensors of a step of training.
CARD, RESERVE, OVERHEAD = 16384, 1024, 800
WORKERS = 4


@pytest.mark.parametrize(("seed", "shim"), [(0, False), (0, True), (1, True)])
def test_workers_that_fit_with_one_reserve_to_spare_all_finish(machine, seed, shim):
    rng, card = random.Random(seed), machine(cards=CARD, **COSTS)
    weights = [rng.uniform(0.1, 1) for _ in range(WORKERS)]
    room = CARD - RESERVE - WORKERS * OVERHEAD
    workers, turns = [], []
    for weight in weights:
        steps = rng.sample([f"keep={int(room * weight / sum(weights))}", "handle", "train"], k=3)
        words = (word for step in steps for word in (step, "wait"))
        workers.append(card.start(job("torch_limits", "wait", *words), shim=shim))
        turns += workers[-1:] * len(steps)
    for worker in workers:
        worker.expect("waiting")

    rng.shuffle(turns)
    for worker in turns:
        worker.send()
        worker.expect("waiting")

    assert card.free() < 2 * RESERVE * MIB, "the card should be nearly full"
    for worker in workers:
        result = worker.wait()
        assert result.ok and not result.messages, result
