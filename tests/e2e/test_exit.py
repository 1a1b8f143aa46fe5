"""However a job or its threads end, they end as they would without the shim."""

import json
import signal

import pytest
from job_runs import steps

from harness import JOBS, histories
from harness.telling import cudnn_job

STATUS = 7
FREED = "freed 0: 0\nfreed 1: 0\nfreed 2: 0\n"
SETUPS = {
    "default": {},
    "arena": {"ARENA": "64M"},
    "limit-and-report": {"LIMIT": "8G", "REPORT": "report.json"},
    "history": {"HISTORY": "/proc/self/cwd"},
}
setups = pytest.mark.parametrize("settings", SETUPS.values(), ids=SETUPS)


def assert_ends(host, way, settings, **options):
    result = host.run(["ending", *way], settings=settings, timeout=60, **options)
    assert (result.returncode, result.stdout) == (STATUS, FREED), result


# --- exit() from a signal handler


def terminated_in_malloc(host, job, handler="plain", **options):
    preload = [JOBS / "libexit_in_malloc.so"]
    process = host.start(job, preload=preload, env={"HANDLER": handler}, **options)
    process.expect("waiting")
    process.signal(signal.SIGTERM)
    return process.wait()


@pytest.mark.plain_build  # a sanitizer has its own malloc
@pytest.mark.parametrize("handler", ["plain", "nodefer"])
def test_exit_inside_malloc_still_explains_and_reports(machine, handler):
    host = machine(cards=[4096, 4096], stats=None)
    job = steps("device=1 malloc=1M device=0 cudnn ask=5G wait")
    settings = {"REPORT": "report.json", "HISTORY": host.directory}
    result = terminated_in_malloc(host, job, handler, settings=settings)
    assert result.returncode == STATUS
    assert [record["exit_status"] for record in histories.read_all(host.directory)] == [STATUS]
    report = json.loads((host.directory / "report.json").read_text())
    assert report["process"]["exit_status"] == STATUS
    assert [card["ordinal"] for card in report["cards"]] == [0, 1]
    assert len(result.messages) == 1


@pytest.mark.plain_build
@pytest.mark.parametrize("handler", ["plain", "nodefer", "no-stack"])
def test_exit_inside_malloc_explains_a_convolution_without_loading_nvml(machine, handler):
    host = machine(cards=[4096], convolution=5000, stats=None)
    code = "create(); convolve(); print('waiting', flush=True); input()"
    result = terminated_in_malloc(host, cudnn_job(code), handler)
    assert result.returncode == STATUS
    assert "cudnnConvolutionForward" in result.messages[0]


@pytest.mark.plain_build
@pytest.mark.parametrize("shim", [False, True])
def test_exit_fits_on_a_handlers_small_stack(machine, shim):
    settings = {"REPORT": "report.json"}
    host = machine(stats=None)
    result = terminated_in_malloc(
        host, steps("ask=50G wait"), "own-stack", shim=shim, settings=settings
    )
    assert result.returncode == STATUS


@pytest.mark.plain_build  # the thread sanitizer holds signals back
@setups
def test_exit_at_any_instruction_of_the_shim(machine, settings):
    host = machine()
    for tick in range(40):
        assert_ends(host, ["exit-in-shim", tick], settings)


@pytest.mark.plain_build
@setups
def test_exit_inside_any_call_that_reaches_the_driver(machine, settings):
    host = machine()
    assert_ends(host, ["exit-in-driver", 1], {}, shim=False)
    for call in range(1, 70):
        assert_ends(host, ["exit-in-driver", call], settings)


# --- Threads that end


@pytest.mark.plain_build  # the sanitizers lose track of a thread cancelled in a wait
@setups
def test_a_thread_cancelled_in_the_driver_leaves_nothing_locked(machine, settings):
    assert_ends(machine(), ["cancel", 100], settings)


@pytest.mark.plain_build  # the thread sanitizer's own thread keeps the process alive
@setups
@pytest.mark.parametrize(
    "way",
    [
        "main-ends-last",
        "main-ends-first",
        "main-ends-before-cuda",
        "main-ends-slowly",
        "forked-thread-returns",
    ],
)
def test_a_process_ends_with_the_jobs_last_thread_and_no_sooner(machine, way, settings):
    host = machine()
    host.assert_unharmed(["ending", way], same_output=True, settings=settings)
    if "REPORT" in settings:
        assert (
            json.loads((host.directory / "report.json").read_text())["process"]["exit_status"] == 0
        )


@pytest.mark.plain_build
def test_a_process_whose_main_has_ended_still_hears_signals(machine):
    job = machine().start(["ending", "main-ends-first"])
    job.expect("waiting")
    job.signal(signal.SIGTERM)
    assert job.wait().returncode == -signal.SIGTERM


def test_an_ordinary_exit_writes_the_last_report(machine):
    host = machine()
    host.run(steps("malloc=1M exit=3"), settings={"REPORT": "report.json"})
    assert json.loads((host.directory / "report.json").read_text())["process"]["exit_status"] == 3
