"""A process that is short of descriptors or of host memory keeps to its job's limit."""

import itertools
import sys
from pathlib import Path

import pytest
from job_runs import paused

from harness.stress import COUNTED_SHIM

JOB = [sys.executable, Path(__file__).with_name("short_job.py")]
SETTINGS = {"LIMIT": "8G", "JOB": "pair", "RESERVE": 0}
KINDS = ["plain", "pitched", "mapped", "ordered", "own_pool"]
FOR_EVER = 1 << 40


@pytest.fixture
def host(machine):
    """A sibling leaves room for one of the job's three requests."""
    host = machine(cards=[24576], context=320)
    paused(host, "malloc=4G", settings=SETTINGS)
    return host


def shortages(host, kind, count):
    """What was granted, and the messages, for a shortage that starts at each request in turn."""
    outcomes = []
    for first in itertools.count(1):
        command = [*JOB, kind, "memory", first, count]
        result = host.run(command, settings=SETTINGS, shim=False, preload=[COUNTED_SHIM])
        assert result.ok, result
        granted, failed = map(int, result.stdout.split())
        if not failed:
            return outcomes
        outcomes.append((granted, result.stderr))


# The simulator's own cuMemCreate needs a descriptor.
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "mapped"])
def test_with_no_descriptor_a_process_gets_its_part_and_no_more(host, kind):
    assert host.run([*JOB, kind, "descriptors"], settings=SETTINGS).stdout == "1\n"


@pytest.mark.parametrize("kind", KINDS)
def test_a_moment_without_host_memory_changes_nothing(host, kind):
    assert {granted for granted, _ in shortages(host, kind, 3)} == {1}


@pytest.mark.parametrize("kind", ["plain", "mapped", "ordered"])
def test_without_host_memory_what_cannot_be_counted_is_refused(host, kind):
    outcomes = shortages(host, kind, FOR_EVER)
    assert {granted for granted, _ in outcomes} == {0, 1}
    assert "run out of host memory" in outcomes[0][1]
