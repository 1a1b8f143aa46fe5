"""cuda-bindings, CuPy, JAX and TensorFlow."""

import pytest
from clients import COSTS, CUBLAS_ERROR, CUDNN_ERROR, figures, job

from harness import GIB
from harness.telling import advised, explanation


@pytest.mark.parametrize("allocator", ["cuMemAlloc", "cuMemAllocAsync", "cuMemCreate"])
def test_cuda_bindings_get_a_handle_on_a_card_they_filled(machine, allocator):
    machine().assert_cured(job("bindings", allocator), CUDNN_ERROR)


def test_cupy_multiplies_while_its_pool_holds_the_card(machine):
    machine().assert_cured(job("cupy_matmul"), CUBLAS_ERROR)


@pytest.mark.parametrize(
    ("card", "fraction", "imports"),
    [(16384, 0.97, []), (16384, 0.97, ["torch"]), (8192, 0.95, [])],
    ids=["0.97", "0.97-after-import-torch", "0.95-of-8-GiB"],
)
def test_jax_finds_room_for_cudnn_beside_a_large_preallocation(machine, card, fraction, imports):
    env = {"XLA_PYTHON_CLIENT_MEM_FRACTION": fraction}
    machine(cards=card, **COSTS).assert_cured(job("jax_start", *imports), CUDNN_ERROR, env=env)


@pytest.mark.parametrize("imports", [[], ["torch"]], ids=["alone", "after-import-torch"])
def test_jax_takes_the_same_pool_by_default(machine, imports):
    result = machine(cards=16384).assert_unharmed(job("jax_start", *imports), same_output=True)
    assert figures(result, "preallocated") == [[16384 * 3 // 4]]


def test_jax_takes_its_share_of_a_smaller_total_with_lend_retry(machine):
    result = machine(cards=16384).run(job("jax_start"), settings={"LEND": "retry"})
    assert result.ok, result
    shown = 16384 - 1024 - 300  # less the reserve, and the context that JAX had made
    assert figures(result, "preallocated") == [[shown * 3 // 4]]


@pytest.mark.parametrize("first", ["JAX", "TensorFlow"])
def test_a_framework_that_took_the_card_up_front_is_named_and_its_setting_cures(machine, first):
    card, command = machine(cards=16384), job("second_framework", first)
    message = explanation(card.run(command, timeout=600))
    assert f"{first} took" in message
    result = card.run(command, env=advised(message), timeout=600)
    assert result.ok and not result.messages, result


@pytest.mark.parametrize("shim", [False, True], ids=["dies-without", "runs-with"])
def test_tensorflow_gets_its_handles_after_a_neighbour_took_its_margin(machine, shim):
    card = machine()
    process = card.start(job("tensorflow_start"), shim=shim)
    process.expect("preallocated", timeout=600)
    assert card.held_by(process) > 14 * GIB
    card.neighbour(leave=0)
    result = process.wait()
    assert result.ok == shim, result
    assert (CUBLAS_ERROR in result.stderr) != shim, result
    assert not result.messages, result
