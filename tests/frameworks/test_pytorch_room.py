"""PyTorch gets the whole card once it has a handle, and gives its cache back on demand."""

import pytest
from clients import (
    ALLOCATORS,
    COSTS,
    CUBLAS_ERROR,
    CUDNN_ERROR,
    PLAIN_ALLOCATOR,
    assert_trained,
    figures,
    job,
)

# In MiB.
CARD, CONTEXT, CUBLAS, RESERVE = 8192, 300, 94, 1024
# What the first tensors and cuBLAS's workspace take, or small requests borrow.
SMALL_CHANGE = 32

LIMITS = ["batch", "retries", "tensor", "retries", "most", "retries"]


@pytest.mark.parametrize(
    ("allocator", "steps"),
    [("default", [*LIMITS, "pool", *LIMITS]), ("expandable", LIMITS), ("async", LIMITS)],
    ids=["default-and-use_mem_pool", "expandable", "async"],
)
def test_it_gets_as_far_as_without_the_shim(machine, allocator, steps):
    result = machine(cards=CARD, **COSTS).assert_unharmed(
        job("torch_limits", "train", *steps), same_output=True, env=ALLOCATORS[allocator]
    )
    assert min(figures(result, "batch")) > [50]
    assert min(figures(result, "most")) > [CARD - RESERVE]


def test_mem_get_info_stays_half_a_reserve_below_the_truth(machine):
    moments = ["handle", "train", "keep=2048", "most", "keep=2048"]
    command = job("torch_limits", "shown", *(word for step in moments for word in (step, "shown")))
    card = machine(cards=CARD, **COSTS)
    truth, shown = (figures(card.run(command, shim=shim), "shown") for shim in (False, True))
    assert len(truth) == len(moments) + 1
    assert shown == [[free - RESERVE // 2, total - RESERVE // 2] for free, total in truth]


@pytest.mark.parametrize(
    ("allocator", "scenario", "cost", "error"),
    [
        ("default", "cached", "cudnn", CUDNN_ERROR),
        ("default", "cached", "convolution", CUDNN_ERROR),
        ("default", "backward", "handle", CUBLAS_ERROR),
        ("expandable", "cached", "convolution", CUDNN_ERROR),
    ],
    ids=["first-handle", "first-convolution", "handles-of-the-backward-thread", "expandable"],
)
def test_libraries_that_need_2_gib_get_it_from_the_cache(machine, allocator, scenario, cost, error):
    card, command = machine(**{cost: 2048}, **COSTS), job("torch_cnn", scenario)
    assert_trained(card.assert_cured(command, error, env=ALLOCATORS[allocator]))


@pytest.mark.parametrize(
    ("holder", "asker", "error"),
    [
        ("torch", "cupy", "cupy.cuda.memory.OutOfMemoryError"),
        ("torch", "jax", "RESOURCE_EXHAUSTED"),
        ("cupy", "torch", "torch.OutOfMemoryError"),
    ],
    ids=["cupy-beside-pytorch", "jax-beside-pytorch", "pytorch-beside-cupy"],
)
def test_one_framework_gets_what_the_cache_of_another_holds(machine, holder, asker, error):
    machine().assert_cured(job("together", holder, asker), error)


def test_a_job_at_the_brim_has_no_cache_emptied_once_it_is_warm(machine):
    card = machine(cards=CARD, **COSTS)
    result = card.assert_unharmed(job("torch_brim"), same_output=True)
    assert figures(result, "num_device_free") == figures(result, "num_alloc_retries") == [[0]]
    assert figures(result, "cached") >= [[256]]


@pytest.mark.parametrize("scenario", ["late", "pooled"])
def test_a_job_that_took_the_card_with_no_cache_to_give_is_told_what_cures_it(machine, scenario):
    card, command = machine(**COSTS), job("torch_cnn", scenario)
    failed = card.run(command)
    assert CUDNN_ERROR in failed.stderr, failed
    assert "CUHEADROOM_LEND=retry" in failed.stderr, failed
    assert_trained(card.assert_cured(command, CUDNN_ERROR, settings={"LEND": "retry"}))


@pytest.mark.parametrize(
    ("first", "options", "kept_back"),
    [
        ([], {"settings": {"LEND": "retry"}}, RESERVE // 4),
        ([], {"settings": {"RECLAIM": "off"}}, RESERVE // 4),
        ([], {"env": ALLOCATORS["no-cache"]}, RESERVE),
        ([f"plug={PLAIN_ALLOCATOR}"], {}, RESERVE),
    ],
    ids=["LEND=retry", "RECLAIM=off", "no-cache", "pluggable"],
)
def test_the_reserve_is_kept_from_it_where_its_cache_is_no_help(machine, first, options, kept_back):
    command = job("torch_limits", *first, "keep=2", "shown", "handle", "most")
    result = machine(cards=CARD).run(command, **options)
    assert result.ok and not result.messages, result
    ((free, _),), ((most,),) = figures(result, "shown"), figures(result, "most")
    assert free == pytest.approx(CARD - CONTEXT - RESERVE, abs=SMALL_CHANGE)
    assert most == pytest.approx(CARD - CONTEXT - CUBLAS - kept_back, abs=SMALL_CHANGE)
