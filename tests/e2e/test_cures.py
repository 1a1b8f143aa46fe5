"""Jobs that fill the card in the ways that frameworks do, and then need a library."""

import pytest
from job_runs import AS_PYTORCH, CREATE_FAILED, CUDNN_ERROR, HIGH, LOW, assert_cured, kept, steps

from harness import MIB, SIM
from harness.telling import read_report

DESKTOP = {"cards": 2048, "used": 270, "context": 60, "cublas": 20, "cudnn": 100, "convolution": 40}
CUBLAS_FAILED = "cublasCreate_v2 failed: CUBLAS_STATUS_"


def cards(costs, *sizes):
    label = "low" if costs is LOW else "high"
    return [pytest.param({"cards": gib * 1024, **costs}, id=f"{gib}G-{label}") for gib in sizes]


# A handle and a first convolution fit the default reserve: at the high costs, from 8 GiB up.
on_every_card = pytest.mark.parametrize(
    "card", cards(LOW, 2, 4, 11, 24, 80) + cards(HIGH, 8, 16, 40, 80)
)
on_large_cards = pytest.mark.parametrize("card", cards(LOW, 8, 80) + cards(HIGH, 8, 80))


def test_preallocation_on_a_desktop_card_leaves_room_for_cudnn(machine):
    desktop = machine(**DESKTOP)
    assert_cured(desktop, steps("cublas malloc=0.8total cudnn convolve"), CREATE_FAILED)
    desktop.assert_unharmed(steps("cublas malloc=0.75total cudnn convolve"))


def test_preallocation_of_the_largest_fraction_fits_a_desktop_card(machine):
    job = steps("cublas malloc=0.95total cudnn convolve")
    assert_cured(machine(**DESKTOP), job, "cudaMalloc failed: cudaErrorMemoryAllocation")


@pytest.mark.parametrize(
    ("used", "error"),
    [
        (270, "cuMemAlloc failed: CUDA_ERROR_OUT_OF_MEMORY"),
        (240, CUBLAS_FAILED),
        (200, f"cudnnConvolutionForward failed: {CUDNN_ERROR}"),
    ],
)
def test_preallocation_through_a_dlopened_driver_leaves_room(machine, used, error):
    job = steps("driver cudnn malloc=0.8total cublas multiply convolve", "steps-dlopen")
    assert_cured(machine(**{**DESKTOP, "used": used}), job, error)


@pytest.mark.parametrize("card", cards(LOW, 2, 4, 8) + cards(HIGH, 8, 16))
def test_preallocation_of_nearly_all_of_total_leaves_room(machine, card):
    assert_cured(machine(**card), steps("malloc=0.95total cudnn convolve"), " failed: ")


@on_every_card
def test_preallocation_that_backs_off_from_total_leaves_room(machine, card):
    job = steps("back-off=total fill cudnn convolve")
    assert_cured(machine(**card), job, CREATE_FAILED)


@pytest.mark.parametrize("card", cards(HIGH, 4, 8, 16, 80))
@pytest.mark.parametrize("api", ["driver", "device=0"])
def test_free_less_a_margin_leaves_room_for_eagerly_loaded_libraries(machine, card, api):
    job = steps(f"{api} back-off=free-300M cublas cudnn", "steps-dlopen")
    assert_cured(machine(**card), job, CUBLAS_FAILED, full_arena=card["cards"] >= 8192)


@on_every_card
def test_cache_that_grows_until_refused_leaves_room(machine, card):
    assert_cured(machine(**card), steps("fill cudnn convolve"), CREATE_FAILED)


@pytest.mark.parametrize("program", ["steps", "steps-static", "steps-dlopen"])
@pytest.mark.parametrize(
    "driver",
    [{}, {"vmm": 0}, {"vmm": 2}, {"version": 11080}, {"unusable": 6}],
    ids=["new", "no-cuMemCreate", "lazy-cuMemCreate", "old", "overstates-free"],
)
def test_cache_is_cured_however_the_job_binds_on_any_driver(machine, program, driver):
    job = steps("fill cudnn convolve", program)
    assert_cured(machine(**LOW, **driver), job, CREATE_FAILED)


def test_cache_is_cured_with_cudnn_8(machine, tmp_path):
    # The job opens the newest cuDNN that it finds.
    (tmp_path / "libcudnn.so.9").symlink_to(SIM / "libcudnn.so.8")
    job = steps("fill cudnn convolve", "steps-dlopen")
    machine(**HIGH).assert_cured(job, CREATE_FAILED, env={"LD_LIBRARY_PATH": f"{tmp_path}:{SIM}"})


