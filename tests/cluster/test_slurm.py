"""The task prolog under a real Slurm."""

import pytest

from harness import GIB, SIM, state, wait_until

SHOW = 'echo "$LD_PRELOAD|$CUHEADROOM_LIMIT"'
SHOW_IN_STEP = f"/bin/sh -c '{SHOW}'"


@pytest.fixture
def node(machine):
    return machine(cards=[16384, 16384], context=320)


@pytest.fixture
def library(prefix):
    return prefix / "lib/libcuheadroom.so"


@pytest.fixture
def login(node, cluster):
    """Runs a command line as a user who has never heard of the shim."""

    def run(line, **variables):
        return node.run(["sh", "-c", line], shim=False, env={**cluster, **variables})

    return run


@pytest.fixture
def batch(node, login):
    """Runs a batch script, and returns the lines that it and any job it submits add to `shown`."""

    def run(options, *lines):
        (node.directory / "script").write_text("\n".join(["#!/bin/sh -e", *lines, ""]))
        result = login(f"sbatch --wait --open-mode=append --output=shown {options} script")
        output = (node.directory / "shown").read_text()
        assert result.ok, f"{result}{output}"
        return output.splitlines()

    return run


def test_a_job_that_dies_under_srun_is_cured(login):
    line = "srun --gres=gpu:1 steps fill cudnn convolve"
    assert "CUDNN_STATUS_INTERNAL_ERROR" in login(line, CUHEADROOM_DISABLE=1).stderr
    result = login(line)
    assert result.ok, result
    assert not result.messages


def test_two_tasks_share_one_limit(node, cluster):
    srun = ["srun", "--gres=shard:2", "--ntasks=2", "steps", "malloc=1G", "wait", "fill", "wait"]
    job = node.start(srun, shim=False, env=cluster)
    job.expect("waiting")
    job.expect("waiting")
    job.send()
    job.expect("waiting")
    job.expect("waiting")
    first, second = state.listed(node)
    assert first["job"] == second["job"]
    assert first["job"].isdigit()
    assert first["limit"] == second["limit"] == 8 * GIB
    assert 7 * GIB <= node.card()["peak"] <= 8 * GIB
    assert job.wait().ok


@pytest.mark.parametrize(
    ("gres", "limit"), [("gpu:1", ""), ("shard:1", "25.00%"), ("shard:4", "")], ids=str
)
def test_the_limit_is_the_jobs_share_of_the_card(login, library, gres, limit):
    assert login(f"srun --gres={gres} {SHOW_IN_STEP}").stdout == f"{library}|{limit}\n"


def test_a_cpu_job_gets_nothing(login):
    result = login("srun env")
    assert "SLURM_JOB_ID" in result.stdout
    assert "cuheadroom.so" not in result.stdout
    assert "CUHEADROOM_LIMIT" not in result.stdout


def test_steps_keep_the_jobs_limit_and_add_the_library_once(batch, library):
    shown = batch(
        "--gres=shard:3",
        SHOW,
        f"srun {SHOW_IN_STEP}",
        f"srun --gres=shard:1 {SHOW_IN_STEP}",
        f"srun --gres=shard:1 --export=NONE {SHOW_IN_STEP}",
    )
    assert shown == 4 * [f"{library}|75.00%"]


def test_a_step_under_salloc_gets_the_jobs_limit(login, library):
    result = login(f"salloc --gres=shard:3 srun --gres=shard:1 {SHOW_IN_STEP}")
    assert result.stdout == f"{library}|75.00%\n"


@pytest.mark.parametrize(("gres", "limit"), [("gpu:1", ""), ("shard:1", "25.00%")], ids=str)
def test_a_job_submitted_by_another_does_not_inherit_its_limit(node, batch, library, gres, limit):
    batch("--gres=shard:3", f"sbatch --gres={gres} --output=inner --wrap '{SHOW}'")
    inner = node.directory / "inner"
    assert wait_until(lambda: inner.exists() and inner.read_text()) == f"{library}|{limit}\n"


@pytest.mark.parametrize("separator", [":", " "])
def test_other_preloads_are_kept_behind_the_library(login, library, separator):
    others = separator.join([str(SIM / "libnvidia-ml.so.1"), "libm.so.6"])
    result = login(f"srun --gres=gpu:1 {SHOW_IN_STEP}", LD_PRELOAD=others)
    assert result.stdout == f"{library}:{others}|\n"


@pytest.mark.parametrize("sanitizer", ["libasan.so.8", "libclang_rt.tsan-x86_64.so"])
def test_a_sanitizer_stays_first(node, prefix, library, sanitizer):
    task = {"SLURM_JOB_ID": 1, "SLURM_STEP_GPUS": 0, "LD_PRELOAD": f"/missing/{sanitizer}"}
    result = node.run([prefix / "share/cuheadroom/slurm-task-prolog"], shim=False, env=task)
    assert f"export LD_PRELOAD=/missing/{sanitizer}:{library}\n" in result.stdout


def test_a_users_own_limit_is_kept(login, library):
    result = login(f"srun --gres=shard:2 {SHOW_IN_STEP}", CUHEADROOM_LIMIT="1G")
    assert result.stdout == f"{library}|1G\n"


def test_a_mistyped_limit_leaves_the_job_its_share(login, batch):
    submitted = login("srun --gres=shard:1 steps ask=6G", CUHEADROOM_LIMIT="1,5G").output
    in_script = batch("--gres=shard:1", "export CUHEADROOM_LIMIT=1,5G", "steps ask=6G")
    for output in submitted, "\n".join(in_script):
        assert "refused" in output and "The limit stays at 25%." in output


def test_a_user_can_opt_out(login):
    assert login(f"srun --gres=shard:2 {SHOW_IN_STEP}", CUHEADROOM_DISABLE=1).stdout == "|\n"


@pytest.mark.parametrize(
    ("per_card", "limit"), [("3", "66.66%"), ("", None), ("0", None), ("many", None)], ids=str
)
def test_with_no_controller_the_prolog_goes_by_the_step(node, prefix, per_card, limit):
    (node.directory / "scontrol").symlink_to("/bin/false")
    task = {"SLURM_JOB_ID": 1, "SLURM_STEP_GPUS": 0, "SLURM_SHARDS_ON_NODE": 2}
    prolog = [prefix / "share/cuheadroom/slurm-task-prolog", per_card]
    result = node.run(prolog, shim=False, env={**task, "PATH": f"{node.directory}:/usr/bin:/bin"})
    assert (result.returncode, result.stderr) == (0, "")
    exports = dict(line.split("=", 1) for line in result.stdout.splitlines())
    assert exports.get("export CUHEADROOM_LIMIT") == limit
