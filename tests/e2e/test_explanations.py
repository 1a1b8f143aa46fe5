"""A failure that remains gets one message with figures, cause and next step."""

import shutil

import pytest

from harness import SIM
from harness.telling import cudnn_job, explanation, mib_after, suggested_reserve

SMALL_RESERVE = {"RESERVE": "64M"}


def explained(card, command, **options):
    """The job fails, and this is the one message that it gets."""
    result = card.run(command, **options)
    assert result.returncode == 1, result
    return explanation(result)


# ---- The job's own memory ----


@pytest.mark.parametrize(
    ("steps", "first_words"),
    [
        ("cublas fill cudnn", "cudnnCreate failed with CUDNN_STATUS_INTERNAL_ERROR"),
        ("cudnn fill cublas", "cublasCreate_v2 failed with CUBLAS_STATUS_ALLOC_FAILED"),
        ("cudnn kernel=700M fill launch", "failed with CUDA_ERROR_OUT_OF_MEMORY"),
        ("cudnn fill module=700M", "failed with CUDA_ERROR_OUT_OF_MEMORY"),
        ("cudnn fill fft=2G", "in cuFFT failed with CUDA_ERROR_OUT_OF_MEMORY"),
        ("cudnn fill nccl", "in NCCL failed with CUDA_ERROR_OUT_OF_MEMORY"),
        ("cudnn fill convolve", "cudnnConvolutionForward failed with CUDNN_STATUS_INTERNAL_ERROR"),
    ],
)
def test_the_reserve_that_a_full_card_is_told_to_try_cures_it(machine, steps, first_words):
    card = machine(cudnn=200, cublas=200, convolution=400, nccl=200)
    job = ["steps", *steps.split()]
    message = explained(card, job, settings=SMALL_RESERVE)
    assert first_words in message.splitlines()[0]
    assert "the job's own memory" in message
    assert "other processes" not in message
    assert "not memory" not in message
    assert len(message.splitlines()) <= 6

    cured = card.run(job, settings={"RESERVE": suggested_reserve(message)})
    assert cured.ok, cured
    assert not cured.messages


def test_the_figures_are_those_of_the_card(machine):
    card = machine(cards=1024, context=100, cublas=50, cudnn=300)
    message = explained(card, ["steps", "cublas", "malloc=700M", "cudnn"], settings=SMALL_RESERVE)
    assert mib_after("The job took", message) == pytest.approx(700, abs=2)
    assert mib_after("cuBLAS", message) == 50
    assert mib_after("The reserve was", message) == 64
    assert mib_after("the context and the rest", message) == 100
    assert mib_after("only", message) == pytest.approx(174, abs=2)


def test_a_loan_is_told_of(machine):
    job = ["steps", "cublas", "fill", "insist=600M", "cudnn"]
    message = explained(machine(cudnn=500), job)
    scraps = 32  # that filling the card to the last byte was lent
    assert mib_after("of which", message) == pytest.approx(600 + scraps, abs=4)
    assert "was lent" in message


# ---- Other processes ----


@pytest.mark.parametrize("nvml", [True, False])
def test_a_card_full_of_other_processes_says_so(machine, nvml):
    card = machine(cudnn=500, nvml=nvml)
    job = card.start(["steps", "malloc=2M", "wait", "cudnn"], settings=SMALL_RESERVE)
    job.expect("waiting")
    neighbour = card.neighbour()
    held = card.held_by(neighbour) >> 20

    message = explanation(job.wait())
    assert "full of other processes" in message
    assert mib_after("hold(?: at least)?", message) == pytest.approx(held, abs=10 if nvml else 350)
    assert (f"pid {neighbour.pid} cusim-card" in message) == nvml
    assert f"pid {job.pid}" not in message


def test_the_reserve_to_try_against_a_late_neighbour_is_larger_and_cures(machine):
    card = machine()
    job = ["steps", "malloc=2M", "neighbour", "cudnn", "kernel=1500M", "launch"]
    message = explained(card, job)
    assert "full of other processes" in message
    assert suggested_reserve(message) == "2G"
    assert card.run(job, settings={"RESERVE": "2G"}).ok


