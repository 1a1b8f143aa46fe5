"""Asking Python to empty a cache cannot hang or change a job. docs/asking-python.md has the rules.

The situations are in asking_job.py. `make test-pythons` runs them on other versions of Python.
"""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import BUILD

JOB = Path(__file__).with_name("asking_job.py")
PYTHONS = os.environ.get("TEST_PYTHONS", "").split()
CARD = {"cards": [4096, 4096], "cudnn": 1000, "cublas": 1000}
# Python warns of any fork beside a thread, and the shim's background thread is one.
ENVIRONMENT = {"PYTHONPATH": BUILD / "torch", "PYTHONWARNINGS": "ignore:This process"}
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}


@pytest.fixture(
    params=PYTHONS or [sys.executable], ids=lambda path: "".join(Path(path).parts[-3:-2])
)
def python(request):
    return request.param


@pytest.fixture
def run(machine, python):
    def run(situation, env=(), **options):
        command = [python, JOB, situation]
        return machine(**CARD).run(command, env={**ENVIRONMENT, **dict(env)}, **options)

    return run


def config(python, name):
    code = f"import sysconfig; print(sysconfig.get_config_var({name!r}))"
    return subprocess.check_output([python, "-c", code], text=True).strip()


def assert_passed(result):
    assert result.ok and result.stdout == "passed\n", result
    # The shim explains a handle that fails, in a paragraph. Python must say nothing.
    assert "Traceback" not in result.stderr and "Exception ignored" not in result.stderr, result


def test_the_job_fails_without_the_shim_and_is_cured_in_silence(machine, python):
    result = machine(**CARD).assert_cured([python, JOB, "cure"], "gets_handle", env=ENVIRONMENT)
    assert result.output == "passed\n"


@pytest.mark.parametrize("situation", ["own_thread", "no_trace", "no_finalisers"])
def test_the_job_cannot_tell_that_it_was_asked(run, situation):
    assert_passed(run(situation))


def test_no_context_is_made(run):
    result = run("cure_on_second_card")
    assert_passed(result)
    assert result.stats["contexts"] == 1


def test_a_framework_that_has_not_started_cuda_is_left_alone(run):
    assert_passed(run("not_initialised"))


def test_what_empty_cache_raises_is_dropped(run):
    assert_passed(run("raises"))


def test_the_asking_thread_does_not_wait_for_itself(run):
    assert_passed(run("starved_while_emptying"))


def test_a_thread_that_holds_the_gil_does_not_ask(run):
    assert_passed(run("gil_held"))


def test_nobody_asks_once_there_has_been_a_sub_interpreter(run):
    assert_passed(run("sub_interpreter"))


def test_asking_is_given_up_for_good_if_the_gil_is_held_by_a_thread_that_waits_for_the_asker(run):
    assert_passed(run("gil_owner_waits", timeout=50))  # short of the minute that ends any asking


def test_sixteen_starved_threads_share_one_asking(run):
    assert_passed(run("sixteen_threads"))


def test_pytorchs_allocator_does_not_wait_behind_an_asking_that_needs_its_lock(run):
    assert_passed(run("allocator_starved_too", timeout=50))


@pytest.mark.parametrize(
    "situation",
    [
        "during_capture",
        "capture_begins_before_the_wait",
        "capture_begins_with_the_wait",
        "capture_begins_while_loading",
        "capture_begins_while_emptying",
    ],
)
def test_a_capture_stays_valid(run, situation):
    assert_passed(run(situation))


def test_emptying_the_cache_unguarded_unmaps_what_a_second_card_is_using(run):
    result = run("second_card_unguarded", env=EXPANDABLE, shim=False, allow_violations=True)
    assert result.ok and result.violations


@pytest.mark.parametrize("situation", ["second_card", "second_card_used_meanwhile"])
def test_kernels_on_a_second_card_keep_their_memory(run, situation):
    assert_passed(run(situation, env=EXPANDABLE))


