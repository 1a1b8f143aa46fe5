"""Seeded random programs and injected faults. `make soak` and `make faults` go further."""

import re
import subprocess

import pytest

from harness.stress import (
    COUNTED_SHIM,
    CROWDS,
    DAEMONS,
    SETUPS,
    RandomProgram,
    assert_crowd_survives,
)

WITH_FAULTS = ["default", "arena", "limit", "report"]


@pytest.mark.parametrize("setup", SETUPS)
def test_a_random_program_gets_the_same_statuses_and_contents(machine, setup):
    seed = list(SETUPS).index(setup)
    RandomProgram(
        machine, setup, seed=seed, threads=4, rounds=2, calls=20_000
    ).assert_same_under_shim()


@pytest.mark.plain_build  # a sanitizer has descriptors and a thread of its own
@pytest.mark.parametrize("seed", range(4))  # each ends in another way
@pytest.mark.parametrize("setup", DAEMONS)
def test_a_random_daemon_also_writes_the_same_files_and_ends_the_same(machine, setup, seed):
    program = RandomProgram(machine, setup, seed=seed, threads=3, rounds=2, calls=10_000, daemon=1)
    program.assert_same_daemon_under_shim()


@pytest.mark.parametrize("insists", [False, True], ids=["no-loans", "loans"])
@pytest.mark.parametrize("setup", CROWDS)
def test_threads_that_fight_over_a_full_card_lose_nothing(machine, setup, insists):
    assert_crowd_survives(machine, setup, insists, calls=10_000)


# Under a limit, a shortage that lasts is noticed: see test_shortages.py.
@pytest.mark.parametrize(
    ("setup", "onward"),
    [(setup, 0) for setup in WITH_FAULTS] + [("default", 1), ("arena", 1), ("report", 1)],
)
def test_a_job_does_not_notice_any_host_allocation_failing(machine, setup, onward):
    program = RandomProgram(machine, setup, pressure=1)
    assert program.assert_survives("fail-host", onward=onward) > 5


@pytest.mark.parametrize("setup", WITH_FAULTS)
def test_a_sample_of_failing_driver_calls_does_no_lasting_harm(machine, setup):
    program = RandomProgram(machine, setup, pressure=1)
    assert program.assert_survives("fail-driver", stride=53) > 10


@pytest.mark.plain_build
def test_no_way_to_get_host_memory_escapes_the_counting():
    def imports(library):
        symbols = subprocess.check_output(["nm", "-D", "--undefined-only", library], text=True)
        return set(re.findall(r" U (\w+)", symbols))

    unwrapped = {"realloc", "strdup", "strndup", "asprintf", "vasprintf", "posix_memalign"}
    unwrapped |= {"aligned_alloc", "memalign", "getline", "fopen", "opendir", "mremap"}
    assert "malloc" in imports(COUNTED_SHIM)
    assert not imports(COUNTED_SHIM) & unwrapped, "wrap it in tests/stress/host_faults.c"
