"""Every other way to fill a card, every other need for room, and every card and context."""

import pytest
from job_runs import CREATE_FAILED, CUDNN_ERROR, HIGH, LOW, assert_cured, steps

NO_MEMORY = "failed: CUDA_ERROR_OUT_OF_MEMORY"

at_both_costs = pytest.mark.parametrize("costs", [LOW, HIGH], ids=["low", "high"])
in_both_bindings = pytest.mark.parametrize("program", ["steps", "steps-dlopen"])


@in_both_bindings
@pytest.mark.parametrize(
    "way", ["expandable", "mapped", "async", "pitch", "array", "array3d", "mipmap"]
)
@pytest.mark.parametrize(
    "card", [{"cards": 2048, **LOW}, {"cards": 81920, **HIGH}], ids=["2G", "80G"]
)
def test_card_filled_in_any_way_leaves_room(machine, program, way, card):
    assert_cured(machine(**card), steps(f"fill={way} cudnn convolve", program), CREATE_FAILED)


def test_card_filled_in_several_ways_at_once_leaves_room(machine):
    job = steps("malloc=0.3total fill=async fill=mapped fill=array fill cudnn convolve")
    assert_cured(machine(**LOW), job, CREATE_FAILED)


@in_both_bindings
@pytest.mark.parametrize(
    ("library", "call"),
    [
        ("cublas", "cublasCreate_v2"),
        ("cublaslt", "cublasLtCreate"),
        ("cusolver", "cusolverDnCreate"),
        ("cusparse", "cusparseCreate"),
        ("curand", "curandCreateGenerator"),
    ],
)
def test_each_library_gets_its_handle(machine, program, library, call):
    # More than the part of the reserve that is never held, so the constructor's hook is needed.
    card = machine(**{"cublas": 94, library: 700})
    assert_cured(card, steps(f"fill handle={library}", program), f"{call} failed")


@pytest.mark.parametrize(
    ("job", "error"),
    [
        ("fill fft=700M", "cufftPlan1d failed"),
        ("malloc=1M neighbour fft=700M", "cufftPlan1d failed"),
        (
            "cudnn fill find-algorithm",
            f"cudnnFindConvolutionForwardAlgorithm failed: {CUDNN_ERROR}",
        ),
    ],
    ids=["fft", "fft-beside-a-neighbour", "workspace"],
)
def test_library_allocates_outside_any_constructor(machine, job, error):
    assert_cured(
        machine(**LOW, workspace=600), steps(job), error, full_arena="neighbour" not in job
    )


@at_both_costs
def test_nccl_allocates_on_its_own_thread(machine, costs):
    assert_cured(machine(**costs), steps("fill nccl"), "ncclCommInitAll failed")


@in_both_bindings
@pytest.mark.parametrize(
    ("job", "error"),
    [
        ("fill module=700M", f"cuModuleLoadData {NO_MEMORY}"),
        ("fill library=700M", NO_MEMORY),
        ("capture fill instantiate", f"cuGraphInstantiateWithFlags {NO_MEMORY}"),
    ],
    ids=["module", "library", "graph"],
)
def test_load_or_instantiation_is_given_room(machine, program, job, error):
    assert_cured(machine(graph=700), steps(job, program), error)


@pytest.mark.parametrize(
    ("step", "call"), [("stream", "cuStreamCreate"), ("event", "cuEventCreate")]
)
def test_stream_or_event_is_given_room(machine, step, call):
    assert_cured(machine(**{step: 700}), steps(f"fill {step}"), f"{call} {NO_MEMORY}")


@pytest.mark.parametrize("binding", ["steps", "steps-dlopen", "steps proc-address"])
@pytest.mark.parametrize("form", ["", "_ptsz"])
@pytest.mark.parametrize(
    "entry", ["cuLaunchKernel", "cuLaunchKernelEx", "cuLaunchCooperativeKernel"]
)
def test_first_launch_runs_once_by_every_entry_point(machine, binding, entry, form):
    job = f"{binding} kernel=700M fill launch={entry}{form}".split()
    assert_cured(machine(), job, f"{entry}{form} {NO_MEMORY}")


@at_both_costs
@pytest.mark.parametrize("manner", ["in-turn", "at-once"])
@pytest.mark.parametrize("vmm", [1, 0])
def test_sixteen_threads_get_handles_while_the_job_asks_for_more(machine, costs, manner, vmm):
    assert_cured(machine(**costs, vmm=vmm), steps(f"fill crowd={manner}"), CREATE_FAILED)


@pytest.mark.parametrize("manner", ["in-turn", "at-once"])
@pytest.mark.parametrize("filling", ["fill=insisting", "fill=async", "malloc=1M neighbour"])
def test_sixteen_threads_get_handles_however_the_card_was_filled(machine, filling, manner):
    # The job ends by making do with what is left. If it stopped at a refusal, it would be told why.
    job = steps(f"{filling} crowd={manner} fill")
    assert_cured(machine(**LOW), job, CREATE_FAILED, full_arena="neighbour" not in filling)


THREE_CARDS = [2048, 16384, 8192]


@pytest.mark.parametrize("visible", ["0,1,2", "2,0,1", "1,2,0", "2,1"])
@pytest.mark.parametrize("ordinal", [0, 1])
def test_any_card_is_cured_in_any_visible_order(machine, visible, ordinal):
    cards = machine(cards=THREE_CARDS, **LOW)
    job = steps(f"device={ordinal} fill cudnn convolve")
    cards.assert_cured(job, CREATE_FAILED, env={"CUDA_VISIBLE_DEVICES": visible})


@pytest.mark.parametrize(
    "job",
    [
        "device=0 fill device=1 fill device=2 fill"
        " device=0 cudnn convolve device=2 cudnn convolve device=1 cudnn convolve",
        "device=0 malloc=1M device=1 fill cudnn convolve",
        "device=0 fill device=1 malloc=1M thread:cudnn thread:convolve",
    ],
    ids=["all-full", "second-full", "thread-lands-on-the-first"],
)
def test_one_job_on_several_cards_is_cured_on_each(machine, job):
    assert_cured(machine(cards=THREE_CARDS, **LOW), steps(job), CREATE_FAILED)


@pytest.mark.parametrize("vmm", [1, 0])
@pytest.mark.parametrize(
    "job",
    [
        "context fill cudnn convolve",
        "context=1 fill cudnn convolve",
        "device=0 malloc=1M context fill cudnn convolve",
        "device=0 context fill device=0 cudnn convolve",
        "fill reset fill cudnn convolve",
    ],
    ids=["own", "own-on-second-card", "after-primary", "back-to-primary", "after-reset"],
)
def test_any_context_is_cured(machine, job, vmm):
    cards = machine(cards=[16384, 8192], **HIGH, vmm=vmm)
    assert_cured(cards, steps(job), CREATE_FAILED, full_arena="malloc=1M context" not in job)


def test_new_context_on_a_full_card_is_given_room(machine):
    assert_cured(machine(**HIGH), steps("fill context cudnn"), f"cuCtxCreate {NO_MEMORY}")
