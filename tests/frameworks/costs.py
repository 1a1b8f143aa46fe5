"""Measures what the shim costs each kind of job, on the simulator, and prints a Markdown table.

It judges nothing: a job that dies is a figure like any other.
"""

import argparse
import contextlib
import io
import os
import re
import tempfile
from pathlib import Path

from clients import ALLOCATORS, COSTS, figures, job

from harness import Machine
from harness.users import Users
from jobs import search

DIES = "dies"
# Ids that need no account.
USERS = range(61001, 61009)


def mib(size):
    return f"{size:,} MiB"


def finished(result):
    """The job is not one that should die, so a failure means that the measurement is broken."""
    if not result.ok:
        raise SystemExit(f"a job failed:\n{result}")
    return result


def pytorch(card, shim):
    command = job("torch_limits", "shown", "most", "train", "batch", "most")
    result = finished(card.run(command, shim=shim))
    ((free, total),), ((batch,),) = figures(result, "shown"), figures(result, "batch")
    (before,), (after,) = figures(result, "most")
    return {
        "PyTorch: a CNN's largest batch": batch,
        "PyTorch: the most that it can allocate": mib(after),
        "PyTorch: the same, before its first handle": mib(before),
        "PyTorch: free memory, by `mem_get_info`": mib(free),
        "PyTorch: total memory, by `mem_get_info`": mib(total),
    }


def brim(card, shim):
    ((freed,),) = figures(finished(card.run(job("torch_brim"), shim=shim)), "num_device_free")
    return {"PyTorch on a full card: cached blocks given up in 100 steps": freed}


def uncached(card, shim):
    command = job("torch_limits", "train", "most")
    ((most,),) = figures(finished(card.run(command, shim=shim, env=ALLOCATORS["no-cache"])), "most")
    return {"PyTorch without its cache: the most that it can allocate": mib(most)}


def cupy(card, shim):
    ((most,),) = figures(finished(card.run(job("cupy_limits"), shim=shim)), "most")
    return {"CuPy: the most that it can allocate": mib(most)}


def jax(card, shim):
    def pool(fraction):
        env = {"XLA_PYTHON_CLIENT_MEM_FRACTION": fraction}
        result = card.run(job("jax_start"), shim=shim, env=env)
        ((size,),) = figures(result, "preallocated")
        return mib(size) if result.ok else f"{mib(size)}, then {DIES}"

    return {"JAX: its pool by default": pool(None), "JAX: its pool at 0.97": pool(0.97)}


def tensorflow(card, shim):
    result = finished(card.run(job("tensorflow_start"), shim=shim))
    return {"TensorFlow: its pool": mib(int(re.search(r"with (\d+) MB memory", result.stderr)[1]))}


def plain(card, shim):
    def fits(size):
        return card.run(["steps", "cudnn", "convolve", f"malloc={size}M"], shim=shim).ok

    return {"A C program: its largest `cudaMalloc`": mib(search.largest(fits))}


def one_by_one(arrivals):
    """Each job arrives once the last is waiting or dead, and all stay until the last has come."""
    processes = []
    for process in arrivals:
        processes.append(process)
        with contextlib.suppress(AssertionError):
            processes[-1].expect("waiting")
    return f"{sum(process.wait().ok for process in processes)} finish"


def users(card, shim):
    title = "Eight users' C programs of 1 GiB each"
    if os.geteuid() != 0:
        return {title: "needs root"}
    others = Users(card)
    steps = "insist=1G cudnn convolve wait"
    return {title: one_by_one(others.start(user, steps, shim) for user in USERS)}


def workers(card, shim):
    # With its context and its libraries, each takes 3,810 MiB.
    command = job("torch_limits", "keep=3146", "train", "wait")
    outcome = one_by_one(card.start(command, shim=shim) for _ in range(4))
    return {"Four PyTorch workers that fill 93% of the card": outcome}


# Each with its card, in GiB.
KINDS = {
    pytorch: 8,
    brim: 8,
    uncached: 8,
    cupy: 8,
    jax: 16,
    tensorflow: 16,
    plain: 16,
    users: 16,
    workers: 16,
}


def measure(kind, shim):
    # The harness prints transcripts, for pytest to show.
    with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stdout(io.StringIO()):
        card = Machine(Path(directory), cards=KINDS[kind] * 1024, **COSTS)
        with contextlib.closing(card):
            return kind(card, shim)


def main():
    names = [kind.__name__ for kind in KINDS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="kinds of job")
    wanted = parser.parse_args().only

    print("| On the simulator | Card | Without cuheadroom | With it |\n|---|---|---|---|")
    for kind, size in KINDS.items():
        if kind.__name__ in wanted:
            without, shimmed = measure(kind, shim=False), measure(kind, shim=True)
            for title in without:
                print(f"| {title} | {size} GiB | {without[title]} | {shimmed[title]} |", flush=True)


if __name__ == "__main__":
    main()