@pytest.mark.parametrize("first", ["cudnn", "malloc=2M"])
def test_no_reserve_is_suggested_against_a_neighbour_that_came_first(machine, first):
    message = explained(machine(cudnn=500), ["steps", "neighbour=free-400M", first, "cudnn"])
    assert "full of other processes" in message
    assert "CUHEADROOM_RESERVE" not in message


@pytest.mark.parametrize("nvml", [True, False])
def test_a_card_too_full_even_for_a_context_says_so(machine, nvml):
    card = machine(nvml=nvml)
    neighbour = card.neighbour(leave=100)
    message = explanation(card.run(cudnn_job("create()")))
    assert "full of other processes" in message
    assert (f"pid {neighbour.pid}" in message) == nvml


def test_a_job_whose_first_call_finds_the_card_too_full_is_told_of_that_card(machine):
    card = machine(cards=[4096, 4096])
    neighbour = card.neighbour(leave=100, card=1)
    message = explained(card, ["steps", "malloc=1M", "device=1", "malloc=1M"])
    assert "GPU 1 (Simulated GPU) is full of other processes" in message
    assert f"pid {neighbour.pid}" in message


def test_a_neighbours_name_cannot_forge_a_message(machine):
    card = machine()
    program = card.directory / "a\ncuheadroom: \x1b[2J"
    shutil.copy(SIM / "cusim-card", program)
    card.start([program, "leave", 100, 0], shim=False).expect("holding")
    assert r"a\x0acuheadroom: " in explanation(card.run(cudnn_job("create()")))


def test_nvml_is_loaded_only_after_a_failure(machine):
    job = cudnn_job(
        "allocate(3200); create(); print('nvidia-ml' in open('/proc/self/maps').read())"
    )
    assert machine(cards=4096).run(job).stdout.endswith("False\n")
    assert machine(cards=4096, cudnn=700).run(job).stdout.endswith("True\n")


# ---- Not memory ----


@pytest.mark.parametrize(
    ("library", "version", "status"),
    [("libcudnn.so.9", "9.19.0", 4000), ("libcudnn.so.8", "8.9.7", 4)],
)
def test_with_room_it_is_not_memory_and_the_versions_are_given(machine, library, version, status):
    result = machine(broken="cudnnCreate").run(cudnn_job("allocate(1); create()", library))
    message = explanation(result)
    assert result.stdout == f"cudnnCreate {status}\n"
    assert "CUDNN_STATUS_INTERNAL_ERROR: this is not memory" in message
    assert f"cuDNN {version} " in message
    assert str(SIM / library) in message
    assert "The driver supports CUDA 13.0" in message
    assert "Nothing points to a cause" in message
    assert "CUHEADROOM_RESERVE" not in message


def test_a_first_call_that_fails_with_no_context_is_not_memory_either(machine):
    assert "not memory" in explanation(machine(broken="cudnnCreate").run(cudnn_job("create()")))


@pytest.mark.parametrize(
    ("variables", "code", "evidence"),
    [
        ({}, "allocate(1); in_child(create)", "before this process was forked"),
        ({}, "allocate(1); driver().cusim_poison(700); create()", "CUDA_ERROR_ILLEGAL_ADDRESS"),
        ({"version": 12000, "broken": "cudnnCreate"}, "create()", "The driver is too old"),
        ({"broken": "cudnnCreate=4003"}, "create()", "the host's RAM"),
    ],
)
def test_a_cause_with_evidence_is_named(machine, variables, code, evidence):
    message = explanation(machine(**variables).run(cudnn_job(code), allow_violations=True))
    assert "not memory" in message
    assert evidence in message


def test_a_sub_library_from_another_installation_is_named(machine):
    card = machine(broken="cudnnCreate")
    stray = shutil.copy(SIM / "libcudnn_graph.so.9", card.directory)
    result = card.run(cudnn_job("create()"), env={"LD_LIBRARY_PATH": f"{card.directory}:{SIM}"})
    assert f"{stray} is from another installation" in explanation(result)