@pytest.mark.skipif(not PYTHONS, reason="takes a minute, so it is left to `make test-pythons`")
def test_asking_is_given_up_for_good_if_a_kernel_waits_for_the_asker(machine):
    command = [sys.executable, JOB, "kernel_waits_for_the_starved_thread"]
    assert_passed(machine(**CARD).run(command, env=ENVIRONMENT, timeout=110))


def test_a_forked_child_does_not_ask(run):
    assert_passed(run("forked_child"))


def test_a_child_forked_during_an_asking_inherits_none_of_it(run):
    assert_passed(run("fork_while_emptying"))


def test_finalisation_lets_an_asking_finish(run):
    assert_passed(run("exit_while_emptying"))


def test_finalisation_waits_even_for_a_first_asking_that_began_during_atexit(run, python):
    result = run("exit_while_emptying_from_atexit")
    assert result.ok and not result.stderr, result
    # A free-threaded build does not wait. From 3.14 it parks the thread, which does no harm.
    if "t" not in config(python, "abiflags"):
        assert_passed(result)


def test_an_asking_that_is_stuck_does_not_keep_the_process_alive(run):
    assert_passed(run("exit_while_stuck"))


def test_a_finalising_interpreter_is_not_asked(run):
    assert_passed(run("starved_while_finalising"))


@pytest.mark.parametrize("situation", ["ctrl_c_while_asking", "starved_after_ctrl_c"])
def test_ctrl_c_still_ends_the_job(run, situation):
    result = run(situation)
    assert (result.returncode, result.stdout) == (-signal.SIGINT, "passed\n"), result
    assert result.stderr.count("Traceback") == 1, result
    assert result.stderr.endswith("KeyboardInterrupt\n"), result


# ---- From a program in C ----

CACHE = "cache:3000"
IMPORT = "run:import torch; torch.cuda.init()"


@pytest.fixture
def host(machine, python):
    """Runs python-host, and returns how each handle fared. {} in a step stands for libpython."""
    home, directory, version = (
        config(python, name) for name in ("installed_base", "LIBDIR", "LDVERSION")
    )
    library = f"{directory}/libpython{version}.so"
    if not Path(library).exists():
        pytest.skip(f"there is no {library}")

    def host(*steps):
        command = ["python-host", *(step.format(library) for step in steps)]
        # Python leaves its own memory to the exit.
        variables = {**ENVIRONMENT, "PYTHONHOME": home, "LSAN_OPTIONS": "detect_leaks=0"}
        result = machine(**CARD).run(command, env=variables)
        assert result.ok, result
        return result.stdout.split(), result.calls("cuThreadExchangeStreamCaptureMode")

    return host


def test_with_no_python_the_call_fails_as_it_would_have(machine):
    result = machine(**CARD).assert_unharmed(
        ["python-host", CACHE, "handle"], same_output=True, settings={"LOG": "quiet"}
    )
    assert result.stdout == "failed\n"


def test_an_embedded_python_is_asked_once_it_has_started(host):
    steps = ("load:{}", CACHE, "handle", "start", IMPORT, "cache:2", "handle")
    assert host(*steps) == (["failed", "made"], 1)


def test_a_python_that_is_loaded_late_is_found(host):
    a_second = "run:import time; time.sleep(1)"
    steps = (CACHE, "handle", "load:{}", "start", IMPORT, a_second, "cache:2", "handle")
    assert host(*steps) == (["failed", "made"], 1)


def test_an_embedded_python_is_not_asked_once_it_has_ended(host):
    steps = ("load:{}", "start", IMPORT, CACHE, "finalise", "handle", "unload", "handle")
    assert host(*steps) == (["failed", "failed"], 0)


def test_a_python_outside_the_global_scope_is_not_asked(host):
    assert host("load-local:{}", "start", CACHE, "handle") == (["failed"], 0)


def test_a_cancelled_thread_finishes_its_call(host):
    # A wait that ends before the thread has slept is no cancellation point.
    slowly = "run:import time; torch.cuda.is_initialized = lambda: not time.sleep(0.2)"
    assert host("load:{}", "start", IMPORT, slowly, CACHE, "cancelled-handle") == (["made"], 1)
