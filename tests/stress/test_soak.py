"""`make soak`. SOAK_SEED picks another program."""

import os

import pytest

from harness.stress import CROWDS, DAEMONS, SETUPS, RandomProgram, assert_crowd_survives
from harness.trial import assert_random_jobs_only_observed

CALLS = 1_000_000
SEED = os.environ.get("SOAK_SEED", "100")


@pytest.mark.parametrize("setup", SETUPS)
def test_a_million_calls_match_and_leak_nothing(machine, setup):
    program = RandomProgram(machine, setup, seed=SEED, threads=8, rounds=5, calls=CALLS)
    assert program.assert_same_under_shim() >= CALLS


@pytest.mark.parametrize("setup", DAEMONS)
def test_a_daemon_writes_the_same_files_and_ends_the_same(machine, setup):
    seed = int(SEED) + DAEMONS.index(setup)
    program = RandomProgram(
        machine, setup, seed=seed, threads=3, rounds=5, calls=CALLS // 5, daemon=1
    )
    assert program.assert_same_daemon_under_shim() >= CALLS // 5


@pytest.mark.parametrize("insists", [False, True], ids=["no-loans", "loans"])
@pytest.mark.parametrize("setup", CROWDS)
def test_a_long_fight_over_a_full_card_loses_nothing(machine, setup, insists):
    assert_crowd_survives(machine, setup, insists, CALLS // 2, SEED)


def test_jobs_that_fill_the_card_cannot_tell_that_they_are_observed(machine):
    assert_random_jobs_only_observed(machine, SEED, count=500)
