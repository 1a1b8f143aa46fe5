"""Both ways to `pip install`, each into a fresh venv. `make test-install` builds the wheel."""

import os
import platform
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from harness import BUILD, ROOT, STAGE

JOB = ["steps", "fill", "cudnn", "convolve"]


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture
def wheel():
    (only,) = (BUILD / "dist").glob("*.whl")
    return only


def install(python, venv, *requirement):
    output(python, "-m", "venv", venv)
    output(venv / "bin/python", "-m", "pip", "install", *requirement, cwd=venv)


def assert_works(host, venv):
    command = venv / "bin/cuheadroom"

    def run(*words):
        result = host.run(words, shim=False)
        assert result.ok and not result.messages, result
        return result.stdout.strip()

    assert "CUDNN_STATUS_INTERNAL_ERROR" in host.run(JOB, shim=False).stderr
    run(command, "run", "--reserve", "1G", "--", *JOB)
    ignoring = ["sh", "-c", "trap '' PIPE; exec \"$@\" grep SigIgn /proc/self/status", "sh"]
    assert run(*ignoring, command, "run") == run(*ignoring)
    library = run(command, "path")
    assert os.path.realpath(library).startswith(f"{venv.resolve()}/")
    run("env", f"LD_PRELOAD={library}", *JOB)

    assert "would be active" in run(command, "doctor")
    run(command, "run", "--report", "report.json", *JOB)
    assert "cuDNN" in run(command, "report", "report.json")
    run(command, "report", "report.json", "--html", "report.html")
    for subcommand in ("config", "ps", "metrics"):
        run(command, subcommand)
    asking = [venv / "bin/python", "-c", "import cuheadroom; print(cuheadroom.is_active())"]
    assert (run(*asking), run(command, "run", *asking)) == ("False", "True")
    run(command, "enable", venv)
    assert run("bash", "-c", '. "$0" && "$@"', venv / "bin/activate", *asking) == "True"
    version = "from importlib.metadata import version; print('cuheadroom', version('cuheadroom'))"
    assert run(command, "--version") == run(venv / "bin/python", "-c", version)


def assert_cluster_files_work(host, venv):
    def files(prefix):
        share = prefix / "share/cuheadroom"
        return {path.relative_to(share): os.access(path, os.X_OK) for path in share.rglob("*")}

    assert files(venv) == files(STAGE)
    library = venv / "lib/libcuheadroom.so"
    prolog = [venv / "share/cuheadroom/slurm-task-prolog"]
    exports = host.run(prolog, shim=False, env={"SLURM_JOB_ID": 1, "SLURM_JOB_GPUS": 0}).stdout
    assert f"export LD_PRELOAD={library}\n" in exports

    load = f"module use {venv}/share/cuheadroom/modulefiles; module load cuheadroom"
    script = f". /usr/share/lmod/lmod/init/bash; {load}; {' '.join(JOB)} && cuheadroom doctor"
    result = host.run(["bash", "-c", script], shim=False)
    assert result.ok and f"ok preload LD_PRELOAD has {library}" in " ".join(result.stdout.split())


def test_the_wheel_is_manylinux_for_any_python_and_needs_nothing(wheel):
    tag = f"manylinux_2_17_{platform.machine()}"
    assert "-py3-none-" in wheel.name and tag in wheel.name
    verdict = " ".join(output(os.environ["TEST_AUDITWHEEL"], "show", wheel).split())
    assert int(re.search(r'following platform tag: "manylinux_2_(\d+)_', verdict)[1]) <= 17

    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("/METADATA"))
        metadata = archive.read(name).decode()
        assert "cuheadroom/py.typed" in archive.namelist()
        packed = archive.read("cuheadroom_cli/libcuheadroom.so")
    assert "Requires-Python: >=3.8\n" in metadata and "Requires-Dist" not in metadata
    assert packed == (BUILD / "release/libcuheadroom.so").read_bytes()


@pytest.mark.parametrize("python", os.environ.get("TEST_PYTHONS", sys.executable).split())
def test_the_wheel_cures_a_job(machine, tmp_path, wheel, python):
    venv = tmp_path / "my project/venv"
    install(python, venv, "--no-index", wheel)
    assert_works(machine(), venv)


def test_an_install_from_a_git_url_cures_a_job(machine, tmp_path):
    # A repository of the working tree, so that uncommitted changes are tested too.
    source = tmp_path / "source"
    output("git", "init", "--quiet", source)
    git = ["git", f"--git-dir={source}/.git", f"--work-tree={ROOT}"]
    output(*git, "add", "--all", cwd=ROOT)
    output(*git, "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-qm.")

    venv = tmp_path / "venv"
    install(sys.executable, venv, f"git+{source.as_uri()}")
    shutil.rmtree(source)
    assert_works(machine(), venv)
    assert_cluster_files_work(machine(), venv)


def test_the_wheel_brings_the_cluster_files(machine, tmp_path, wheel):
    install(sys.executable, tmp_path / "venv", "--no-index", wheel)
    assert_cluster_files_work(machine(), tmp_path / "venv")
