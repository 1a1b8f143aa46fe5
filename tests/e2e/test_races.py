"""Threads and processes meet in the shim in a chosen order: see tests/fixtures/races."""

import pytest

from harness.races import RACES, run_race


@pytest.mark.parametrize("name", RACES)
def test_a_race_does_no_harm(machine, name):
    result = run_race(machine, name)
    assert result.ok and not result.stderr, result
