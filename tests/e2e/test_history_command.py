"""`cuheadroom history`, on made-up records."""

import csv
import io
import json
import os
import pwd
import random
import re
from datetime import datetime, timezone

import pytest

from harness import COMMAND, ROOT
from harness.histories import GIB, HOUR, card, failure, now_ms, record, save
from harness.users import needs_root

ME = pwd.getpwuid(os.getuid()).pw_name
FORMS = [[], ["--jobs"], ["--json"], ["--csv"], ["--html", "-"]]


class History:
    def __init__(self, host):
        self.host = host
        self.path = host.directory / "history"
        self.path.mkdir()

    def add(self, *documents, uid=None):
        return [save(self.path, document, uid) for document in documents]

    def run(self, *words, zone="UTC"):
        settings = {"HISTORY": self.path}
        command = [*COMMAND, "history", *words]
        return self.host.run(command, shim=False, settings=settings, env={"TZ": zone})

    def json(self, *words, **options):
        result = self.run("--json", *words, **options)
        assert result.ok, result
        return json.loads(result.stdout)

    def jobs(self, field, *words, **options):
        return {job["job"]: job[field] for job in self.json(*words, **options)["jobs"]}


@pytest.fixture
def history(machine):
    return History(machine())


def at(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=timezone.utc).timestamp() * 1000)


# --- The answers


