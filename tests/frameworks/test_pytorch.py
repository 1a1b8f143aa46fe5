"""An unmodified CUDA build of PyTorch. Its kernels do nothing here; its allocators are real."""

import itertools
import json
import re

import pytest
from clients import (
    ALLOCATORS,
    COSTS,
    CUBLAS_ERROR,
    CUDNN_ERROR,
    HERE,
    PLAIN_ALLOCATOR,
    assert_trained,
    job,
    simulated,
)

from harness import GIB, MIB

# A driver call that shows that the allocator named is the one at work.
SIGNATURES = {
    "default": "cuMemAlloc",
    "expandable": "cuMemMap",
    "async": "cuMemAllocAsync",
    "no-cache": "cuMemFree",
}
# The dearest context and later handles that users report, and a middling first convolution.
DEAR = {**COSTS, "context": 640, "convolution": 300, "handle": 10}


@pytest.mark.parametrize("scenario", ["cached", "refilled"])
def test_a_job_whose_cache_holds_the_card_trains(machine, scenario):
    assert_trained(machine(**COSTS).assert_cured(job("torch_cnn", scenario), CUDNN_ERROR))


def test_the_backward_thread_gets_its_own_handles_on_a_full_card(machine):
    command = job("torch_cnn", "backward")
    assert_trained(machine(**COSTS).assert_cured(command, CUBLAS_ERROR))


@pytest.mark.parametrize(
    "card",
    [{**COSTS, "cards": 8192}, {**DEAR, "cards": 81920}],
    ids=["8-GiB", "80-GiB-and-dear-libraries"],
)
def test_the_cure_holds_on_other_cards(machine, card):
    assert_trained(machine(**card).assert_cured(job("torch_cnn", "cached"), CUDNN_ERROR))


def test_with_reclaim_off_dear_libraries_are_cured_by_the_reserve_advised(machine):
    card, command = machine(convolution=500, **COSTS), job("torch_cnn", "cached")
    failed = card.run(command, settings={"RECLAIM": "off"})
    advice = re.search(r"Set CUHEADROOM_RESERVE=(\w+)", failed.stderr)
    assert advice and not failed.ok, failed
    assert_trained(card.run(command, settings={"RECLAIM": "off", "RESERVE": advice[1]}))


def test_expandable_segments_that_hold_the_card_still_train(machine):
    command, env = job("torch_cnn", "cached"), ALLOCATORS["expandable"]
    assert_trained(machine(**COSTS).assert_cured(command, CUDNN_ERROR, env=env))


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_a_job_that_makes_tensors_until_it_is_refused_trains(machine, allocator):
    command, env = job("torch_cnn", "greedy"), ALLOCATORS[allocator]
    result = machine(**COSTS).assert_cured(command, CUDNN_ERROR, env=env)
    assert_trained(result)
    assert result.calls(SIGNATURES[allocator]) > 10


def test_so_does_one_with_an_allocator_plugged_in(machine):
    command = job("torch_cnn", "greedy", "--plug", PLAIN_ALLOCATOR)
    assert_trained(machine(**COSTS).assert_cured(command, CUDNN_ERROR))


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_a_job_with_room_is_unharmed(machine, allocator):
    command, env = job("torch_cnn", "roomy"), ALLOCATORS[allocator]
    assert_trained(machine(**COSTS).assert_unharmed(command, env=env))


def test_the_usual_models_train_in_full_and_mixed_precision(machine):
    models = ["cnn", "lstm", "gru", "transformer"]
    result = machine(**COSTS).assert_unharmed(job("torch_models", *models), same_output=True)
    for model, precision in itertools.product(models, ["float16", "bfloat16", "float32"]):
        assert f"{model} trained in torch.{precision} by AdamW" in result.stdout


@pytest.mark.parametrize("allocator", ["default", "expandable"])
def test_a_tensor_that_needs_most_of_the_reserve_gets_it(machine, allocator):
    # The card less its context, and less 600 MiB of the reserve's 1024.
    machine().assert_unharmed(
        job("torch_commands"), stdin=f"take {16384 - 300 - 600}\n", env=ALLOCATORS[allocator]
    )


