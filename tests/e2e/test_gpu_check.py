"""The rows of `make gpu-check` can fail, and it runs nothing dangerous unasked."""

import pytest

from harness import BUILD, JOBS, LIBRARY, ROOT

MANAGED = ["managed_memory_gives_way", "managed_neighbour_gives_way"]
UNHOOKED = {
    "occupancy_on_a_full_card": "cuOccupancyMaxActiveBlocksPerMultiprocessor",
    "graph_launch_on_a_full_card": "cuGraphLaunch",
    "access_on_a_full_card": "cuMemSetAccess",
    "pinning_on_a_full_card": "cuMemHostAlloc",
}


def fact(machine, name, **variables):
    return machine(cards=2048, **variables).run(["facts-static", name], shim=False)


@pytest.mark.plain_build  # a shell crashes with only the thread sanitizer preloaded
@pytest.mark.parametrize(
    ("only", "run"),
    [("managed", []), ("evicts|managed_.*", []), (f"evicts|{MANAGED[1]}", MANAGED[1:])],
)
def test_scenarios_that_can_hang_a_card_run_only_by_name(machine, tmp_path, only, run):
    (tmp_path / "gpu").mkdir()
    (tmp_path / LIBRARY.name).symlink_to(LIBRARY)
    for program in JOBS / "steps", JOBS / "scenario", BUILD / "gpu/probe":
        (tmp_path / "gpu" / program.name).symlink_to(program)
    variables = {"BUILD": tmp_path, "ONLY": only, "PYTHON": "false"}
    result = machine().run([ROOT / "tests/gpu/check"], shim=False, env=variables)
    assert result.ok, result
    log = (tmp_path / "gpu/check.log").read_text()
    for name in MANAGED:
        assert (name in log) == (name in run)
        assert (f"ONLY={name} runs it" in result.stdout) == (name not in run)


@pytest.mark.parametrize("call", ["cuMemGetInfo", "cuCtxPushCurrent"])
@pytest.mark.parametrize("nth", [1, 2], ids=["capturing-thread", "other-thread"])
def test_a_query_that_a_capture_forbids_is_found(machine, call, nth):
    assert fact(machine, "queries_spare_a_capture").ok
    result = fact(machine, "queries_spare_a_capture", fail=f"{call}:{nth}:1:900")
    assert f"{call} failed: CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED" in result.stderr


@pytest.mark.parametrize("name", UNHOOKED)
def test_an_unhooked_call_that_needs_room_is_found_and_must_succeed_with_it(machine, name):
    once = fact(machine, name, fail=f"{UNHOOKED[name]}:1")
    assert once.ok and "runs out of memory" in once.stdout, once
    always = fact(machine, name, fail=f"{UNHOOKED[name]}:1:2")
    assert "CUDA_ERROR_OUT_OF_MEMORY" in always.stderr, always


def test_an_unhooked_call_that_needs_no_room_is_found(machine):
    assert fact(machine, "pinning_on_a_full_card").stdout == "# needs no room\n"


def test_a_constructor_that_fails_again_is_found(machine):
    assert fact(machine, "failed_dnn_handle_can_be_repeated").ok
    result = fact(machine, "failed_dnn_handle_can_be_repeated", broken="cudnnCreate")
    assert "cudnnCreate failed again" in result.stderr


def test_a_constructor_that_needs_no_room_proves_nothing(machine):
    result = fact(machine, "failed_dnn_handle_can_be_repeated", cudnn=0, hidden=True)
    assert result.returncode == 77, result
