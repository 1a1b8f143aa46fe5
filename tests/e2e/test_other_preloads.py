"""The shim beside another preloaded library that hooks the driver, or dlsym, in either order."""

import pytest

from harness import BUILD, LIBRARY, MIB

# A sanitizer calls the other library's dlsym before it can serve that library's calls.
pytestmark = pytest.mark.plain_build

# Each style of hooker, with jobs that bind to the driver in a way that it can see.
MEETINGS = [
    ("exports", ["steps", "driver"]),
    ("chaining", ["steps"]),
    ("chaining", ["steps-dlopen", "driver"]),
    ("skipping", ["steps"]),
    ("skipping", ["steps-dlopen", "driver"]),
]


def preloads(style, shim_first):
    hooker = BUILD / f"loader/hooker-{style}.so"
    return [LIBRARY, hooker] if shim_first else [hooker, LIBRARY]


@pytest.mark.parametrize("shim_first", [True, False], ids=["shim first", "shim last"])
@pytest.mark.parametrize(("style", "job"), MEETINGS, ids=str)
def test_the_other_library_still_sees_each_allocation_once(machine, style, job, shim_first):
    command = [*job, "malloc=6M", "malloc=10M", "free-all"]
    result = machine().run(command, preload=preloads(style, shim_first))
    assert result.ok, result
    assert [result.stdout.count(f"hooker saw {n * MIB}\n") for n in (6, 10)] == [1, 1], result


@pytest.mark.parametrize(
    ("style", "job", "shim_first"),
    [(*m, first) for m in MEETINGS for first in (True, False) if first or m[0] != "skipping"],
    ids=str,
)
def test_the_job_is_cured_unless_the_shim_is_skipped(machine, style, job, shim_first):
    # Behind another wrapper the shim cannot see who calls, so outside a constructor a library's
    # requests count as the job's.
    m, command = machine(cards=[4096]), [*job, "fill", "cudnn", *["convolve"] * shim_first]
    both = preloads(style, shim_first)
    alone = m.run(command, shim=False, preload=[path for path in both if path != LIBRARY])
    assert "CUDNN_STATUS_INTERNAL_ERROR" in alone.stderr, alone
    result = m.run(command, preload=both)
    assert result.ok and not result.messages, result


@pytest.mark.parametrize("scope", ["global", "local"])
def test_a_call_is_never_sent_back_to_a_library_in_front(machine, scope):
    client = BUILD / "loader/client-of-libcudart.so.12"
    command = [BUILD / "loader/opener", f"{scope}={client}", "call=linked_call"]
    result = machine().run(command, preload=preloads("runtime", shim_first=False))
    assert result.stdout.startswith("hooker saw 0\nreached libcudart.so.12\n"), result.returncode


def test_a_shim_that_is_skipped_says_so_once(machine):
    command = ["steps", "malloc=6M", "malloc=10M"]
    result = machine().run(command, preload=preloads("skipping", shim_first=False))
    assert result.ok and result.stderr.count("bypass") == 1, result


def test_two_copies_of_the_shim_cure_a_job_and_keep_one_reserve(machine, tmp_path):
    """As when an administrator preloads one, and the user has installed another."""
    copy = tmp_path / LIBRARY.name
    copy.write_bytes(LIBRARY.read_bytes())
    m = machine(cards=[4096])
    once, twice = (m.run(["steps", "malloc=2M", "show"], preload=p) for p in ([], [copy]))
    assert twice.ok and twice.stdout == once.stdout, twice
    result = m.run(["steps", "fill", "cudnn", "convolve"], preload=[copy])
    assert result.ok, result
