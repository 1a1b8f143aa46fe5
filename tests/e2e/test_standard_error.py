"""Messages follow standard error where the job points it, and stay out of the job's own files."""

import sys
from pathlib import Path

import pytest

JOB = [sys.executable, Path(__file__).with_name("daemon_job.py")]


def written_to_descriptor_2(machine, way):
    host = machine(state=None, stats=None)  # the simulator then opens nothing
    result = host.run([*JOB, way], settings={"LOG": "info"})
    assert result.ok and not result.output, result
    return (host.directory / "second").read_text()


@pytest.mark.parametrize("way", ["dup2", "dup3", "freopen", "freopen64", "daemonise"])
def test_a_job_that_redirects_it_gets_the_messages_there(machine, way):
    assert "cuheadroom: GPU 0: a reserve of" in written_to_descriptor_2(machine, way)


@pytest.mark.parametrize("way", ["close-and-open", "close-all-and-open", "redirect-in-a-child"])
def test_a_file_that_is_only_given_its_number_gets_none(machine, way):
    assert written_to_descriptor_2(machine, way) == ""
