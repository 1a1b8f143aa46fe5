"""Advice is tested by following it: the job then passes, or was told that no setting helps."""

import getpass
import random
import re
import shutil
import sys

import pytest
from job_runs import AS_PYTORCH, AS_XLA, HIGH, LOW, steps

from harness import BUILD, COMMAND, JOBS, LIBRARY, ROOT, SIM
from harness.telling import (
    advice,
    advised,
    cudnn_job,
    explanation,
    mib_after,
    read_report,
)

HOPELESS = "No setting helps"


def told(card, job, reason, **options):
    """The message of a job that fails, which its report must agree with."""
    path = card.directory / "told.json"
    path.unlink(missing_ok=True)
    env = {**options.pop("env", {}), "CUHEADROOM_REPORT": path}
    result = card.run(job, env=env, **options)
    assert not result.ok, result
    message = explanation(result)
    (failure,) = read_report(path)["failures"]
    assert failure["reason"] == reason, message
    assert f"cuheadroom: {failure['message']}" == message
    assert failure["settings_to_try"].items() <= advised(message).items()
    assert not (failure["settings_to_try"] and HOPELESS in message)
    return message


def assert_passes(card, job, **options):
    result = card.run(job, **options)
    assert result.ok and not result.messages, result


def assert_cured_by_advice(card, job, reason, env=None):
    message = told(card, job, reason, env=env or {})
    assert advised(message), message
    assert_passes(card, job, env={**(env or {}), **advised(message)})
    return message


# ---- Other processes ----


@pytest.mark.parametrize("text", ["malloc=2G cublas", "insist=2G", "cudnn convolve", "cudnn nccl"])
def test_other_processes_are_named_and_waiting_for_them_cures(machine, text):
    card = machine()
    neighbour = card.neighbour(leave=450)
    message = told(card, steps(text), "neighbours")
    assert f"pid {neighbour.pid} cusim-card, user {getpass.getuser()}: 15.56 GiB" in message
    assert advice(message).startswith(f"{HOPELESS} while they stay. Wait for those processes")
    option = re.search(r"--wait (\w+)", message)
    assert bool(option) != ("nccl" in text), "a communicator's hidden memory cannot be waited for"
    if option:
        job = card.start(steps(text), settings={"WAIT": option[1]})
        job.expect_message("is waiting")
    neighbour.wait()
    assert (job.wait() if option else card.run(steps(text))).ok


def test_a_job_that_has_faulthandler_on_is_told_of_its_neighbour_at_exit(machine):
    card = machine()
    neighbour = card.neighbour(leave=450)
    code = """
import ctypes, faulthandler
faulthandler.enable()
status = ctypes.CDLL("libcudart.so").cudaMalloc(ctypes.byref(ctypes.c_void_p()), 1 << 30)
ctypes.pythonapi.exit(status)  # before Python takes its handlers down
"""
    assert f"pid {neighbour.pid} " in told(card, [sys.executable, "-S", "-c", code], "neighbours")


def test_a_card_that_has_room_is_named_and_moving_to_it_cures(machine):
    card = machine(cards=[8192, 8192, 16384, 8192], modes=[0, 0, 2, 0])
    card.neighbour(leave=1000)
    card.neighbour(leave=2000, card=1)
    message = assert_cured_by_advice(card, steps("malloc=2G cudnn"), "neighbours")
    assert "card 3, which has 8 GiB free" in message


def test_a_card_that_has_too_little_room_is_not_named(machine):
    card = machine(cards=[8192, 8192])
    card.neighbour(leave=1000)
    card.neighbour(leave=2000, card=1)
    assert not advised(told(card, steps("malloc=2G"), "neighbours"))


def test_a_refusal_beside_a_neighbour_tells_of_the_reserve_too_if_that_refused_it(machine):
    card = machine(cards=32512)
    card.neighbour(take=31200)
    message = assert_cured_by_advice(card, steps("malloc=622M cublas"), "neighbours")
    assert mib_after("the reserve kept", message) == 506


def test_a_job_that_would_fit_but_for_a_lesser_neighbour_is_told_of_it(machine):
    card = machine()
    neighbour = card.neighbour(take=2048)
    job = steps("malloc=10G malloc=4G")
    message = told(card, job, "too_big_to_share")
    assert f"pid {neighbour.pid}" in message
    assert mib_after("by at least", message) == 300
    neighbour.wait()
    assert_passes(card, job)


# ---- Too big ----


