"""cuda-bindings, CuPy, JAX and TensorFlow."""

import pytest
from clients import CUDNN_ERROR, job


@pytest.mark.parametrize("allocator", ["cuMemAlloc", "cuMemAllocAsync", "cuMemCreate"])
def test_cuda_bindings_get_a_handle_on_a_card_they_filled(machine, allocator):
    machine().assert_cured(job("bindings", allocator), CUDNN_ERROR)


def test_cupy_multiplies_while_its_pool_holds_the_card(machine):
    machine().assert_cured(job("cupy_matmul"), "CUBLAS_STATUS_ALLOC_FAILED")
