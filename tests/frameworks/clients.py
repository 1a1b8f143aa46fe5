"""How a test runs one of the jobs."""

from pathlib import Path

HERE = Path(__file__).parent
CUDNN_ERROR = "CUDNN_STATUS_INTERNAL_ERROR"


def simulated(*words):
    """A command that runs on the stand-in libraries, with the frameworks' venv first on PATH."""
    return [HERE / "simulated", *words]


def job(name, *arguments, python="python"):
    return simulated(python, HERE / "jobs" / f"{name}.py", *arguments)
