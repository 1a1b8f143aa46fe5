"""Any mix of processes and users that fits with one reserve to spare finishes, in any order."""

import random
import sys

import pytest
from job_runs import AS_PYTORCH, AS_XLA

from harness import BUILD, MIB
from harness.users import Users, needs_root

COSTS = {"context": 300, "cublas": 94, "cudnn": 84, "convolution": 150}
USERS = (61001, 61002, 61003)

# The stand-in PyTorch, which may take the whole card once it has a handle.
TORCH = """if True:
    import sys, torch
    tensors = []
    for step in sys.argv[1:]:
        if step == "wait":
            print("waiting", flush=True)
            sys.stdin.readline()
        elif step in ("cudnn", "cublas"):
            getattr(torch, step + "_handle")()
        elif step != "convolve":
            tensors.append(torch.empty(int(step.split("=")[1][:-1]) << 20))
"""


def split(rng, total, parts):
    """Even numbers of MiB that add up to at most `total`."""
    weights = [rng.random() + 0.05 for _ in range(parts)]
    return [max(2, int(total * weight / sum(weights)) // 2 * 2) for weight in weights]


def program(rng, mib, verb):
    """A job's steps, with its handles anywhere among its allocations and a wait before each."""
    steps = [f"{verb}={piece}M" for piece in split(rng, mib, rng.randint(1, 3))]
    for step in ("cublas", "cudnn"):
        steps.insert(rng.randint(0, len(steps)), step)
    steps.insert(rng.randint(steps.index("cudnn") + 1, len(steps)), "convolve")
    return steps


def start(rng, host, users, mib):
    kind = rng.choice(["plain", "plain", "retrying", "xla", "lend-all", "fixed", "torch"])
    steps = program(rng, mib, "insist" if kind == "retrying" else "malloc")
    text = " ".join(f"wait {step}" for step in steps) + " wait"
    if kind == "torch":
        command = [sys.executable, "-c", TORCH, *text.split()]
        return host.start(command, env={"PYTHONPATH": BUILD / "torch"}), len(steps)
    prefix = {"retrying": AS_PYTORCH, "xla": AS_XLA}.get(kind, "")
    settings = {"lend-all": {"LEND": "all"}, "fixed": {"LEND": "retry"}}.get(kind)
    return users.start(rng.choice(USERS), f"{prefix} {text}", settings=settings), len(steps)


@needs_root
@pytest.mark.parametrize("seed", range(16))
def test_all_finish(public_machine, seed):
    rng = random.Random(seed)
    card = rng.choice([6144, 8192, 16384, 24576, 81920])
    reserve = min(card // 8, 1024)
    count = rng.randint(2, min(8, card // 1500))
    host = public_machine(cards=[card], **COSTS)
    users = Users(host)
    room = card - reserve - count * (sum(COSTS.values()) + 4)
    left = dict(start(rng, host, users, mib) for mib in split(rng, room, count))
    jobs = list(left)
    for job in jobs:
        job.expect("waiting")

    while left:
        # Half of the seeds take one step at a time; in the others, several jobs race.
        movers = rng.sample(list(left), rng.randint(1, len(left)) if seed % 2 else 1)
        for job in movers:
            job.send()
        for job in movers:
            job.expect("waiting")
            left[job] -= 1
            if not left[job]:
                del left[job]

    assert host.free() < (reserve + 200 * count) * MIB, "the card should be nearly full"
    for job in jobs:
        result = job.wait()
        assert result.ok and not result.messages, result
