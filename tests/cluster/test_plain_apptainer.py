"""The real `apptainer`, with no wrapper, under the module and under Slurm's task prolog."""

import shlex
import shutil
import subprocess

import pytest

from harness import JOBS, SIM

INSIDE = "/.singularity.d/libs/libcuheadroom.so"
SHOW = "sh -c 'echo $LD_PRELOAD'"


@pytest.fixture
def node(machine):
    return machine(cards=[16384, 16384], context=320)


@pytest.fixture
def image(node):
    """As Apptainer builds one, but empty: it borrows this machine's /usr."""
    root, image = node.directory / "root", node.directory / "image"
    for name in (
        "usr",
        "etc",
        "tmp",
        "var/tmp",
        "proc",
        "sys",
        "dev",
        "root",
        "sim",
        "jobs",
        "cards",
    ):
        (root / name).mkdir(parents=True)
    for name in ("passwd", "group", "hosts", "localtime", "resolv.conf"):
        (root / "etc" / name).touch()
    for name in ("bin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    assert node.run(["apptainer", "build", "--sandbox", image, root], shim=False).ok
    return image


@pytest.fixture
def apptainer(node, image):
    """A command line. The container has no /tmp of the host's, and so no installed library."""

    def line(command, options="", usr="/usr"):
        binds = [f"{usr}:/usr", f"{SIM}:/sim", f"{JOBS}:/jobs", f"{node.directory}/.harness:/cards"]
        variables = ["LD_LIBRARY_PATH=/sim", "CUSIM_STATE=/cards/cards", "CUSIM_STATS=/cards"]
        words = [
            "--no-mount",
            "tmp,cwd,home",
            "--pwd",
            "/",
            "--no-privs",
            "--bind",
            ",".join(binds),
        ]
        words += ["--env", ",".join([*variables, "CUHEADROOM_STATE=/cards"]), str(image)]
        return f"apptainer exec {options} {shlex.join(words)} {command}"

    return line


@pytest.fixture
def under_module(node, prefix):
    start = f". /usr/share/lmod/lmod/init/bash; module use {prefix}/share/cuheadroom/modulefiles"

    def run(line, **variables):
        script = f"{start}; module load cuheadroom; {line}"
        return node.run(["bash", "-c", script], shim=False, env=variables)

    return run


@pytest.fixture
def under_prolog(node, cluster):
    def run(line, **variables):
        srun = ["srun", "--gres=shard:2", "sh", "-c", line]
        return node.run(srun, shim=False, env={**cluster, **variables})

    return run


@pytest.fixture(params=["under_module", "under_prolog"])
def run(request):
    return request.getfixturevalue(request.param)


def printed(result):
    assert (result.returncode, result.stderr) == (0, ""), result
    return result.stdout.strip()


def test_a_job_is_cured_in_silence(node, run, apptainer):
    job = apptainer("/jobs/steps fill cudnn convolve")
    assert "CUDNN_STATUS_INTERNAL_ERROR" in node.run(["sh", "-c", job], shim=False).stderr
    printed(run(job))


def test_the_schedulers_limit_holds_inside(under_prolog, apptainer):
    answers = under_prolog(apptainer("/jobs/steps ask=5G ask=5G")).stdout
    assert answers.split() == ["granted", "refused"]


def test_a_sif_file_gets_the_library(node, under_module, image, apptainer):
    assert under_module(f"apptainer build image.sif {image}").ok
    assert printed(under_module(apptainer(SHOW).replace(str(image), "image.sif"))) == INSIDE


@pytest.mark.parametrize("option", ["--writable", "--contain"])
def test_a_container_without_the_sites_mounts_gets_it_too(under_module, apptainer, option):
    assert printed(under_module(apptainer(SHOW, option))) == INSIDE


def test_the_hosts_other_preloads_and_libraries_are_kept(run, apptainer):
    variables = {"LD_PRELOAD": "libm.so.6", "APPTAINER_CONTAINLIBS": "/etc/hostname"}
    line = apptainer("sh -c 'test -f /.singularity.d/libs/hostname && echo $LD_PRELOAD'")
    assert printed(run(line, **variables)) == f"{INSIDE}:libm.so.6"


def test_the_images_preloads_are_kept(under_module, image, apptainer):
    (image / ".singularity.d/env/91-environment.sh").write_text("export LD_PRELOAD=libm.so.6\n")
    assert printed(under_module(apptainer(SHOW))) == f"{INSIDE}:libm.so.6"
    assert printed(under_module(apptainer(SHOW, "--cleanenv"))) == "libm.so.6"


@pytest.mark.parametrize(
    ("before", "expected"),
    [("unset LD_PRELOAD", ""), ("export APPTAINERENV_LD_PRELOAD=libm.so.6", "libm.so.6")],
)
def test_a_users_own_choice_of_preloads_stands(under_module, apptainer, before, expected):
    assert printed(under_module(f"{before}; {apptainer(SHOW)}")) == expected


def test_a_users_own_file_of_variables_stands(node, run, apptainer):
    (node.directory / "own").write_text("OWN=kept\n")
    assert run(apptainer("printenv OWN"), APPTAINER_ENV_FILE="own").stdout == "kept\n"


def test_the_library_never_runs_without_the_hosts_settings_file(node, under_module, apptainer):
    config = node.directory / "cuheadroom.conf"
    config.write_text("LIMIT = 8G\n")
    hidden = under_module(apptainer(SHOW), CUHEADROOM_CONFIG=config)
    assert hidden.stdout == "\n" and "cannot see the settings file" in hidden.stderr
    job = apptainer("/jobs/steps ask=9G", f"--bind {config}")
    assert under_module(job, CUHEADROOM_CONFIG=config).stdout == "refused\n"


def test_an_image_with_musl_runs_without_the_library(node, under_module, apptainer):
    usr = node.directory / "musl"
    (usr / "bin").mkdir(parents=True)
    (usr / "lib").mkdir()
    shutil.copy("/lib/ld-musl-x86_64.so.1", usr / "lib")
    compile_shell = ["musl-gcc", "-x", "c", "-", "-o", usr / "bin/sh"]
    subprocess.run(compile_shell, input=b"int main(void) { return 0; }", check=True)
    assert not under_module(apptainer("sh", f"--env LD_PRELOAD={INSIDE}", usr)).ok
    result = under_module(apptainer("sh", usr=usr))
    assert result.ok and "/bin/sh cannot load it" in result.stderr, result


def test_no_eval_still_runs_the_job_and_the_wrapper_protects_it(under_module, prefix, apptainer):
    line = apptainer(SHOW, "--no-eval")
    assert under_module(line).ok
    result = under_module(
        line.replace("apptainer exec", f"{prefix}/share/cuheadroom/apptainer-exec")
    )
    assert result.stdout == f"{prefix}/lib/libcuheadroom.so\n" and "PRELOAD" not in result.stderr


@pytest.mark.parametrize(
    ("before", "option"),
    [
        ("LD_PRELOAD=", "--compat"),
        ("LD_PRELOAD=", "--no-eval"),
        ("APPTAINER_COMPAT=1", ""),
        ("APPTAINER_NO_EVAL=true", ""),
        ("APPTAINER_ENV_FILE=/dev/null", "--compat"),
    ],
)
def test_with_no_eval_the_images_preloads_can_stay(under_module, image, apptainer, before, option):
    (image / ".singularity.d/env/91-environment.sh").write_text("export LD_PRELOAD=libm.so.6\n")
    assert printed(under_module(f"{before} {apptainer(SHOW, option)}")) == "libm.so.6"


def test_unloading_the_module_leaves_nothing(under_module):
    assert printed(under_module("module unload cuheadroom; ! env | grep ^APPTAINER")) == ""
