"""Stream-ordered pools that the job makes itself."""

import sys
from pathlib import Path

import pytest

JOB = [sys.executable, str(Path(__file__).with_name("own_pool_job.py"))]
each_ending = pytest.mark.parametrize("ending", ["trim", "destroy"])


def figures(result):
    assert result.ok and not result.messages, result
    return [int(line) for line in result.stdout.split()]


@each_ending
def test_a_card_filled_from_the_jobs_own_pool_has_room_for_a_handle(machine, ending):
    machine().assert_cured([*JOB, ending], "cudnnCreate failed")


@each_ending
@pytest.mark.parametrize(("settings", "size"), [({}, 16384), ({"LIMIT": "8G"}, 8192)])
def test_the_pool_stops_at_the_reserve_and_its_memory_comes_back(machine, ending, settings, size):
    pooled, shown_free, plain = figures(machine(context=320).run([*JOB, ending], settings=settings))
    assert pooled == size - 320 - 1024
    assert shown_free == plain == pooled
