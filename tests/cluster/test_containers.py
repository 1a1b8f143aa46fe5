"""Apptainer is really run. Docker's command line and the Kubernetes manifest are only checked."""

import json
import os
import sys

import pytest

from harness import GIB, JOBS, SIM, state


@pytest.fixture
def node(machine):
    return machine(context=320)


@pytest.fixture
def recipes(prefix):
    return prefix / "share/cuheadroom"


@pytest.fixture
def apptainer_options(node):
    """A bare image that borrows this machine's glibc, the simulator and its cards.

    It runs without capabilities, as a user's would. For root, Apptainer otherwise asks for all.
    """
    image = node.directory / "image"
    for name in ("usr", "etc", "tmp", "var/tmp", "proc", "sys", "dev", "root"):
        (image / name).mkdir(parents=True)
    for name in ("bin", "lib", "lib64"):
        (image / name).symlink_to(f"usr/{name}")
    binds = ["/usr", SIM, JOBS, node.directory / ".harness"]
    return [
        *("--no-mount", "tmp,cwd,home", "--pwd", "/", "--pid", "--no-privs"),
        *("--bind", ",".join(map(str, binds)), "--env", f"LD_LIBRARY_PATH={SIM}", image),
    ]


def test_apptainer_cures_a_job(node, recipes, apptainer_options):
    job = [*apptainer_options, JOBS / "steps", "fill", "cudnn", "convolve"]
    without = node.run(["apptainer", "exec", *job], shim=False)
    assert "CUDNN_STATUS_INTERNAL_ERROR" in without.stderr, without
    result = node.run([recipes / "apptainer-exec", *job], shim=False)
    assert result.ok, result
    assert not result.messages


def test_containers_with_pids_of_their_own_share_one_limit(node, recipes, apptainer_options):
    options = {"shim": False, "settings": {"LIMIT": "8G", "JOB": "one"}}
    steps = [recipes / "apptainer-exec", *apptainer_options, JOBS / "steps"]
    node.start([*steps, "malloc=4G", "wait"], **options).expect("waiting")
    node.start([*steps, "fill", "wait"], **options).expect("waiting")
    assert 7 * GIB <= node.card()["peak"] <= 8 * GIB
    assert [process["job"] for process in state.listed(node)] == ["one", "one"]


def test_a_limit_mistyped_in_the_container_does_not_lift_the_hosts(
    node, recipes, apptainer_options
):
    job = ["env", "CUHEADROOM_LIMIT=1,5G", JOBS / "steps", "ask=6G"]
    command = [recipes / "apptainer-exec", *apptainer_options, *job]
    result = node.run(command, shim=False, settings={"LIMIT": "4G"})
    assert "refused" in result.stdout and "The limit stays at 4G." in result.stderr, result


def test_docker_is_given_the_library_the_settings_and_the_users_words(node, recipes, prefix):
    mock = node.directory / "docker"
    mock.write_text(f"#!{sys.executable}\nimport json, sys\nprint(json.dumps(sys.argv[1:]))\n")
    mock.chmod(0o755)
    config = node.directory / "site.conf"
    config.touch()
    result = node.run(
        [recipes / "docker-run", "--rm", "image", "two words"],
        shim=False,
        settings={"LIMIT": "8G", "CONFIG": config},
        env={"PATH": f"{node.directory}:{os.environ['PATH']}"},
    )
    run, *options, rm, image, words = json.loads(result.stdout)
    assert (run, rm, image, words) == ("run", "--rm", "image", "two words")
    assert set(zip(options[::2], options[1::2])) == {
        ("--gpus", "all"),
        ("--volume", f"{prefix}/lib/libcuheadroom.so:/opt/cuheadroom/libcuheadroom.so:ro"),
        ("--volume", f"{node.state}:{node.state}"),
        ("--env", "LD_PRELOAD=/opt/cuheadroom/libcuheadroom.so"),
        ("--env", "CUHEADROOM_LIMIT"),
        ("--env", "_CUHEADROOM_LIMIT=8G"),
        ("--env", "CUHEADROOM_STATE"),
        ("--volume", f"{config}:/etc/cuheadroom.conf:ro"),
        ("--env", "CUHEADROOM_CONFIG"),
        ("--env", "CUHEADROOM_CONFIG=/etc/cuheadroom.conf"),
    }
    assert options[-1] == "CUHEADROOM_CONFIG=/etc/cuheadroom.conf", "the later option wins"


def test_the_kubernetes_manifest_meets_the_schema(node, recipes):
    result = node.run(["kubernetes-validate", "--strict", recipes / "kubernetes.yaml"], shim=False)
    assert result.ok, result
    assert "passed" in result.output