@pytest.mark.parametrize(
    ("text", "env"),
    [
        ("malloc=17G", {}),
        ("malloc=10G malloc=8G", {}),
        (f"{AS_PYTORCH} insist=10G insist=8G", {}),
        ("malloc=15G fft=2G", {"CUHEADROOM_RESERVE": "0"}),
        ("show malloc=15G fft=2G", {"CUHEADROOM_LEND": "all"}),
    ],
)
def test_a_job_that_is_too_big_is_told_by_how_much(machine, text, env):
    message = told(machine(), steps(text), "too_big", env=env)
    assert advice(message).startswith(HOPELESS)
    assert not machine().run(steps(text), shim=False).ok

    enough = 16384 + round(mib_after("by at least", message) + 11) // 2 * 2  # it is rounded
    assert machine(cards=enough).run(steps(text), shim=False).ok
    assert not machine(cards=enough - 24).run(steps(text), shim=False).ok


@pytest.mark.parametrize("nvml", [True, False])
def test_a_neighbours_memory_is_no_part_of_what_a_job_is_too_big_by(machine, nvml):
    card, job = machine(cards=8192, nvml=nvml), steps("malloc=8000M")
    card.neighbour(take=6144)
    message = told(card, job, "too_big")
    assert "even without the other processes" in message
    shortfall = round(mib_after("by at least" if nvml else "by up to", message))
    assert shortfall == 108 if nvml else 108 <= shortfall <= 640
    assert machine(cards=8192 + shortfall).run(job, shim=False).ok


def test_a_job_that_fits_only_without_its_libraries_is_not_sent_round_in_a_circle(machine):
    card = machine(cards=12288)
    job = steps("malloc=9000M malloc=2400M malloc=540M cublas")
    first = told(card, job, "reserve")
    assert HOPELESS in told(card, job, "too_big", env=advised(first))


def test_memory_that_the_driver_shows_and_will_not_give_is_not_blamed_on_the_reserve(machine):
    job = steps("malloc=15G malloc=600M")
    told(machine(unusable=200), job, "too_big", settings={"LEND": "all"})


# ---- Growth ----


def test_a_job_that_keeps_growing_is_told_its_rate(machine):
    job = steps("malloc=1G " + "malloc=256M sleep=500 " * 24 + "malloc=10G")
    message = told(machine(), job, "growth")
    assert mib_after("by", message) == pytest.approx(256 * 120, rel=0.4)
    assert mib_after("and has", message) == 7 * 1024
    assert 1024 < mib_after("It had", message) < 4096
    assert advice(message).startswith(HOPELESS)


def test_a_leak_too_fast_to_time_is_named_as_a_suspect(machine):
    card, job = machine(), steps("malloc=256M " * 70)
    message = told(card, job, "too_big", env=advised(told(card, job, "reserve")))
    assert "keeps from every step" in advice(message)
    assert_passes(card, steps("malloc=256M free " * 70))


@pytest.mark.parametrize(
    "text",
    ["malloc=10G malloc=8G", "malloc=256M " * 62 + "sleep=7000 malloc=256M"],
    ids=["few", "level"],
)
def test_no_leak_is_suspected_of_a_few_large_blocks_or_a_job_that_was_level(machine, text):
    assert "every step" not in told(machine(), steps(text), "too_big", settings={"LEND": "all"})


# ---- A framework that takes most of the card ----

FRAMEWORKS = {
    "JAX": ("xla_cuda_plugin.so", {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}),
    "TensorFlow": ("libtensorflow_framework.so.2", {"TF_FORCE_GPU_ALLOW_GROWTH": "true"}),
    "Theano": ("libgpuarray.so.3", {"THEANO_FLAGS": "gpuarray.preallocate=0"}),
}


@pytest.mark.parametrize("name", FRAMEWORKS)
@pytest.mark.parametrize("later", ["malloc=5G", "fft=5G"])
def test_a_framework_that_took_the_card_up_front_is_named_with_its_setting(machine, name, later):
    """tests/frameworks follows this advice with the real ones."""
    card = machine()
    file, setting = FRAMEWORKS[name]
    path = shutil.copy(JOBS / "xla_cuda_plugin.so", card.directory / file)
    job = steps(f"dlopen={path} malloc=12G own-calls {later}")
    message = told(card, job, "preallocation")
    assert f"{name} took 12 GiB of the 16 GiB" in message
    assert advised(message) == setting
    told(card, job, "too_big", env=setting)


def test_a_framework_that_outgrows_what_it_took_is_too_big(machine):
    told(machine(), steps(f"{AS_XLA} malloc=12G malloc=5G"), "too_big")


# ---- The reserve, the limit and the arena ----


