"""Every scenario of the test jobs passes without the shim and with it, printing the same."""

import re

import pytest
from job_runs import HIGH, LOW, MODES, assert_passes_quietly, assert_premises_met, transcript

from harness import ROOT

SOURCES = "".join(
    path.read_text() for path in sorted(ROOT.glob("tests/fixtures/jobs/scenarios/*.c"))
)
SCENARIOS = re.findall(r"^SCENARIO\((\w+),", SOURCES, re.MULTILINE)
# These spend seconds doing nothing, so one test runs them all at once.
IDLE = [name for name in SCENARIOS if name.startswith("idle_")]
TWO_CARDS = {"cards": [16384, 16384]}

# What an arena changes on purpose, and the modes that are left out for it.
ARENAS = ["small-arena", "full-arena"]
LEFT_OUT = {
    # Its memory stays the job's, used or not.
    "freed_memory_is_back_at_once": ARENAS,
    "emptied_cache_is_back_at_once": ARENAS,
    "two_jobs_share_a_card": ARENAS,
    # cuMemCreate cannot use what is left in it.
    "second_try_in_pieces_is_granted": ["full-arena"],
    "calls_without_a_context": ["full-arena"],
    # Its blocks cannot be exported.
    "ipc_reads_the_right_bytes": ARENAS,
}


def modes_for(name):
    return [settings for mode, settings in MODES.items() if mode not in LEFT_OUT.get(name, [])]


def start_all_ways(machine, name, **card):
    """Starts the scenario without the shim and in each mode, each on a machine of its own."""
    options = {"allow_violations": name == "forked_child_is_refused"}
    command = ["scenario", name]
    runs = [(None, machine(**card).start(command, shim=False, **options))]
    for mode in modes_for(name):
        runs.append((mode, machine(**card).start(command, settings=mode, **options)))
    return runs


def assert_same_all_ways(runs):
    """Returns the Result under the shim with no setting."""
    results = [(mode, process.wait()) for mode, process in runs]
    without = results[0][1]
    assert without.ok, f"should pass without the shim:\n{without}"
    for mode, result in results[1:]:
        forked = "in a forked child" in without.stderr  # whose calls fail, and it is told why
        noise = [line for line in result.messages if not (forked and "was forked" in line)]
        assert result.ok and not noise, f"should pass quietly with {mode}:\n{result}"
        assert transcript(result) == transcript(without), mode
    assert_premises_met(results[1][1])
    return results[1][1]


def test_every_scenario_is_run(machine):
    listed = machine().run(["scenario", "--list"], shim=False).stdout.splitlines()
    assert sorted(line.split("\t")[0] for line in listed) == sorted(SCENARIOS)


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name not in IDLE])
def test_scenario_is_unharmed(machine, name):
    assert_same_all_ways(start_all_ways(machine, name, **TWO_CARDS))


def test_scenarios_that_sit_idle_are_unharmed(machine):
    # Without cuMemCreate the reserve is ordinary memory, whose release waits like any free.
    started = [start_all_ways(machine, name, vmm=vmm) for name in IDLE for vmm in (1, 0)]
    for runs in started:
        assert_same_all_ways(runs)


@pytest.mark.parametrize(
    "card",
    [{"cards": 4096, **LOW}, {"cards": 8192, **HIGH}, {"cards": 81920, **HIGH}, {"vmm": 0}],
    ids=["4G", "8G", "80G", "no-cuMemCreate"],
)
@pytest.mark.parametrize(
    "name",
    [
        "shown_free_is_granted",
        "free_follows_the_job",
        "peak_is_regained",
        "managed_memory_gives_way",
        "small_job_runs_on_a_crowded_card",
        "reset_returns_everything",
        "destroy_returns_everything",
        "release_returns_everything",
    ],
)
def test_scenario_is_unharmed_on_other_cards(machine, name, card):
    assert_same_all_ways(start_all_ways(machine, name, **card))


@pytest.mark.parametrize("name", ["exit_while_threads_allocate", "frees_after_exit_has_begun"])
def test_exit_is_unharmed_when_the_driver_shuts_down_first(machine, name):
    assert_same_all_ways(start_all_ways(machine, name, shutdown=1))


# On 16 GiB the promise does not reach the top of the range: with contexts of 640 MiB, the two
# shares, contexts and reserves come to 20 MiB more than the card.
@pytest.mark.parametrize(
    ("gib", "context"), [(16, 270), (16, 600), (24, 270), (24, 640), (80, 270), (80, 640)]
)
def test_two_jobs_that_each_take_045_of_total_share_a_card(machine, gib, context):
    machine(cards=gib * 1024, context=context).assert_unharmed(
        ["scenario", "two_jobs_share_a_card"]
    )


@pytest.mark.parametrize("gib", [2, 8, 80])
@pytest.mark.parametrize("name", ["second_try_is_granted", "second_try_in_pieces_is_granted"])
def test_job_that_needs_most_of_the_reserve_is_refused_only_once(machine, name, gib):
    result = assert_same_all_ways(start_all_ways(machine, name, cards=gib * 1024, **LOW))
    assert "# refused at first" in result.stdout


def test_ipc_is_unharmed_when_idle_blocks_are_forced_on(machine):
    job = ["scenario", "ipc_reads_the_right_bytes"]
    assert_premises_met(assert_passes_quietly(machine(), job, {"POOL": "on"}))


@pytest.mark.parametrize(
    ("settings", "remark"), [({"POOL": "off"}, "no block of"), ({"RESERVE": 0}, "no reserve")]
)
def test_a_scenario_says_when_it_had_nothing_to_test(machine, settings, remark):
    result = machine().run(["scenario", "reset_returns_everything"], settings=settings)
    assert result.ok and f"# premise not met: {remark}" in result.stdout, result


def test_arena_refuses_ipc_and_names_the_setting(machine):
    result = machine().run(["scenario", "ipc_reads_the_right_bytes"], settings={"ARENA": "10%"})
    assert "cuIpcGetMemHandle failed" in result.stderr, result
    assert "CUHEADROOM_ARENA" in result.messages[0], result
