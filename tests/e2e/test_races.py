"""Threads and processes meet in the shim in a chosen order: see tests/fixtures/races."""

import re

import pytest

from harness.races import RACES, run_race


@pytest.mark.parametrize("name", RACES)
def test_a_race_does_no_harm(machine, name):
    result = run_race(machine, name)
    # A race may end in a refusal for the reserve's sake, of which the job is told.
    noise = re.sub(
        r"cuheadroom: the job was refused .* keeps a reserve .*\n(  .*\n)*", "", result.stderr
    )
    assert result.ok and not noise, result
