"""`make demo`. The machine's simulated card plays the part of a real one."""

import re
import sys

import pytest
from job_runs import CUDNN_ERROR

from harness import BUILD, JOBS, LIBRARY, ROOT

pytestmark = pytest.mark.plain_build  # the scripts set LD_PRELOAD themselves

DEMO = [ROOT / "tests/gpu/demo"]


def run_demo(machine, **variables):
    result = machine.run(DEMO, shim=False, env={"BUILD": BUILD, **variables})
    assert result.ok, result
    _, without, cured = result.stdout.split("\n\n")[:3]
    assert f"cudnnCreate failed: {CUDNN_ERROR}" in without
    assert "a first convolution" in cured and "failed" not in cured
    assert "Cured" in result.stdout
    # Free as the job sees it, and on the card, once the job has filled it.
    assert re.search(r"cache.* 0 MiB +0 MiB", without), result
    assert re.search(r"cache.* 0 MiB +[1-9]\d+ MiB", cured), result
    return result.stdout.splitlines()[0]


def test_demo_uses_an_idle_gpu(machine):
    gpu = machine(cards=4096, used=200)
    assert run_demo(gpu).startswith("On the GPU")
    assert gpu.card()["peak"] > gpu.card()["total"] * 0.99


@pytest.mark.parametrize("trouble", [{"cards": 0}, {"nvml": 0}], ids=["no-card", "no-nvml"])
def test_demo_says_when_it_uses_the_simulator(machine, trouble):
    assert "SIMULATOR" in run_demo(machine(**trouble))


def test_demo_leaves_a_gpu_in_use_alone_unless_forced(machine):
    gpu = machine()
    gpu.neighbour(take=100)
    before = gpu.card()["peak"]
    assert "another process" in run_demo(gpu)
    assert gpu.card()["peak"] == before
    assert run_demo(gpu, FORCE=1).startswith("On the GPU")


def test_demo_ignores_the_users_own_settings(machine):
    run_demo(machine(), CUHEADROOM_DISABLE=1)


def test_gpu_check_leaves_a_gpu_in_use_alone(machine):
    gpu = machine()
    gpu.neighbour(take=100)
    before = gpu.card()["peak"]
    result = gpu.run([ROOT / "tests/gpu/check"], shim=False, env={"BUILD": BUILD})
    assert result.returncode == 2 and "FORCE=1" in result.stderr, result
    assert gpu.card()["peak"] == before


def test_gpu_check_says_why_it_skips_the_rows_that_need_pytorch(machine, tmp_path):
    (tmp_path / "gpu").mkdir()
    for path in (LIBRARY, BUILD / "gpu/probe", JOBS / "steps"):
        (tmp_path / ("" if path == LIBRARY else "gpu") / path.name).symlink_to(path)
    command = [ROOT / "tests/gpu/check", ROOT / "tests/gpu/pytorch-rows"]
    # The tests' own Python has no PyTorch.
    result = machine().run(command, shim=False, env={"BUILD": tmp_path, "PYTHON": sys.executable})
    assert result.ok, result
    rows = [line for line in result.stdout.splitlines() if line.startswith("  ")]
    assert rows, result
    assert all(re.fullmatch(r"  n/a .* skipped: no PyTorch with CUDA.*", row) for row in rows), (
        result
    )
