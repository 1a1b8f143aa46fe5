"""CUHEADROOM_WAIT and CUHEADROOM_IDLE with real frameworks. tests/e2e has the rest."""

import signal

import pytest
from clients import ALLOCATORS, COSTS, job, simulated

from harness import GIB, wait_until

WAIT = {"WAIT": "1h"}
WAITS = "is waiting up to"


def crowded(card, command, leave, **options):
    process = card.start(command, settings=WAIT, **options)
    process.expect("ready", timeout=600)
    neighbour = card.neighbour(leave=leave)
    process.send()
    return process, neighbour


@pytest.mark.parametrize("allocator", ["default", "expandable", "async"])
def test_pytorch_waits_for_a_tensor_and_goes_on(machine, allocator):
    card = machine(**COSTS)
    process, neighbour = crowded(card, job("torch_waiting", 4096), 100, env=ALLOCATORS[allocator])
    process.expect_message(WAITS)
    neighbour.kill()
    result = process.wait()
    assert result.ok and len(result.messages) == 2, result


def test_ctrl_c_ends_a_waiting_pytorch_job(machine):
    process, _ = crowded(machine(**COSTS), job("torch_waiting", 4096), 100)
    process.expect_message(WAITS)
    process.signal(signal.SIGINT)
    result = process.wait()
    assert not result.ok and "the job was told to stop" in result.stderr, result


@pytest.mark.parametrize("search", ["heuristics", "benchmark"])
def test_pytorch_does_not_wait_for_a_workspace(machine, search):
    process, _ = crowded(machine(workspace=4096), job("torch_waiting", search), 100)
    result = process.wait()
    assert result.stdout.endswith("refused\nfinished\n") and WAITS not in result.stderr, result


def test_tensorflow_backs_off_to_what_is_left_and_does_not_wait(machine):
    process, _ = crowded(machine(), job("tensorflow_waiting", 1024), 4096)
    result = process.wait()
    assert result.ok and WAITS not in result.stderr, result


def test_tensorflow_waits_for_the_least_that_it_can_use(machine):
    process, neighbour = crowded(machine(), job("tensorflow_waiting", 6144), 4096)
    assert " for 6." in process.expect_message(WAITS)
    neighbour.kill()
    assert process.wait().ok


def test_an_idle_pytorch_gives_back_its_cache_and_keeps_its_tensors(machine):
    card = machine(**COSTS)
    text = (
        "import torch; kept = torch.arange(1 << 20).cuda(); torch.empty(1 << 30, device='cuda')\n"
        "print('ready', flush=True); input(); print(kept.cpu().sum().item())"
    )
    process = card.start(simulated("python", "-c", text), settings={"IDLE": "5s"})
    process.expect("ready", timeout=600)
    assert card.held_by(process) > 5 * GIB
    wait_until(lambda: card.held_by(process) < GIB // 2, "the cache and the reserve to go")
    assert process.wait(stdin="\n").stdout.split()[-1] == str(sum(range(1 << 20)))