@pytest.mark.parametrize("version", [10010, 10020, 11020])
def test_cache_is_cured_on_a_driver_from_before_cugetprocaddress(machine, version):
    job = steps("driver fill hidden=100M kernel=100M launch=cuLaunchKernel", "steps-dlopen")
    assert_cured(machine(**LOW, version=version), job, "CUDA_ERROR_OUT_OF_MEMORY")


@pytest.mark.parametrize("first", ["", AS_PYTORCH], ids=["seen-to-retry", "known-to-retry"])
@pytest.mark.parametrize("card", cards(LOW, 4, 16, 80))
def test_cache_that_retries_leaves_room_for_its_first_handle(machine, card, first):
    gpu, job = machine(**card), steps(f"{first} fill=insisting cudnn convolve")
    assert_cured(gpu, job, CREATE_FAILED)
    # The cache did grow into the reserve.
    gpu.run(job, settings={"REPORT": "r.json"})
    [figures] = read_report(gpu.directory / "r.json")["cards"]
    assert figures["peak"] > figures["total"] - card["context"] * MIB - figures["reserve"]["size"]


@on_large_cards
def test_cache_that_fills_empties_and_fills_again_leaves_room(machine, card):
    job = steps(f"{AS_PYTORCH} fill=insisting free-all cublas fill cudnn convolve")
    assert_cured(machine(**card), job, CREATE_FAILED, full_arena=card["cudnn"] == LOW["cudnn"])


@on_large_cards
def test_card_filled_between_handle_and_first_convolution_leaves_room(machine, card):
    error = f"cudnnConvolutionForward failed: {CUDNN_ERROR}"
    assert_cured(machine(**card), steps("cudnn fill convolve"), error)


@on_large_cards
@pytest.mark.parametrize("program", ["steps", "steps-static"])
def test_later_handles_on_a_thread_with_no_context_find_room(machine, card, program):
    job = steps("cudnn convolve fill thread:cudnn fill thread:cudnn thread:convolve", program)
    assert_cured(machine(**card), job, CREATE_FAILED)


@on_large_cards
@pytest.mark.parametrize("vmm", [1, 0])
def test_first_handles_on_a_thread_with_no_context_find_room(machine, card, vmm):
    job = steps("fill thread:cudnn thread:cublas thread:cudnn")
    assert_cured(machine(**card, vmm=vmm), job, CREATE_FAILED)


@on_every_card
def test_neighbour_that_takes_all_that_is_free_leaves_the_reserve(machine, card):
    job = steps("malloc=1M neighbour cudnn convolve")
    assert_cured(machine(**card), job, CREATE_FAILED, full_arena=False)


def test_neighbour_does_not_get_what_a_handle_left_of_the_reserve(machine):
    job = steps("malloc=1M cublas neighbour cudnn convolve")
    assert_cured(machine(**LOW), job, CREATE_FAILED)


@pytest.mark.parametrize("program", ["steps", "steps-static"])
@pytest.mark.parametrize("vmm", [1, 0])
def test_first_launch_of_700_mib_runs_once_and_leaves_no_error(machine, program, vmm):
    job = steps("kernel=700M fill launch", program)
    error = "cudaLaunchKernel failed: cudaErrorMemoryAllocation"
    assert_cured(machine(cards=16384, vmm=vmm), job, error)


@pytest.mark.parametrize(
    "filling",
    ["fill", "malloc=free", "malloc=free-600M idle=600M show malloc=600M", "cudnn cublas fill"],
    ids=["grown", "at-once", "from-the-pool", "after-handles"],
)
def test_allocation_of_250_mib_that_no_hook_sees_finds_room(machine, filling):
    error = "cuCtxSetLimit failed: CUDA_ERROR_OUT_OF_MEMORY"
    result = assert_cured(machine(cards=16384), steps(f"{filling} hidden=250M"), error)
    assert kept(result) == [True] * filling.count("idle=")


def test_a_preallocator_gets_its_scraps_after_handles_used_up_its_margin(machine):
    m = machine(cards=[8192], **LOW)
    job = steps("malloc=0.95total cublas cudnn convolve fft=64M malloc=10K malloc=1M malloc=1M")
    m.assert_cured(job, CREATE_FAILED)
    assert "cudaMalloc" in m.run(job, settings={"LEND": "never"}).stderr
