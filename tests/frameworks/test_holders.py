"""What the report says of the real PyTorch's and CuPy's caches, and of the lines that grew them."""

import re

import pytest
from clients import ALLOCATORS, HERE, job

from harness import COMMAND, MIB, wait_until
from harness.telling import STACKS, read_report


def shown_after(host, name, **options):
    """The printed report of a job, once that agrees with the framework's own figures."""
    process = host.start(job(name), settings=STACKS, **options)
    in_use, size, most = map(int, process.expect("figures", timeout=600).split()[1:])
    expected = pytest.approx([in_use, size - in_use, most], abs=MIB)

    def agrees():
        (card,) = read_report(host.directory / "r.json")["cards"]
        caches = card.get("caches", [])
        return [c[name] for c in caches for name in ("in_use", "cached", "most_in_use")] == expected

    wait_until(agrees, "the framework's own figures")
    result = process.wait()
    assert result.ok and not result.messages, result
    return " ".join(host.run([*COMMAND, "report", "r.json"], shim=False).stdout.split())


def mib_at_peak(shown, name, comment):
    """What is listed for the line of a job that ends in that comment."""
    lines = (HERE / "jobs" / f"{name}.py").read_text().splitlines()
    (number,) = (i for i, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))
    found = re.search(rf"(\d+) MiB [\d.]+ [MG]iB {name}.py:{number} ", shown)
    assert found, shown
    return int(found[1])


@pytest.mark.parametrize("allocator", ["default", "expandable"])
def test_pytorchs_memory_is_traced_to_the_lines_that_took_it(machine, allocator):
    shown = shown_after(machine(), "torch_holders", env=ALLOCATORS[allocator])
    assert mib_at_peak(shown, "torch_holders", "weights") == pytest.approx(256, abs=24)
    assert mib_at_peak(shown, "torch_holders", "optimiser") >= 2 * 256
    assert "in Network.__init__ through Linear.__init__" in shown
    assert "through Adam.step" in shown
    assert "PyTorch's backward pass, in AddmmBackward0" in shown
    assert "made the cache grow" in shown


def test_cupys_memory_is_traced_to_the_lines_that_took_it(machine):
    shown = shown_after(machine(), "cupy_holders")
    assert [mib_at_peak(shown, "cupy_holders", line) for line in ("kept", "dropped")] == [100, 300]
    assert "CuPy had 100 MiB in use and 300 MiB merely cached" in shown
