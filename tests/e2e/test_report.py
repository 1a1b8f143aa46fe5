"""The report that CUHEADROOM_REPORT asks for: what it says, and when and where it is written."""

import json
import os
import re
import signal
import socket

import pytest

from harness import COMMAND, GIB, MIB, ROOT, wait_until
from harness.telling import cudnn_job, explanation, read_report, suggested_reserve

REPORT = {"REPORT": "r.json"}


def report_of(card, *steps, **settings):
    result = card.run(["steps", *steps], settings={**REPORT, **settings})
    return result, read_report(card.directory / "r.json")


def files(card):
    return sorted(path.name for path in card.directory.glob("*.*") if path.is_file())


def findings(card):
    printed = card.run([*COMMAND, "report", "r.json"], shim=False)
    assert printed.ok, printed
    return " ".join(printed.stdout.split())


def test_the_figures_add_up_to_what_the_driver_reports_while_the_job_runs(machine):
    card = machine(context=300, cudnn=200, cublas=100)
    card.neighbour(take=1000)
    others = card.card()["total"] - card.free()
    steps = ["malloc=400M", "malloc=1G", "free", "cudnn", "cublas", "wait"]
    job = card.start(["steps", *steps], settings=REPORT)
    job.expect("waiting")

    def written():
        cards = files(card) and read_report(card.directory / "r.json")["cards"]
        return cards and cards[0]["counters"]["handles"] == 2 and cards[0]

    figures = wait_until(written, "a report of both handles")
    assert (figures["total"], figures["free"]) == (16 * GIB, card.free())
    assert figures["uuid"] == card.card()["uuid"]
    assert figures["libraries"] == {"cuDNN": 200 * MIB, "cuBLAS": 100 * MIB}
    assert figures["usage"]["live"] == pytest.approx(400 * MIB, abs=2 * MIB)
    assert figures["peak"] == pytest.approx(1424 * MIB, abs=2 * MIB)
    assert figures["usage"]["held"] == figures["reserve"]["size"] == GIB
    assert figures["usage"]["rest"] == others + 300 * MIB

    job.signal(signal.SIGKILL)
    job.wait()
    assert read_report(card.directory / "r.json")["process"]["exit_status"] is None
    assert "Still running, or killed" in findings(card)


def test_hits_refusals_loans_and_rescues_are_counted_and_on_the_timeline(machine):
    steps = ["churn=8M", "kernel=500M", "malloc=free", "cudnn", "launch", "insist=100M", "exit=5"]
    _, report = report_of(machine(), *steps)
    (card,) = report["cards"]
    assert report["process"]["exit_status"] == 5
    assert card["counters"]["hits"] > 0
    assert [card["counters"][name] for name in ("refusals", "loans", "rescued")] == [1, 1, 2]
    assert {"refusal", "loan", "rescue"} <= {event["kind"] for event in card["events"]}
    assert card["reserve"]["lent"] == 100 * MIB
    assert max(sample["live"] for sample in card["timeline"]) == card["peak"]


def test_the_pools_idle_blocks_and_the_arena_are_shown(machine):
    _, report = report_of(machine(), "malloc=100M", ARENA="1G")
    (card,) = report["cards"]
    assert card["arena"] == GIB
    assert card["usage"]["idle"] == pytest.approx(924 * MIB, abs=2 * MIB)