@pytest.mark.parametrize(
    ("text", "env", "reason"),
    [
        ("malloc=10G malloc=5G malloc=500M cudnn", {}, "reserve"),
        (f"{AS_PYTORCH} cudnn insist=10G insist=5700M", {"CUHEADROOM_RESERVE": "1G"}, "reserve"),
        ("malloc=5G malloc=5G cudnn", {"CUHEADROOM_LIMIT": "4G"}, "limit"),
        ("malloc=1G fft=5G", {"CUHEADROOM_LIMIT": "4G"}, "limit"),
        ("malloc=1G malloc=12G", {"CUHEADROOM_ARENA": "8G"}, "arena"),
    ],
)
def test_what_the_card_could_have_given_is_let_through_by_the_setting(machine, text, env, reason):
    assert_cured_by_advice(machine(), steps(text), reason, env)


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("malloc=1G malloc=5G", {"LIMIT": "4G"}),
        (f"{AS_PYTORCH} cudnn insist=5G", {"LIMIT": "4G"}),
        ("malloc=1G", {"LIMIT": "8"}),  # less than the context
        ("malloc=301M", {"LIMIT": "500M"}),
        ("malloc=12345678901B", {"LIMIT": "25%"}),
        ("malloc=5G", {"LIMIT": "4G", "RESERVE": "40%"}),
        ("malloc=5G", {"LIMIT": "4G", "RESERVE": "2G"}),
        ("malloc=5G", {"LIMIT": "4G", "RESERVE": "0"}),
        ("malloc=5G", {"LIMIT": "4G", "LEND": "all"}),
        ("malloc=1G fft=5G", {"LIMIT": "4G"}),
    ],
)
def test_the_limit_that_is_named_suffices_as_it_is_printed(machine, text, settings):
    card = machine()
    message = told(card, steps(text), "limit", settings=settings)
    limit = re.search(r"A limit of (.+) lets", message)[1]
    assert_passes(card, steps(text), settings={**settings, "LIMIT": limit})
    if AS_PYTORCH not in text:  # which can borrow
        less = round(mib_after("A limit of", message)) - 32
        assert not card.run(steps(text), settings={**settings, "LIMIT": less}).ok


def test_no_limit_is_named_if_the_reserve_would_still_be_in_the_way(machine):
    card, job = machine(), steps("malloc=15500M")
    message = assert_cured_by_advice(card, job, "limit", {"CUHEADROOM_LIMIT": "4G"})
    assert "needs part of the reserve" in message and "A limit of" not in message
    told(card, job, "reserve", settings={"LIMIT": "100%"})


@pytest.mark.parametrize(
    ("text", "env"),
    [
        ("fill cudnn convolve", {"CUHEADROOM_LEND": "all"}),
        ("cudnn fill=insisting convolve", {}),
        ("cudnn fill convolve", {"CUHEADROOM_LEND": "always"}),
        ("malloc=free cudnn convolve", {"CUHEADROOM_RESERVE": "0"}),
        ("fill cudnn convolve", {"CUHEADROOM_LIMIT": "8G", "CUHEADROOM_RESERVE": "128M"}),
    ],
)
def test_a_job_that_takes_what_there_is_is_told_how_to_leave_room(machine, text, env):
    card = machine(convolution=500)
    if "CUHEADROOM_LIMIT" in env:
        text = "fill fft=500M"
    assert_cured_by_advice(card, steps(text), "filled_card", env)


# ---- Compute modes ----


@pytest.mark.parametrize("first", ["malloc=1M", "driver malloc=1M"])
def test_an_exclusive_card_names_who_has_it_and_waiting_cures(machine, first):
    card = machine(modes=3)
    owner = card.neighbour(take=100)
    message = told(card, steps(first), "exclusive")
    assert "is in exclusive mode" in message
    assert f"pid {owner.pid} cusim-card, user {getpass.getuser()}" in message
    owner.wait()
    assert_passes(card, steps(first))


def test_a_handle_that_finds_the_card_taken_says_so(machine):
    card = machine(modes=3)
    card.neighbour(take=100)
    assert "cudnnCreate failed" in told(card, cudnn_job("sys.exit(create())"), "exclusive")


def test_a_prohibited_card_says_so_and_the_card_that_is_named_cures(machine):
    card = machine(cards=[4096, 4096], modes=[2, 0])
    assert "prohibited" in assert_cured_by_advice(card, steps("malloc=1G cudnn"), "prohibited")


def test_a_job_that_goes_on_to_the_next_card_hears_nothing(machine):
    code = """
cuda, context = driver(), c_void_p()
cuda.cuInit(0)
assert [cuda.cuDevicePrimaryCtxRetain(byref(context), card) for card in (0, 1)] == [46, 0]
"""
    assert_passes(machine(cards=[4096, 4096], modes=[2, 0]), cudnn_job(code))