def test_each_job_has_one_outcome(history):
    rescued, curable = [card(rescued=2)], failure(curable=True)
    running = {"exit_status": None, "started": now_ms() - HOUR, "lasted": HOUR // 2}
    history.add(
        record("plain"),
        record("own bug", exit_status=1),
        record("rescued", cards=rescued),
        record("waited", cards=[card(waits=1, waited_ms=5)]),
        record("killed waiting", cards=[card(waits=1)], exit_status=None),
        record("rescued, then own bug", cards=rescued, exit_status=1),
        record("rescued, then failed", failure(), cards=rescued),
        record("recovered", failure(), exit_status=0),
        record("aborted", failure(), exit_status=None),
        record("aborted while trying", failure(provisional=True), exit_status=None),
        record("still trying", failure(provisional=True), **running),
        record("curable", curable, observed=True),
        record("half curable", curable, failure(), observed=True),
        record("not observed", curable),
        *[record("one rank of two", cards=rescued), record("one rank of two", failure())],
    )
    assert history.jobs("outcome") == {
        **dict.fromkeys(["plain", "own bug", "rescued, then own bug"], "no_failure"),
        **dict.fromkeys(["recovered", "still trying", "killed waiting"], "no_failure"),
        **dict.fromkeys(["rescued", "waited"], "saved"),
        **dict.fromkeys(["rescued, then failed", "aborted", "aborted while trying"], "failed"),
        **dict.fromkeys(["half curable", "not observed", "one rank of two"], "failed"),
        "curable": "would_be_saved",
    }
    total = {"jobs": 15, "failed": 7, "would_be_saved": 1, "saved": 2, "median_share_used": 0.25}
    assert history.json()["total"] == total


def test_the_summary_says_how_many_failed_why_and_where(history):
    noon = at("2026-03-01T12:00")
    big = card(40 * GIB, uuid="GPU-1", name="Big", total=80 * GIB)
    neighbours = failure("other_processes", "neighbours", card="GPU-1")
    history.add(
        record("a", neighbours, failure(card="GPU-1"), cards=[big], host="n2", started=noon),
        record("b", failure(curable=True), observed=True, host="n1", started=noon),
        record("c", cards=[card(waits=2, waited_ms=90_000)], started=noon),
        record("d", started=noon + HOUR),
    )
    result = history.run()
    assert result.stderr == ""
    assert [re.split(r"  +", line.strip()) for line in result.stdout.splitlines() if line] == [
        ["4 jobs of 1 user, with 4 processes, from 2026-03-01 12:00 to 2026-03-01 14:00."],
        ["2", "failed (50%)"],
        ["1", "of them would have been saved (1 job only observed)"],
        ["1", "saved (25%)"],
        ["1", "waited for memory, 1 min 30 s in all"],
        ["25%", "of the memory asked for was used, by the median job"],
        ["REASON", "CAUSE", "FAILED", "WOULD BE SAVED"],
        ["Other processes held the card", "other_processes", "1", "0"],
        ["The job left no room for a library", "own_memory", "1", "1"],
        ["USER", "JOBS", "FAILED", "WOULD BE SAVED", "SAVED", "MEMORY USED"],
        [ME, "4", "2", "1", "1", "25%"],
        ["CARD", "JOBS", "FAILED", "WOULD BE SAVED", "SAVED", "MEMORY USED"],
        ["Sim", "3", "1", "1", "1", "25%"],
        ["Big", "1", "1", "0", "0", "50%"],
        ["HOST", "UUID", "FAILED", "WOULD BE SAVED"],
        ["n1", "GPU-0", "1", "1"],
        ["n2", "GPU-1", "1", "0"],
    ]


def test_peaks_add_up_only_for_processes_that_ran_at_once(history):
    start = now_ms() - 30 * HOUR
    three = [card(2 * GIB, cost=GIB, limit=8 * GIB)]
    history.add(
        *(record("together", cards=three, started=start + n) for n in range(2)),
        *(record("in turn", cards=three, started=start + 2 * n * HOUR) for n in range(2)),
        *(record("too many", cards=three, started=start) for _ in range(5)),
        *(record("two nodes", cards=three, started=start, host=host) for host in "ab"),
    )
    used = {"together": 6, "in turn": 3, "too many": 8, "two nodes": 6}
    assert history.jobs("used") == {job: size * GIB for job, size in used.items()}
    assert history.jobs("asked") == {**dict.fromkeys(used, 8 * GIB), "two nodes": 16 * GIB}


@needs_root
def test_a_record_is_its_owners_whatever_it_says_and_wherever_it_lies(history):
    (path,) = history.add(record("train", failure(), uid=0, user="root"), uid=0)
    os.chown(path, 60001, -1)
    history.add(record("train"), uid=0)
    users = history.json()["users"]
    assert [(user["user"], user["failed"]) for user in users] == [("60001", 1), ("root", 0)]
    assert history.jobs("uid", "--user", "60001") == {"train": 60001}


def test_the_stored_record_of_version_1_opens_whole(history):
    history.add((ROOT / "tests/e2e/history-v1.json").read_bytes())
    (job,) = history.json()["jobs"]
    assert (job["job"], job["exit_status"], job["outcome"]) == ("4711", 1, "failed")
    assert (job["cause"], job["asked"], job["rescues"]) == ("refusal", 8 * GIB, 1)


def test_a_later_release_may_add_fields_and_causes(history):
    history.add(record("job", failure("gremlins", "wet", novel=1), novel={}))
    assert [(c["cause"], c["reason"]) for c in history.json()["causes"]] == [("unknown", "wet")]


# --- Filters


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--since 2026-03-02", "night 12[3] new"),
        ("--since 2026-03-02T01:00", "12[3] new"),
        ("--since 2026-03-02T01:00+02:00", "night 12[3] new"),
        ("--until 2026-03-01", "day night"),
        ("--until 2026-03-01T12:00Z", "day"),
        ("--since 10m", "new"),
        ("--until 1H --since 2026-03-03", "12[3]"),
        ("--job day --job n*", "day night new"),
        ("--job 12[3]", "12[3]"),
        ("--failed", "night"),
        (f"--user {ME} --job day", "day"),
        ("--user nobody-at-all", ""),
    ],
)
def test_filters(history, words, expected):
    history.add(
        record("day", started=at("2026-03-01T10:00")),
        record("night", failure(), started=at("2026-03-01T23:30")),
        record("12[3]", started=at("2026-03-03T10:00")),
        record("new", started=now_ms() - HOUR // 2, lasted=0, exit_status=None),
    )
    assert list(history.jobs("job", *words.split())) == expected.split()


def test_a_date_is_local(history):
    history.add(record("job", started=at("2026-03-01T20:00")))
    assert not history.jobs("job", "--since", "2026-03-02")
    assert history.jobs("job", "--since", "2026-03-02", zone="EAST-9")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("--since yesterday", 2, "--since yesterday is not a time. Use an age such as 7d"),
        ("--until 2026-02-30", 2, "--until 2026-02-30 is not a time"),
        ("--since 1h --until 2h", 2, "--since 1h is later than --until 2h"),
        ("/no/such", 1, "cannot read the history in /no/such: No such file"),
    ],
)
def test_a_mistake_is_named(history, words, status, message):
    result = history.run(*words.split())
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def test_without_a_directory_it_says_how_to_name_one(machine):
    result = machine().run([*COMMAND, "history"], shim=False)
    assert (result.returncode, "set CUHEADROOM_HISTORY" in result.stderr) == (2, True)


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_an_empty_history_is_no_error(history, form):
    result = history.run(*form)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout


# --- Records are anybody's