def test_a_damaged_kernel_cache_is_named(machine):
    card = machine(broken="cudnnCreate")
    cache = card.directory / ".nv" / "ComputeCache"
    cache.mkdir(parents=True)
    (cache / "index").write_text("entries")
    assert "Nothing points to a cause, but" in explanation(card.run(cudnn_job("create()")))
    (cache / "index").write_text("")
    message = explanation(card.run(cudnn_job("create()")))
    assert "kernel cache has an empty index" in message
    assert message.endswith(f"delete {cache}")


@pytest.mark.parametrize("call", ["ncclCommInitRank", "ncclCommInitRankConfig"])
def test_a_communicator_that_runs_out_inside_the_driver_is_explained(machine, call):
    code = f"""
class Id(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_char * 128)]
nccl, unique = ctypes.CDLL("libnccl.so.2"), Id()
nccl.ncclGetUniqueId(byref(unique))
allocate(1)
print([nccl.{call}(byref(c_void_p()), 2, unique, rank, None) for rank in (2, 1)])
"""
    card = machine()
    result = card.run(cudnn_job(code))
    assert result.stdout == "[4, 0]\n" and not result.messages, result
    card.neighbour(leave=320)
    message = explanation(card.run(cudnn_job(code)))
    assert "failed with ncclUnhandledCudaError" in message and "other processes" in message


def test_repeats_are_not_printed_and_quiet_prints_nothing(machine):
    card = machine(broken="cudnnCreate")
    job = cudnn_job("[create() for _ in range(50)]")
    explanation(card.run(job))
    assert not card.run(job, settings={"LOG": "quiet"}).stderr


# ---- Convolutions ----


@pytest.mark.parametrize(
    ("name", "action"),
    [("cudnnConvolutionForward", "convolve"), ("cudnnBackendExecute", "execute")],
)
def test_a_convolution_is_explained_at_exit_unless_a_success_followed(machine, name, action):
    card = machine(broken=f"{name}:2")
    code = f"create(); {action}(); {action}(); print('ending', file=sys.stderr)"
    failed = card.run(cudnn_job(code))
    assert f"{name} failed with CUDNN_STATUS_INTERNAL_ERROR" in explanation(failed)
    assert failed.stderr.startswith("ending\n")

    recovered = card.run(cudnn_job(f"{code}; {action}()"))
    assert recovered.stdout.endswith(f"{name} 4000\n{name} 4000\n{name} 0\n"), recovered
    assert not recovered.messages


@pytest.mark.parametrize("library", ["libcudnn.so.9", "libcudnn.so.8"])
@pytest.mark.parametrize("direction", ["Forward", "BackwardData", "BackwardFilter"])
def test_bad_param_shows_the_descriptors_and_the_rule_broken(machine, library, direction):
    code = f"create(); query('{direction}', y=tensor(32, 300, 882, 1), w=weights(300, 300, 5, 1))"
    message = explanation(machine().run(cudnn_job(code, library)))
    assert f"{direction}WorkspaceSize failed with CUDNN_STATUS_BAD_PARAM" in message
    assert "not memory" in message
    assert "filter      (300,300,5,1) float32" in message
    assert "output shape: it must be (32,300,878,1), not (32,300,882,1)" in message


def test_bad_param_with_no_rule_broken_says_so_and_leaves_cudnns_own_error(machine):
    card = machine(broken="cudnnGetConvolutionForwardWorkspaceSize")
    job = cudnn_job("create(); query(); last_error()")
    result = card.run(job)
    message = explanation(result)
    assert "No rule is broken" in message
    assert f"cuDNN 9.19.0 for CUDA 13.0 is {SIM}/libcudnn.so.9" in message
    assert result.stdout == card.run(job, shim=False).stdout
    assert not result.stdout.endswith("last error: \n")