# The simulator allows cuMemCreate only in a relaxed capture, with or without the shim.
@pytest.mark.parametrize(("allocator", "mode"), [("default", "global"), ("expandable", "relaxed")])
def test_graphs_benchmarking_and_forked_loaders_are_unharmed(machine, allocator, mode):
    result = machine(**COSTS).assert_unharmed(job("torch_habits", mode), env=ALLOCATORS[allocator])
    assert result.calls("cuGraphLaunch") == 3


@pytest.mark.parametrize("settings", [{}, {"LIMIT": "8G"}], ids=["no-limit", "limit"])
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_data_loaders_workers_deliver_and_leave_no_trace(machine, start, settings):
    host = machine()
    result = host.run(job("torch_loader", start), settings={**settings, "REPORT": "report-%p.json"})
    assert (result.returncode, result.stdout, result.messages) == (0, "True\n", [])
    assert [path.name for path in host.directory.glob("report*")] == [f"report-{result.pid}.json"]


def test_a_job_that_the_reserve_stops_before_its_first_handle_is_told_what_cures_it(machine):
    card, command, stdin = machine(), job("torch_commands"), f"take {16384 - 300 - 100}\n"
    result = card.run(command, stdin=stdin)
    assert "torch.OutOfMemoryError" in result.stderr, result
    assert len(result.messages) == 1, result
    assert "the reserve kept 512 MiB of that" in result.stderr, result
    assert "set CUHEADROOM_LEND=all" in result.stderr, result
    card.assert_unharmed(command, stdin=stdin, settings={"LEND": "all"})


@pytest.mark.parametrize("allocator", ["default", "expandable", "async"])
def test_empty_cache_gives_memory_back_at_once_however_often_it_is_called(machine, allocator):
    card = machine()
    process = card.start(job("torch_commands"), env=ALLOCATORS[allocator])

    def held_after(command):
        process.send(command)
        process.expect("done")
        return card.held_by(process)

    held_after("take 2040")
    idle = held_after("drop")
    assert idle < 2 * GIB  # the context and the reserve
    for _ in range(5):
        assert held_after("take 2040") >= idle + 2040 * MIB
        assert held_after("drop") == idle
    assert process.wait().ok


def test_torchrun_workers_share_one_limit_and_each_leaves_a_report(machine):
    limit = 8 * GIB
    card = machine(cards=24576, **COSTS)
    # A file for a meeting place, and gloo on loopback: PyTorch's own store would listen everywhere.
    torchrun = simulated(
        "torchrun",
        "--nproc-per-node=2",
        "--local-addr=127.0.0.1",
        "--rdzv-backend=c10d",
        "--rdzv-conf=store_type=file",
        f"--rdzv-endpoint={card.directory / 'rendezvous'}",
        HERE / "jobs" / "torch_worker.py",
    )
    process = card.start(
        torchrun,
        settings={"LIMIT": "8G", "REPORT": card.directory / "report-%p.json"},
        env={"GLOO_SOCKET_IFNAME": "lo", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": 1},
    )
    process.expect("filled", timeout=300)
    assert card.card()["peak"] <= limit
    result = process.wait()
    assert result.ok, result
    assert not result.messages, result

    workers = [json.loads((card.directory / f"worker-{n}.json").read_text()) for n in (0, 1)]
    assert [worker["total"] for worker in workers] == [limit, limit]
    assert sum(worker["kept"] for worker in workers) > limit / 2
    # Only the libraries may pass the limit: two first handles, two later ones and a convolution.
    assert card.card()["peak"] <= limit + len(workers) * (84 + 94 + 2 * 8 + 150) * MIB

    reports = [json.loads(path.read_text()) for path in card.directory.glob("report-*.json")]
    by_pid = {report["process"]["pid"]: report for report in reports}
    assert set(by_pid) == {worker["pid"] for worker in workers}
    assert len({report["process"]["job"] for report in reports}) == 1
    for worker in workers:
        (seen,) = by_pid[worker["pid"]]["cards"]
        assert seen["limit"]["size"] == limit
        assert worker["kept"] <= seen["peak"] < worker["kept"] + 256 * MIB