# ---- Capture, forks and loading ----


def test_a_handle_made_in_a_capture_says_to_run_a_step_first(machine):
    card = machine()
    code = """
runtime, stream = ctypes.CDLL("libcudart.so"), c_void_p()
def step():
    return 0 if handle else create()
runtime.cudaStreamCreate(byref(stream))
{warm_up}
runtime.cudaStreamBeginCapture(stream, 0)
sys.exit(step() != 0)
"""
    message = told(card, cudnn_job(code.format(warm_up="")), "capture", allow_violations=True)
    assert advice(message).startswith("Run one step before capturing")
    assert_passes(card, cudnn_job(code.format(warm_up="step()")))


FORKING = """
runtime, cuda, out = ctypes.CDLL("libcudart.so"), driver(), c_void_p()
def use():
    return {call}
{before}
if os.fork() == 0:
    print("status", use(), use(), flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("cuInit", "cuda.cuInit(0)"),
        ("cuCtxSetCurrent", "cuda.cuInit(0) * 0 if fresh else 0, cuda.cuCtxSetCurrent(None)"),
        ("cudaMalloc", "runtime.cudaMalloc(byref(out), c_size_t(1))"),
        ("Set", "runtime.cudaSetDevice(0)"),
        ("cudnnCreate", "create()"),
    ],
)
@pytest.mark.parametrize("before", ["allocate(1)", "cuda.cuInit(0)"])
def test_a_forked_child_is_told_once_at_its_first_failure(machine, name, call, before):
    card = machine()
    code = FORKING.format(call=call, before=f"fresh = False; {before}")
    message = explanation(card.run(cudnn_job(code), allow_violations=True))
    assert "before this process was forked" in message.splitlines()[0]
    assert name in message or before != "allocate(1)"

    forked_first = card.run(cudnn_job(FORKING.format(call=call, before="fresh = True")))
    assert forked_first.stdout.endswith(("status 0 0\n", "(0, 0)\n")), forked_first
    assert not forked_first.messages


def test_a_forked_child_that_only_tidies_up_hears_nothing(machine):
    code = FORKING.format(call="runtime.cudaFree(block)", before="block = allocate(1)")
    result = machine().run(cudnn_job(code), allow_violations=True)
    assert "status 3 3" in result.stdout and not result.messages, result


@pytest.mark.plain_build
@pytest.mark.parametrize("nvml", [True, False])
def test_a_library_loaded_late_says_so_and_preloading_cures(machine, nvml):
    card = machine(nvml=nvml)
    code = f"""
import ctypes, sys
for library in {str(LIBRARY)!r}, "libcudart.so", "libcudnn.so.9":
    ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
cuda, out = ctypes.CDLL(None), ctypes.c_void_p()
for mib in 256, 2:
    while cuda.cudaMalloc(ctypes.byref(out), ctypes.c_size_t(mib << 20)) == 0:
        pass
sys.exit(cuda.cudnnCreate(ctypes.byref(out)) != 0)
"""
    job = [sys.executable, "-S", "-c", code]
    result = card.run(job, shim=False)
    assert "loaded too late" in result.stderr and "other processes" not in result.stderr, result
    assert_passes(card, job, shim=False, env=advised(result.stderr))


def test_taking_the_second_installation_out_of_the_path_ends_the_blame_on_it(machine):
    card = machine(broken="cudnnCreate=1002")
    stray = shutil.copy(SIM / "libcudnn_graph.so.9", card.directory)
    job = cudnn_job("sys.exit(create() != 0)")
    message = told(card, job, "mismatch", env={"LD_LIBRARY_PATH": f"{card.directory}:{SIM}"})
    assert stray in message and str(SIM / "libcudnn.so.9") in message
    assert "another installation" not in told(card, job, "mismatch")


def test_a_cublaslt_from_another_installation_is_named(machine):
    card = machine(broken="cublasCreate_v2=1")
    stray = shutil.copy(SIM / "libcublasLt.so.13", card.directory)
    job = cudnn_job("""
