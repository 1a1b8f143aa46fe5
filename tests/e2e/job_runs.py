"""Running the test jobs without the shim, and under it in each of the pool's modes."""

import re

import pytest

from harness import JOBS, MIB

# The small arena has to grow for most jobs; the large one takes all that it is offered.
MODES = {"default": {}, "small-arena": {"ARENA": "10%"}, "full-arena": {"ARENA": "100%"}}
in_every_mode = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)

# Both ends of the costs that users report, in MiB.
LOW = {"context": 270, "cublas": 94, "cudnn": 84, "handle": 8, "convolution": 150, "nccl": 540}
HIGH = {"context": 640, "cublas": 316, "cudnn": 264, "handle": 10, "convolution": 500, "nccl": 690}

# After one of these steps, the job's memory calls come from a library named as that framework's is.
AS_PYTORCH = f"dlopen={JOBS / 'libc10_cuda.so'}"
AS_XLA = f"dlopen={JOBS / 'xla_cuda_plugin.so'}"
AS_CUPY = f"dlopen={JOBS / 'cupy_backends/cuda/api/runtime.cpython-312-x86_64-linux-gnu.so'}"
# This one loads PyTorch's library and makes no call through it.
IMPORT_TORCH = f"import={JOBS / 'libc10_cuda.so'}"

CUDNN_ERROR = "CUDNN_STATUS_INTERNAL_ERROR"
CREATE_FAILED = f"cudnnCreate failed: {CUDNN_ERROR}"


def steps(text, program="steps"):
    return [program, *text.split()]


def assert_passes_quietly(machine, command, settings):
    result = machine.run(command, settings=settings)
    assert result.ok, f"should pass under the shim with {settings}:\n{result}"
    assert not result.messages, f"should hear nothing with {settings}:\n{result}"
    return result


def assert_cured(machine, command, error, full_arena=True):
    """The job fails with `error` without the shim, and passes with it in every mode.

    Returns the Result under the shim with no setting.

    `full_arena=False` is for a job that counts on memory which it was offered and did not take: an
    arena of 100% has taken that, and keeps it from other processes, contexts and libraries.
    """
    result = machine.assert_cured(command, error)
    assert_passes_quietly(machine, command, MODES["small-arena"])
    if full_arena:
        assert_passes_quietly(machine, command, MODES["full-arena"])
    return result


def shown(result):
    """What each `show` step printed, as {"free", "total", "device_total"} in MiB."""
    assert result.ok, result
    lines = [re.findall(r"(\w+)=(\d+)", line) for line in result.stdout.splitlines()]
    return [{name: int(value) / MIB for name, value in line} for line in lines if line]


def kept(result):
    """For each `idle` step, whether the pool kept its block."""
    lines = result.stdout.splitlines()
    return [line == "kept" for line in lines if line in ("kept", "not kept")]


def transcript(result):
    """A scenario's output without its remarks, which may differ from run to run."""
    return [line for line in result.stdout.splitlines() if not line.startswith("# ")]


def assert_premises_met(result):
    """The scenario had the idle blocks and the held reserve that it is about."""
    assert "# premise not met" not in result.stdout, result


def paused(machine, text, **options):
    """Starts a job whose steps end in `wait`, and returns it once it is there."""
    process = machine.start(steps(f"{text} wait"), **options)
    process.expect("waiting")
    return process