def test_each_card_has_its_own_figures(machine):
    card = machine(cards=[4096, 8192, 2048])
    _, report = report_of(card, "malloc=100M", "device=1", "malloc=200M")
    assert [
        (c["ordinal"], c["total"] // GIB, c["peak"] // (100 * MIB)) for c in report["cards"]
    ] == [
        (0, 4, 1),
        (1, 8, 2),
    ]


@pytest.mark.parametrize(
    ("broken", "code", "provisional"),
    [("cudnnCreate", "create()", False), ("cudnnBackendExecute", "create(); execute()", True)],
)
def test_a_job_that_crashes_right_after_a_failure_leaves_it_in_the_report(
    machine, broken, code, provisional
):
    card = machine(broken=broken)
    card.run(cudnn_job(f"allocate(1); {code}; os.kill(os.getpid(), 9)"), settings=REPORT)
    (failure,) = read_report(card.directory / "r.json")["failures"]
    assert (failure["call"], failure["cause"]) == (broken, "not_memory")
    assert failure["provisional"] == provisional


def test_repeats_are_counted_with_the_message_that_was_printed(machine):
    card = machine(cudnn=20000)
    result = card.run(cudnn_job("allocate(1); [create() for _ in range(7)]"), settings=REPORT)
    report = read_report(card.directory / "r.json")
    (failure,) = report["failures"]
    assert failure["count"] == report["cards"][0]["counters"]["failures"] == 7
    assert f"cuheadroom: {failure['message']}" == explanation(result)


def test_a_job_killed_at_once_leaves_a_report(machine):
    card = machine()
    card.run(cudnn_job("allocate(1); os.kill(os.getpid(), 9)"), settings=REPORT)
    assert read_report(card.directory / "r.json")["cards"]


def test_a_reader_never_sees_half_a_report(machine):
    card = machine(broken="cudnnCreate")
    job = card.start(cudnn_job("allocate(1); [create() for _ in range(300)]"), settings=REPORT)
    wait_until(lambda: "r.json" in files(card))
    while job.running:
        json.loads((card.directory / "r.json").read_text())
    assert files(card) == ["r.json"]


def test_the_size_is_bounded_and_the_peak_survives(machine):
    card = machine()
    steps = [step for size in range(2, 1200, 2) for step in (f"malloc={size}M", "free", "ask=20G")]
    steps[900:900] = ["malloc=9G", "free"]
    _, report = report_of(card, *steps)
    assert (card.directory / "r.json").stat().st_size < 64 << 10
    assert max(sample["live"] for sample in report["cards"][0]["timeline"]) >= 9 * GIB
    assert "ever larger" not in findings(card)


# ---- Where it goes ----


def test_the_path_expands_process_host_and_job_and_a_job_name_is_only_a_name(machine):
    card = machine()
    settings = {"REPORT": "%j+%h+%p+%%p.json", "JOB": '../a"b\\<é>'}
    result = card.run(["steps", "malloc=1M"], settings=settings)
    name = f'_._a"b\\<é>+{socket.gethostname()}+{result.pid}+%p.json'
    assert files(card) == [name]
    assert read_report(card.directory / name)["process"]["job"] == settings["JOB"]


def test_processes_with_one_path_never_overwrite_each_other(machine):
    card = machine()
    jobs = [card.start(["steps", f"malloc={n}00M"], settings=REPORT) for n in (1, 2, 3)]
    results = [job.wait() for job in jobs] + [card.run(["steps", "malloc=400M"], settings=REPORT)]
    reports = [read_report(card.directory / name) for name in files(card)]
    peaks = {r["process"]["pid"]: r["cards"][0]["peak"] // (100 * MIB) for r in reports}
    assert peaks == {result.pid: n for n, result in enumerate(results, 1)}

    printed = card.run([*COMMAND, "report", "r.json"], shim=False)
    assert "3 more reports" in printed.stderr


def test_a_forked_child_leaves_its_parents_report_alone(machine):
    card = machine()
    code = "allocate(100); in_child(lambda: 0); in_child(create); os.kill(os.getpid(), 9)"
    result = card.run(cudnn_job(code), settings=REPORT, allow_violations=True)
    parent = read_report(card.directory / "r.json")
    assert (parent["process"]["pid"], parent["process"]["exit_status"]) == (result.pid, None)
    assert not parent["failures"]
    (child,) = set(files(card)) - {"r.json"}
    assert "forked" in read_report(card.directory / child)["failures"][0]["message"]


def test_a_relative_path_starts_where_the_job_did(machine):
    card = machine()
    card.run(cudnn_job("os.mkdir('a'); os.chdir('a'); allocate(1)"), settings=REPORT)
    assert files(card) == ["r.json"]


@pytest.mark.parametrize("path", ["missing/r.json", ".", "n" * 300, "a\x1b\nb/r.json"])
def test_an_unwritable_path_gets_one_message_and_harms_nothing(machine, path):
    card = machine()
    result = card.run(["steps", "fill", "cudnn", "convolve"], settings={"REPORT": path})
    assert result.ok, result
    assert "CUHEADROOM_REPORT" in explanation(result)
    assert len(result.stderr.splitlines()) == 1
    assert files(card) == []


def test_no_report_is_written_unless_it_is_asked_for_and_cuda_is_used(machine):
    card = machine()
    assert card.run(["steps", "fill", "cudnn"]).ok
    assert card.run(["true"], settings=REPORT).ok
    assert files(card) == []


def test_the_report_has_the_jobs_umask_and_leaves_no_descriptor(machine):
    card = machine()
    code = "os.umask(0o027); allocate(1); create(); print(len(os.listdir('/proc/self/fd')))"
    assert card.run(cudnn_job(code), settings=REPORT).stdout == card.run(cudnn_job(code)).stdout
    assert os.stat(card.directory / "r.json").st_mode & 0o777 == 0o640


# ---- Findings ----


def test_the_reserve_that_would_have_sufficed_does(machine):
    card = machine(cudnn=84, cublas=94, convolution=150)
    steps = ["fill", "cublas", "cudnn", "convolve"]
    report_of(card, *steps)
    found = findings(card)
    assert "would have sufficed" in found
    reserve = suggested_reserve(found)
    assert 328 <= int(reserve[:-1]) <= 448
    assert card.run(["steps", *steps], settings={"RESERVE": reserve}).ok


def test_ever_larger_allocations_that_are_never_freed_are_found(machine):
    card = machine()
    report_of(card, *(f"malloc={size}M" for size in range(20, 420, 20)), "free-all")
    assert re.search(r"2[01] ever larger allocations, from .* to 400 MiB", findings(card))


# ---- The format ----


def field_names(value, prefix=""):
    """Such as "cards.usage.live". The names of libraries are data, not fields."""
    if isinstance(value, list):
        return {name for item in value for name in field_names(item, prefix)}
    if not isinstance(value, dict) or prefix == "cards.libraries.":
        return set()
    return {n for k, v in value.items() for n in (prefix + k, *field_names(v, f"{prefix}{k}."))}


def test_every_field_of_version_1_is_still_written_and_every_field_is_documented(machine):
    _, report = report_of(machine(cudnn=20000), "cublas", "cudnn", LIMIT="8G")
    promised = json.loads((ROOT / "tests" / "e2e" / "report-v1.json").read_text())
    assert report["version"] == 1
    assert field_names(promised) <= field_names(report)

    manual = (ROOT / "docs" / "report.md").read_text()
    assert [name for name in field_names(report) if f"`{name.split('.')[-1]}`" not in manual] == []
