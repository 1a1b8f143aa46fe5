"""`make soak`. SOAK_SEED picks another program."""

import os

import pytest

from harness.stress import CROWDS, SETUPS, RandomProgram, assert_crowd_survives

CALLS = 1_000_000
SEED = os.environ.get("SOAK_SEED", "100")


@pytest.mark.parametrize("setup", SETUPS)
def test_a_million_calls_match_and_leak_nothing(machine, setup):
    program = RandomProgram(machine, setup, seed=SEED, threads=8, rounds=5, calls=CALLS)
    assert program.assert_same_under_shim() >= CALLS


@pytest.mark.parametrize("insists", [False, True], ids=["no-loans", "loans"])
@pytest.mark.parametrize("setup", CROWDS)
def test_a_long_fight_over_a_full_card_loses_nothing(machine, setup, insists):
    assert_crowd_survives(machine, setup, insists, CALLS // 2, SEED)