ctypes.CDLL("libcublasLt.so.13")
allocate(1)
sys.exit(ctypes.CDLL("libcublas.so.13").cublasCreate_v2(byref(c_void_p())))
""")
    message = told(card, job, "mismatch", env={"LD_LIBRARY_PATH": f"{card.directory}:{SIM}"})
    assert stray in message and str(SIM / "libcublas.so.13") in message
    told(card, job, "unexplained")


def test_a_cache_in_a_directory_of_the_users_choice_is_not_to_be_deleted(machine):
    card = machine(broken="cudnnCreate")
    job = cudnn_job("allocate(1); sys.exit(create() != 0)")
    message = told(card, job, "kernel_cache", env={"CUDA_CACHE_PATH": card.directory})
    assert "to an empty directory" in advice(message) and "delete" not in message


def test_the_kernel_cache_is_suspected_only_until_it_has_been_deleted(machine):
    card = machine(broken="cudnnCreate")
    (card.directory / ".nv" / "ComputeCache").mkdir(parents=True)
    job = cudnn_job("allocate(1); sys.exit(create() != 0)")
    shutil.rmtree(advice(told(card, job, "kernel_cache")).split()[-1])
    assert "cache" not in told(card, job, "unexplained").replace(str(card.directory), "")


def test_the_command_shows_the_same_cause_and_advice(machine):
    card = machine()
    message = told(card, steps("cublas malloc=10G malloc=5G"), "reserve")
    shown = card.run([*COMMAND, "report", "told.json"], shim=False).stdout
    assert " ".join(message.split()[1:]) in " ".join(shown.split())
    assert "CUHEADROOM_RESERVE" not in shown and "no harm" not in shown


def test_the_manual_lists_every_reason():
    header = (ROOT / "shim/report/diagnosis.h").read_text()
    reasons = re.findall(r"X\([A-Z_]+, (\w+)\)", header.partition("#define REASONS")[2])
    manual = (ROOT / "docs/troubleshooting.md").read_text()
    table = manual.partition("| `reason` |")[2].partition("\n\n")[0]
    listed = re.findall(r"(?<=[|,] )`(\w+)`", table)
    assert reasons and sorted(listed) == sorted(reasons)


# ---- Any job on any card ----

PYTORCH = """
import sys, torch
kept = []
for step in sys.argv[1:]:
    if step.isdigit():
        kept.append(torch.empty(int(step) << 20))
    else:
        getattr(torch, step + "_handle")()
"""


def draw(seed):
    """Simulator's variables, a job, what a neighbour holds, and settings. Most such jobs fail."""
    dice = random.Random(seed)
    size = dice.choice([2048, 4096, 8192, 16384, 81920])
    costs = {name: dice.randrange(LOW[name], HIGH[name] + 1, 2) for name in LOW}
    neighbour = dice.choice([0, 0, size // 8, size // 2, size - 1200])
    room = dice.choice([size, size - neighbour]) - costs["context"]
    blocks = [max(room - dice.randrange(-200, 1400), 96) // 6 * 2] * 3
    kind = dice.choice(["malloc", "insist", "sized", "fill", "insisting", "back-off", "pytorch"])
    libraries = ["cublas", "cudnn"]
    if kind == "pytorch":
        words = [*blocks, *libraries]
        dice.shuffle(words)
        job = [sys.executable, "-S", "-c", PYTORCH, *words]
    else:
        taking = {
            "sized": ["malloc=free"],
            "fill": ["fill"],
            "insisting": ["fill=insisting"],
            "back-off": [f"back-off={size}M"],
        }.get(kind) or [f"{kind}={block}M" for block in blocks]
        libraries += dice.choice([[], ["convolve"], ["convolve", "nccl"]])
        early = dice.randrange(3)
        job = ["steps", *libraries[:early], *taking, *libraries[early:]]
    given = dice.choice([{}, {}, {"RESERVE": "64M"}, {"RESERVE": "25%"}, {"LEND": "all"}])
    env = {"PYTHONPATH": BUILD / "torch", **{f"CUHEADROOM_{k}": v for k, v in given.items()}}
    return {"cards": size, **costs}, job, neighbour, env


@pytest.mark.parametrize("seed", range(60))
def test_no_chain_of_advice_is_longer_than_two_steps(machine, seed):
    variables, job, taken, env = draw(seed)
    card = machine(**variables)
    neighbour = card.neighbour(take=taken) if taken else None
    for _ in range(3):
        result = card.run(job, env=env)
        if result.ok:
            return
        message = explanation(result)
        if HOPELESS in message:
            break
        assert advised(message), message
        env |= advised(message)
    else:
        pytest.fail(f"the advice had not ended after two steps: {env}")

    # That no setting helps must be true.
    if not taken or "Wait for" in message:
        for lend, reserve in ("all", "0"), ("never", "25%"), ("never", "50%"):
            tuned = {**env, "CUHEADROOM_LEND": lend, "CUHEADROOM_RESERVE": reserve}
            assert not card.run(job, env=tuned).ok, f"{message}\nbut it passes with {tuned}"
    if "Wait for" in message:
        neighbour.wait()
        assert "other processes" not in card.run(job, env=env).stderr
