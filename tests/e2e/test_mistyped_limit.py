"""A mistyped CUHEADROOM_LIMIT never lifts the one that the job was given, by any route.

tests/cluster has the real Slurm and Apptainer.
"""

import json

import pytest

from harness import COMMAND, LIBRARY, STAGE

RECIPES = STAGE / "share/cuheadroom"
ONE_SHARD = {"SLURM_JOB_ID": 1, "SLURM_JOB_GPUS": 0, "SLURM_SHARDS_ON_NODE": 1}
TYPO = ["env", "CUHEADROOM_LIMIT=1,5G"]
JOB = ["steps", "ask=6G"]

# Each runs what follows the word "image". Docker passes in only the variables that it is told to.
RUNTIMES = {
    "apptainer": """
while [ "$1" != image ]; do [ "$1" = --env ] && export "$2"; shift; done
shift; exec "$@"
""",
    "docker": f"""
unset _CUHEADROOM_LIMIT
while [ "$1" != image ]; do [ "$1" = --env ] && export "$2"; shift; done
shift; LD_PRELOAD={LIBRARY} exec "$@"
""",
}

pytestmark = pytest.mark.plain_build


@pytest.fixture
def node(machine):
    """Its controller does not answer, and its container runtimes are stand-ins."""
    node = machine(cards=[16384])
    for name, script in {"scontrol": "exit 1", **RUNTIMES}.items():
        (node.directory / name).write_text(f"#!/bin/sh\n{script}\n")
        (node.directory / name).chmod(0o755)
    return node


def run(node, command, variables, shim=False):
    path = f"{node.directory}:{node.environment()['PATH']}"
    return node.run(command, shim=shim, env={**variables, "PATH": path})


def after_prolog(node, **variables):
    """The variables of a task, changed as Slurm would change them."""
    result = run(node, [RECIPES / "slurm-task-prolog", 4], variables)
    assert result.ok, result
    for line in result.stdout.splitlines():
        verb, _, rest = line.partition(" ")
        name, _, value = rest.partition("=")
        variables[name] = {"export": value, "unset": None}[verb]
    return variables


def assert_held(result, limit):
    assert "refused" in result.stdout, result
    assert "CUHEADROOM_LIMIT=1,5G is not valid" in result.messages[0]
    assert result.messages[0].endswith(f" The limit stays at {limit}.")


def test_a_job_that_was_given_no_limit_has_none(node):
    result = node.run([*TYPO, *JOB])
    assert "granted" in result.stdout and result.messages[0].endswith("The default applies.")


def test_a_mistake_at_submission_leaves_the_job_and_its_steps_their_share(node):
    job = after_prolog(node, **ONE_SHARD, CUHEADROOM_LIMIT="1,5G")
    assert_held(run(node, JOB, job), "25%")
    assert_held(run(node, JOB, after_prolog(node, **job)), "25%")


@pytest.mark.parametrize("submitted", [None, "12G"])
def test_a_mistake_in_the_batch_script_leaves_the_job_its_share(node, submitted):
    job = after_prolog(node, **ONE_SHARD, CUHEADROOM_LIMIT=submitted)
    assert_held(run(node, [*TYPO, *JOB], job), "25%")


def test_a_job_submitted_by_another_does_not_fall_back_on_its_share(node):
    first = after_prolog(node, **ONE_SHARD)
    second = after_prolog(node, **{**first, "SLURM_JOB_ID": 2, "SLURM_SHARDS_ON_NODE": None})
    assert "granted" in run(node, [*TYPO, *JOB], second).stdout


@pytest.mark.parametrize(
    ("variables", "options", "limit"),
    [
        ({}, ["--limit", "4G"], "4G"),
        ({"CUHEADROOM_LIMIT": "3G"}, [], "3G"),
        ({"CUHEADROOM_LIMIT": "3G"}, ["--limit", "12G"], "3G"),
        ({"CUHEADROOM_LIMIT": "12G", "_CUHEADROOM_LIMIT": "25%"}, ["--limit", "12G"], "25%"),
        ({"CUHEADROOM_LIMIT": "lots", "_CUHEADROOM_LIMIT": "lots"}, ["--limit", "4G"], "4G"),
    ],
)
def test_under_run_the_outermost_valid_limit_holds(node, variables, options, limit):
    assert_held(run(node, [*COMMAND, "run", *options, *TYPO, *JOB], variables), limit)


@pytest.mark.parametrize("script", ["docker-run", "apptainer-exec"])
def test_the_limit_holds_in_a_container(node, script):
    container = [RECIPES / script, "image"]
    inside = run(node, [*container, *TYPO, *JOB], {"CUHEADROOM_LIMIT": "4G"}, shim=True)
    assert_held(inside, "4G")
    job = after_prolog(node, **ONE_SHARD, CUHEADROOM_LIMIT="1,5G")
    assert_held(run(node, [*container, *JOB], job), "25%")


def test_config_shows_the_limit_that_holds_and_fails(node):
    job = after_prolog(node, **ONE_SHARD, CUHEADROOM_LIMIT="1,5G")
    result = run(node, [*COMMAND, "config", "--json"], job)
    values = {row["name"]: row["value"] for row in json.loads(result.stdout)["settings"]}
    assert (result.returncode, values["LIMIT"]) == (1, "25%")


@pytest.mark.parametrize("word", ["None", "off"])
def test_none_is_no_limit_but_does_not_lift_the_schedulers(node, word):
    job = ["env", f"CUHEADROOM_LIMIT={word}", *JOB]
    held = run(node, job, after_prolog(node, **ONE_SHARD))
    assert "refused" in held.stdout and f"LIMIT={word} does not lift" in held.messages[0], held
    assert held.messages[0].endswith(" The limit stays at 25%.")
    for copy in "", word:  # apptainer-exec copies whatever it finds
        free = run(node, job, {"_CUHEADROOM_LIMIT": copy}, shim=True)
        assert "granted" in free.stdout and not free.messages, free