def without(field):
    return {name: value for name, value in record().items() if name != field}


@pytest.mark.parametrize(
    ("document", "why"),
    [
        (b"", "it is empty"),
        (json.dumps(record()).encode()[:99], "cut short"),
        (b"[" * 60_000, "not JSON"),
        (b"\xff\x00junk", "not JSON"),
        (b" " * 70_000, "over 64 KiB"),
        ([], "not a record"),
        (record(version=2), "a newer cuheadroom"),
        (without("cards"), "cards is missing"),
        (record(job="x" * 300), "job should be text"),
        (record(started=0), "started_ms should be"),
        (record(lasted=-1), "updated_ms should be"),
        (record(cards=[card(peak=-1)]), "peak should be"),
        (record(cards=[card(rescued=True)]), "rescued should be"),
        (record(cards=[card(total=1 << 63)]), "total should be"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_is_named_and_hides_no_other(history, document, why):
    bad, _ = history.add(document, record("good"))
    result = history.run("--json")
    answer = json.loads(result.stdout)
    assert ([job["job"] for job in answer["jobs"]], answer["left_out"]) == (["good"], 1)
    (message,) = result.messages
    assert str(bad) in message
    assert why in message


def test_links_fifos_drafts_and_copies_are_not_read(history):
    (good,) = history.add(record("good"))
    elsewhere = history.host.directory / "elsewhere"
    secret = save(elsewhere, record("secret"))
    (good.parent / "link.json").symlink_to(secret)
    (history.path / "1").symlink_to(secret.parent.parent)
    (good.parent / "loop").symlink_to(history.path)
    os.mkfifo(good.parent / "fifo.json")
    (good.parent / "draft.json.tmp").write_text("{")
    save(history.path / ".snapshot", record("old"))
    os.link(good, history.path / good.name)
    result = history.run("--json")
    assert [(j["job"], j["processes"]) for j in json.loads(result.stdout)["jobs"]] == [("good", 1)]
    assert [message.endswith("not a regular file.") for message in result.messages] == [True] * 2


def test_many_bad_records_get_few_messages(history):
    history.add(*[b"junk"] * 50)
    assert history.run().messages[5:] == ["cuheadroom: 45 more were left out."]


def test_no_mangled_record_stops_any_form(history):
    rng = random.Random(1)
    odd = [None, True, 0, 1, -1, 1.5, 1 << 50, 1e999, 7_258_118_400_000, "", "\ud800", [], {}, [{}]]
    for number in range(2000):
        document = record(str(number % 700), failure(), cards=[card(limit=GIB, waits=1)])
        (used,) = document["cards"]
        part = rng.choice([document, used, used["counters"], document["failures"][0]])
        part[rng.choice(list(part))] = rng.choice(odd)
        history.add(document)
    for form in FORMS:
        result = history.run(*form)
        assert result.ok, result
    answer = history.json()
    assert 0 < answer["left_out"] < 2000
    assert answer["left_out"] + sum(job["processes"] for job in answer["jobs"]) == 2000


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_names_stay_text(history, form):
    name = "<script>\x1b[2J\nforged\u202e\ud800"
    failed = failure(reason=name, card=name)
    history.add(record(name, failed, host=name, program=name, cards=[card(uuid=name, name=name)]))
    output = history.run(*form).stdout
    assert "forged" in output
    assert output.replace("\n", "").isprintable()
    assert ("<script" if "--html" in form else "\nforged") not in output
    assert "--json" not in form or json.loads(output)["jobs"][0]["job"] == name[:-1] + "\ufffd"


def test_a_spreadsheet_neither_runs_nor_converts_a_name(history):
    changed = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "007", "1e5", "3-4", "4711.10", "'a", "TRUE"]
    changed += ["MARCH1", "\N{FULLWIDTH EQUALS SIGN}1", "123456789012345678"]
    kept = ["4711", "train", "訓練", 'a";=1+1', "a,b", "marching"]
    for name in changed + kept:
        history.add(record(name, failure(reason=name), program=name, host=name))
    rows = list(csv.DictReader(io.StringIO(history.run("--csv").stdout)))
    for column in "job", "program", "reason", "hosts":
        assert {row[column] for row in rows} == {*kept, *(f"'{name}" for name in changed)}
    assert {row["asked"] for row in rows} == {str(16 * GIB)}


def test_a_page_does_not_replace_another_kind_of_file(history):
    (history.host.directory / "history.html").write_text("notes")
    assert "is not a page" in history.run("--html").stderr
    assert (history.host.directory / "history.html").read_text() == "notes"
