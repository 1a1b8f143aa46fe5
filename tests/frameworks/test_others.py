"""cuda-bindings, CuPy, JAX and TensorFlow."""

import pytest
from clients import CUBLAS_ERROR, CUDNN_ERROR, job

from harness import GIB


@pytest.mark.parametrize("allocator", ["cuMemAlloc", "cuMemAllocAsync", "cuMemCreate"])
def test_cuda_bindings_get_a_handle_on_a_card_they_filled(machine, allocator):
    machine().assert_cured(job("bindings", allocator), CUDNN_ERROR)


def test_cupy_multiplies_while_its_pool_holds_the_card(machine):
    machine().assert_cured(job("cupy_matmul"), CUBLAS_ERROR)


@pytest.mark.parametrize(("card", "fraction"), [(16384, 0.97), (8192, 0.95)])
def test_jax_finds_room_for_cudnn_beside_a_large_preallocation(machine, card, fraction):
    env = {"XLA_PYTHON_CLIENT_MEM_FRACTION": fraction}
    machine(cards=card, workspace=4).assert_cured(job("jax_start"), CUDNN_ERROR, env=env)


def test_jax_takes_its_default_share_of_the_total_shown(machine):
    result = machine(cards=16384).assert_unharmed(job("jax_start"))
    shown = 16384 - 1024 - 300  # less the reserve, and the context that JAX had made
    assert f"preallocated {shown * 3 // 4} MiB" in result.stdout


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
