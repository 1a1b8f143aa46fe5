"""`make soak`. SOAK_SEED picks another program."""

import os

import pytest

from harness.stress import SETUPS, RandomProgram

CALLS = 1_000_000


@pytest.mark.parametrize("setup", SETUPS)
def test_a_million_calls_match_and_leak_nothing(machine, setup):
    seed = os.environ.get("SOAK_SEED", 100)
    program = RandomProgram(machine, setup, seed=seed, threads=8, rounds=5, calls=CALLS)
    assert program.assert_same_under_shim() >= CALLS
