"""The rollout of docs/clusters.md, by the page's own commands, on a real Slurm of its own."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import slurm
from test_plain_apptainer import INSIDE, SHOW, apptainer, image, node  # noqa: F401 (fixtures)

from harness import BUILD, ROOT, wait_until

COMMAND = "/opt/cuheadroom/bin/cuheadroom"
DYING = "steps fill cudnn convolve"
GREEDY = "--gres=shard:1 steps ask=6G"
EXPORTER = Path("/var/lib/prometheus/node-exporter")


def commands_by_heading():
    _, *parts = re.split(r"^## (.*)$", (ROOT / "docs/clusters.md").read_text(), flags=re.MULTILINE)
    return {
        heading: re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
        for heading, text in zip(parts[::2], parts[1::2])
    }


@contextlib.contextmanager
def scratch_over(directory):
    """What is written there is gone afterwards, and is never seen outside our mount namespace."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:

        def mount(kind, options, target):
            subprocess.run(["mount", "-t", kind, "-o", options, kind, target], check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", target], check=True)

        mount("tmpfs", "mode=755", scratch)
        for name in ("upper", "work"):
            os.mkdir(f"{scratch}/{name}")
        layers = f"lowerdir={directory},upperdir={scratch}/upper,workdir={scratch}/work"
        mount("overlay", layers, directory)
        yield


class Site:
    def __init__(self, machine, variables):
        self._machine = machine
        self._variables = variables
        self.unread = commands_by_heading()

    def run(self, line, **variables):
        env = {**self._variables, "CUHEADROOM_CONFIG": None, **variables}
        return self._machine.run(["sh", "-ec", line], shim=False, env=env)

    def follow(self, heading):
        """Runs the next block of commands under that heading, in the checkout."""
        built = {"MAKEFLAGS": f"BUILD={os.path.relpath(BUILD, ROOT)}", "HOME": Path.home()}
        result = self.run(f"cd '{ROOT}'\n{self.unread[heading].pop(0)}", **built)
        assert result.ok, result
        return result.stdout

    def preloads(self):
        return self.run("srun --gres=gpu:1 printenv LD_PRELOAD").stdout.strip()

    def outcomes(self):
        jobs = json.loads(self.run(f"{COMMAND} history --json").stdout)["jobs"]
        return [job["outcome"] for job in sorted(jobs, key=lambda job: int(job["job"]))]


@pytest.fixture
def site(node):  # noqa: F811
    """A cluster with Apptainer and a node exporter's directory, that has never had the product."""
    with contextlib.ExitStack() as stack:
        for directory in ("/etc", "/opt", "/srv", EXPORTER):
            stack.enter_context(scratch_over(directory))
        for directory in ("/etc/slurm", "/etc/apptainer", "/etc/cron.d"):
            shutil.rmtree(directory, ignore_errors=True)
            os.mkdir(directory)
        conf = Path(shutil.which("apptainer")).parents[1] / "etc/apptainer/apptainer.conf"
        conf = shutil.copy(conf, "/etc/apptainer")
        variables = stack.enter_context(slurm.cluster(Path("/etc/slurm"), port=6827))
        yield Site(node, {**variables, "APPTAINER_CONFIG_FILE": conf})


def dies(result):
    return not result.ok and "CUDNN_STATUS_INTERNAL_ERROR" in result.stderr


def is_cured(result):
    return result.ok and not result.stderr


def test_the_whole_rollout_and_the_way_back(site, apptainer):  # noqa: F811
    def job(options="", command=DYING, **variables):
        return site.run(f"srun --gres=gpu:1 {options} {command}", **variables)

    contained = apptainer(f"/jobs/{DYING}")

    site.follow("Install")
    assert not site.preloads()

    for _ in range(3):
        site.follow("1. Observe")
    assert wait_until(site.preloads, "the prolog") == "/opt/cuheadroom/lib/libcuheadroom.so"
    for result in job(), job("--partition=debug"), job(command=contained):
        assert dies(result) and "would probably have cured" in result.stderr, result
    assert site.run(f"srun {GREEDY}").stdout == "granted\n"

    assert site.outcomes() == [*3 * ["would_be_saved"], "no_failure"]
    assert "would have been saved: The job left no room" in site.follow("2. Read the history")
    assert "<svg" in Path("/srv/cuheadroom.html").read_text()
    site.follow("2. Read the history")
    assert site.run(Path("/etc/cron.d/cuheadroom").read_text().partition(" root ")[2]).ok
    metrics = (EXPORTER / "cuheadroom.prom").read_text().splitlines()
    assert "cuheadroom_history_curable_failures_total 3" in metrics
    for name in ("prometheus-alerts.yaml", "grafana-dashboard.json"):
        assert Path("/opt/cuheadroom/share/cuheadroom", name).is_file()

    site.follow("3. Enable it for some")
    assert is_cured(job("--partition=debug"))
    assert is_cured(job("--partition=debug", contained))
    assert dies(job())
    assert is_cured(job(CUHEADROOM_OBSERVE=0))
    assert site.outcomes()[4:] == ["saved", "saved", "would_be_saved", "saved"]
    assert dies(job(SLURM_JOB_PARTITION="debug"))  # as inherited from a job that submits it
    assert dies(job("--partition=debug", CUHEADROOM_DISABLE=1))
    assert site.run(f"srun --partition=debug {GREEDY}").stdout == "refused\n"
    assert site.run(f"srun {GREEDY}").stdout == "granted\n"

    site.follow("4. Enable it for all")
    assert is_cured(job()) and is_cured(job("--partition=debug"))
    assert site.run(f"srun {GREEDY}").stdout == "refused\n"

    recorded = site.outcomes()
    site.follow("Backing out")
    for result in job(), job("--partition=debug"):
        assert dies(result) and not result.messages, result
    assert site.run(f"srun {GREEDY}").stdout == "granted\n"
    assert site.outcomes() == recorded

    site.follow("Backing out")
    wait_until(lambda: not site.preloads(), "jobs without the library")
    site.follow("Backing out")
    assert not [path for path in Path("/opt/cuheadroom").rglob("*") if path.is_file()]
    assert is_cured(job(command=apptainer("/jobs/steps cudnn convolve")))
    assert not any(site.unread.values())


def test_with_the_sites_script_no_container_loses_its_preloads(site, image, apptainer):  # noqa: F811
    def preloads(option, srun="srun --gres=gpu:1"):
        result = site.run(f"{srun} {apptainer(SHOW, option)}")
        assert result.ok and "PRELOAD" not in result.stderr, result
        return result.stdout.strip()

    for heading in ("Install", *3 * ["1. Observe"]):
        site.follow(heading)
    wait_until(site.preloads, "the prolog")
    protected = ["", "--no-eval", "--env-file /dev/null"]
    for option in protected:
        assert preloads(option) == INSIDE
    assert preloads("--compat") == preloads("--cleanenv") == preloads("", srun="srun") == ""

    (image / ".singularity.d/env/91-environment.sh").write_text("export LD_PRELOAD=libm.so.6\n")
    for option in protected:
        assert preloads(option) == f"{INSIDE}:libm.so.6"
    for option in ("--compat", "--cleanenv", "--contain", "--writable"):
        assert preloads(option) == "libm.so.6"
