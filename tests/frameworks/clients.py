"""How a test runs one of the jobs."""

from pathlib import Path

from harness import BUILD

HERE = Path(__file__).parent
CUDNN_ERROR = "CUDNN_STATUS_INTERNAL_ERROR"
CUBLAS_ERROR = "CUBLAS_STATUS_ALLOC_FAILED"

ALLOCATORS = {
    "default": {},
    "expandable": {"PYTORCH_ALLOC_CONF": "expandable_segments:True"},
    "async": {"PYTORCH_ALLOC_CONF": "backend:cudaMallocAsync"},
    "no-cache": {"PYTORCH_NO_CUDA_MEMORY_CACHING": 1},
}
PLAIN_ALLOCATOR = BUILD / "frameworks" / "plain_allocator.so"
# The networks are tiny, and so is the workspace that cuDNN asks a framework for.
COSTS = {"workspace": 4}


def simulated(*words):
    """A command that runs on the stand-in libraries, with the frameworks' venv first on PATH."""
    return [HERE / "simulated", *words]


def job(name, *arguments, python="python"):
    return simulated(python, HERE / "jobs" / f"{name}.py", *arguments)


def figures(result, name):
    """The whole numbers on each line of a job's output that starts with `name`."""
    lines = (line.split() for line in result.stdout.splitlines())
    return [[int(word) for word in words if word.isdigit()] for words in lines if name in words[:1]]


def assert_trained(result):
    assert result.stdout.count("step ") == 3, result
    assert result.stdout.endswith("finished\n"), result
