"""The counters that `cuheadroom metrics` makes of a history never fall, and count nothing twice."""

import json
import random
import re
import shutil
import sys

import pytest

from harness import COMMAND, ROOT
from harness.histories import card, failure, record, save

sys.path.insert(0, str(ROOT / "scripts"))
from cuheadroom_cli.history import counters, words
from cuheadroom_cli.history import record as records

OWN = 'failures_total{cause="own_memory"}'


@pytest.fixture
def host(machine):
    return machine()


@pytest.fixture
def history(host):
    (host.directory / "history").mkdir()
    return host.directory / "history"


def start(host, *words):
    settings = {"HISTORY": host.directory / "history"}
    return host.start([*COMMAND, "metrics", *words], shim=False, settings=settings)


def figures(result):
    assert result.ok, result
    assert "cuheadroom_processes 0" in result.stdout
    found = re.findall(r"^cuheadroom_history_(\S+) (.*)", result.stdout, re.MULTILINE)
    return {name: float(value) for name, value in found}


def metrics(host, *words):
    return figures(start(host, *words).wait())


def test_every_series_starts_at_zero_and_a_record_adds_none(host, history):
    before = metrics(host)
    assert {name for name, value in before.items() if value} == {"up"}
    used = [card(rescued=2, waits=3, waited_ms=1500), card(uuid="GPU-1", rescued=1)]
    failures = failure(count=9, curable=True), failure('x"} 1'), failure(provisional=True)
    save(history, record("job", *failures, cards=used, observed=True))
    assert metrics(host) == {
        **before,
        OWN: 1,
        'failures_total{cause="unknown"}': 1,
        "curable_failures_total": 1,
        "rescues_total": 3,
        "waits_total": 3,
        "wait_seconds_total": 1.5,
        "processes_total": 1,
    }


def test_without_a_history_there_are_no_counters_and_no_file(host):
    assert figures(host.run([*COMMAND, "metrics"], shim=False)) == {}
    assert metrics(host, "--hosts", "none") == {}
    assert not (host.directory / ".local").exists()


def test_a_node_counts_its_own_records_unless_told_otherwise(host, history):
    save(history, record("here", failure()))
    save(history, record("there", failure()), host="elsewhere")
    assert [metrics(host, "--hosts", hosts)[OWN] for hosts in ("this", "all", "this")] == [1, 2, 1]


@pytest.mark.parametrize(
    ("reason", "cause"),
    [("reserve", "refusal"), ("too_big", "own_memory"), ("neighbours", "other_processes")],
)
def test_a_refusal_is_one_failure_before_the_exit_and_after(host, history, reason, cause):
    path = save(history, record("job", failure("unmet_request", reason), exit_status=None))
    before = metrics(host)
    path.write_text(json.dumps(record("job", failure("refusal", reason))))
    assert metrics(host) == before
    assert before[f'failures_total{{cause="{cause}"}}'] == 1


def test_a_history_that_goes_away_and_comes_back(host, history):
    save(history, record("job", failure()))
    before = metrics(host)
    history.rename(host.directory / "away")
    result = start(host).wait()
    assert figures(result) == {**before, "up": 0}
    assert "No such file" in result.messages[0]
    history.mkdir()  # as when it is not mounted
    assert metrics(host) == before
    (host.directory / "away").rename(history)
    assert metrics(host) == before


def test_runs_at_once_count_each_record_once(host, history):
    for _ in range(300):
        save(history, record("job", failure()))
    assert [figures(run.wait())[OWN] for run in [start(host) for _ in range(4)]] == [300] * 4


@pytest.mark.parametrize("content", ["notes", '{"version": 1, "totals": 3}'])
def test_a_file_that_is_not_of_counters_is_left_alone(host, history, content):
    (host.directory / "file").write_text(content)
    result = start(host, "--counters", "file").wait()
    assert figures(result) == {"up": 0}
    assert "file is not a file of counters" in result.messages[0]
    assert (host.directory / "file").read_text() == content


@pytest.mark.parametrize("seed", range(5))
def test_whatever_happens_to_records_the_total_is_of_the_most_that_each_showed(tmp_path, seed):
    rng = random.Random(seed)
    history, most = tmp_path / "history", {}
    history.mkdir()
    for _ in range(60):
        path = rng.choice([None, *most])
        action = rng.choice(["write", "write", "prune", "damage"]) if path else "write"
        path = path or save(history, b"")
        most.setdefault(path, 0)
        draft = tmp_path / "draft"
        if action == "write":
            rescued = rng.randrange(20)
            most[path] = max(most[path], rescued)
            draft.write_text(json.dumps(record(cards=[card(rescued=rescued)], exit_status=None)))
        else:
            draft.write_text("{")
        draft.rename(path)
        if action == "prune":
            path.unlink()
        totals, complete = counters.count(str(history), None, str(tmp_path / "counters"))
        assert (totals["rescues"], complete) == (sum(most.values()), True)


def test_pruned_records_are_forgotten_in_time_and_their_counts_are_not(tmp_path, monkeypatch):
    history, file = tmp_path / "history", tmp_path / "counters"
    for _ in range(100):
        save(history, record("job", failure()))
    counted = counters.count(str(history), None, str(file))
    shutil.rmtree(history)
    history.mkdir()
    monkeypatch.setattr(counters, "REMEMBERED_SECONDS", -1)
    for _ in range(3):
        assert counters.count(str(history), None, str(file)) == counted
    assert file.stat().st_size < 200


def test_the_command_knows_every_cause_and_reason_of_the_librarys():
    header = (ROOT / "shim/report/diagnosis.h").read_text()
    causes, reasons = (
        set(
            re.findall(
                r"X\(\w+, (\w+)\)", re.search(rf"#define {table}\(X\)(.*\\\n)+.*", header)[0]
            )
        )
        for table in ("CAUSES", "REASONS")
    )
    assert (causes, reasons) == (set(records.SAME_CAUSE), set(words.REASONS))
