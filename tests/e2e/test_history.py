"""The record that each process leaves. tests/cluster has directories that are full or hung."""

import json
import os
import re
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from job_runs import steps

from harness import COMMAND, GIB, MIB, histories, wait_until
from harness.telling import cudnn_job, read_report
from harness.users import Users, needs_root

SHARDS, SHARD_RECORDS = 64, 256


def uid_on_host():
    """Who this is outside its user namespace, which is what names a user's directory."""
    for line in Path("/proc/self/uid_map").read_text().splitlines():
        inside, outside, count = map(int, line.split())
        if os.geteuid() in range(inside, inside + count):
            return outside + os.geteuid() - inside
    return os.geteuid()


@pytest.fixture
def host(machine):
    host = machine(cards=[16384, 8192])
    (host.directory / "history").mkdir()
    return host


def kept(host, **settings):
    return {"settings": {"HISTORY": host.directory / "history", **settings}}


def records(host):
    return histories.read_all(host.directory / "history")


def summary(host):
    result = host.run([*COMMAND, "history", "--json"], shim=False, **kept(host))
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


def python(code):
    prelude = "import ctypes, os, signal, sys, time; cuda = ctypes.CDLL('libcudart.so')\n"
    prelude += "def take(n): cuda.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(n))\n"
    return [sys.executable, "-S", "-c", prelude + code]


# --- What is in it


def test_a_record_agrees_with_the_report(host):
    job = steps("malloc=3G cudnn free device=1 malloc=1G reset exit=3")
    before = histories.now_ms()
    result = host.run(job, **kept(host, JOB="4711", LIMIT="6G", REPORT="r.json"))
    assert result.messages == []
    (record,) = records(host)
    assert (record["job"], record["program"], record["pid"]) == ("4711", "steps", result.pid)
    assert (record["host"], record["exit_status"]) == (histories.HOST, 3)
    assert before <= record["started_ms"] <= record["updated_ms"] <= histories.now_ms()
    assert [card["peak"] for card in record["cards"]] == [3 * GIB, GIB]
    assert [card["limit"] for card in record["cards"]] == [6 * GIB] * 2
    for ours, reported in zip(record["cards"], read_report(host.directory / "r.json")["cards"]):
        for field in "uuid", "name", "total", "libraries_peak":
            assert ours[field] == reported[field]
    (path,) = (host.directory / "history").glob("*/*/*")
    assert re.fullmatch(rf"{uid_on_host()}/\d\d/\d+-[0-9a-f]+@.*\.json", "/".join(path.parts[-3:]))
    assert path.stat().st_size < 1024


def test_a_cure_counts_as_saved_and_a_refusal_as_failed(host):
    assert host.run(steps("fill cudnn"), **kept(host, JOB="cured")).ok
    assert not host.run(steps("malloc=20G"), **kept(host, JOB="greedy")).ok
    assert host.run(steps("ask=20G malloc=1G"), **kept(host, JOB="modest")).ok
    cured, greedy, modest = summary(host)["jobs"]
    assert (cured["outcome"], cured["libraries"] > 50 * MIB) == ("saved", True)
    assert (greedy["outcome"], greedy["cause"], greedy["reason"]) == (
        "failed",
        "own_memory",
        "too_big",
    )
    assert modest["outcome"] == "no_failure"
    metrics = host.run([*COMMAND, "metrics"], shim=False, **kept(host)).stdout.splitlines()
    assert 'cuheadroom_history_failures_total{cause="own_memory"} 1' in metrics
    assert f"cuheadroom_history_rescues_total {cured['rescues']}" in metrics


def test_a_trial_records_which_jobs_would_have_been_saved(host):
    for name, job in {"full": "fill cudnn", "greedy": "malloc=20G", "fine": "cudnn"}.items():
        host.run(steps(job), **kept(host, JOB=name, OBSERVE=1))
    jobs = summary(host)["jobs"]
    assert [job["outcome"] for job in jobs] == ["would_be_saved", "failed", "no_failure"]
    assert all(job["observed"] for job in jobs)
    assert (jobs[0]["used"] > 15 * GIB, jobs[2]["libraries"] > 50 * MIB) == (True, True)


def test_a_job_that_waited_for_room_counts_as_saved(host):
    neighbour = host.neighbour(leave=4096)
    job = host.start(steps("malloc=1M insist=8G"), **kept(host, WAIT="100s"))
    job.expect_message("is waiting")
    neighbour.wait()
    assert job.wait().ok
    (waited,) = summary(host)["jobs"]
    assert (waited["outcome"], waited["waits"], waited["waited_ms"] > 0) == ("saved", 1, True)


def test_any_name_is_recorded_as_text(host):
    assert host.run(steps("malloc=1M"), **kept(host, JOB='../"\n\udcff')).ok
    assert [job["job"] for job in summary(host)["jobs"]] == ['../"\n\ufffd']


@pytest.mark.parametrize(
    ("job", "settings"),
    [(["true"], {}), (python("pass"), {}), (steps("malloc=1M"), {"DISABLE": 1})],
    ids=["shell", "no call", "disabled"],
)
def test_a_process_that_uses_no_card_leaves_nothing(host, job, settings):
    assert host.run(job, **kept(host, **settings)).ok
    assert list((host.directory / "history").iterdir()) == []


def test_a_forked_child_leaves_its_parents_record_alone(host):
    code = "take(1 << 30)\nif os.fork() == 0: sys.exit(5)\nos.wait()"
    assert host.run(python(code), **kept(host)).ok
    assert [record["exit_status"] for record in records(host)] == [0]


@pytest.mark.plain_build  # the thread sanitizer allows no thread after a fork
def test_a_forked_child_that_fails_has_a_record_of_its_own(host):
    code = "take(1 << 30)\nif os.fork() == 0: take(1); sys.exit(5)\nos.wait()"
    assert host.run(python(code), allow_violations=True, **kept(host)).ok
    parent, child = records(host)
    assert (parent["failures"], child["exit_status"], child["cards"]) == ([], 5, [])
    assert [failure["reason"] for failure in child["failures"]] == ["fork"]


# --- Processes that are killed


def leaves(host, job, wanted, **settings):
    """The job waits only so long for the write, and a busy machine may take longer."""
    for _ in range(3):
        assert host.run(job, **kept(host, **settings)).returncode == -signal.SIGKILL
        if any(map(wanted, records(host))):
            return True
    return False


def test_a_process_killed_right_after_its_first_allocation_leaves_a_record(host):
    job = python("take(1 << 30); os.kill(os.getpid(), 9)")
    assert leaves(host, job, lambda r: (r["cards"][0]["peak"], r["exit_status"]) == (GIB, None))


def test_a_process_killed_right_after_a_failure_leaves_its_cause(host):
    host.neighbour(leave=320)
    job = cudnn_job("import os; create(); os.kill(os.getpid(), 9)")
    assert leaves(host, job, lambda r: [f["cause"] for f in r["failures"]] == ["other_processes"])
    assert summary(host)["total"]["failed"] >= 1


def test_a_running_process_keeps_its_one_record_up_to_date(host):
    job = host.start(steps("malloc=1G wait malloc=2G wait"), **kept(host, RESERVE=0))
    job.expect("waiting")
    wait_until(lambda: records(host), "the first record")
    job.send()
    wait_until(lambda: records(host)[0]["cards"][0]["peak"] == 3 * GIB, "the higher peak")
    job.kill()
    assert [record["exit_status"] for record in records(host)] == [None]


# --- The job is not disturbed


def test_the_job_sees_no_child_signal_or_descriptor_of_the_writes(host):
    code = """
signal.signal(signal.SIGCHLD, lambda *_: print("SIGCHLD"))
signal.signal(signal.SIGALRM, lambda *_: None)
os.umask(0o77); signal.alarm(1000)
take(1 << 30); print("waiting", flush=True); input()
try: print(os.wait())
except ChildProcessError: print("no child")
links = [os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd")]
print(oct(os.umask(0)), signal.alarm(0) > 800, [link for link in links if "/history/" in link])
"""
    job = host.start(python(code), **kept(host))
    job.expect("waiting")
    wait_until(lambda: records(host), "the record")
    assert job.wait(stdin="\n").stdout == "waiting\nno child\n0o77 True []\n"


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ("rmdir history", "No such file"),
        ("rmdir history; mkfifo history", "Not a directory"),
        (f"mkdir other; ln -s ../other history/{uid_on_host()}", "Not a directory"),
    ],
)
def test_a_bad_directory_costs_one_message(host, trouble, cause):
    subprocess.run(["sh", "-ec", trouble], cwd=host.directory, check=True)
    result = host.run(steps("fill cudnn"), **kept(host))
    assert result.ok
    (message,) = result.messages
    assert re.search(f"cannot write the history to .*: {cause}.*The job goes on", message)
    assert not list(host.directory.glob("**/*@*"))


@pytest.mark.plain_build  # the counts for coverage are files too, and pass the limit
def test_a_limit_on_the_size_of_files_does_not_end_the_job(host):
    code = """
import resource; cuda.cudaGetDeviceCount(ctypes.byref(ctypes.c_int()))
signal.signal(signal.SIGXFSZ, signal.SIG_DFL); resource.setrlimit(resource.RLIMIT_FSIZE, (250, 250))
take(1 << 30)
"""
    result = host.run(python(code), env={"CUSIM_STATS": None}, **kept(host))
    assert (result.ok, "File too large" in result.stderr) == (True, True)
    assert not list(host.directory.glob("history/*/*/*"))


def test_a_directory_that_appears_later_gets_the_record(host):
    (host.directory / "history").rmdir()
    job = host.start(steps("malloc=1G wait"), **kept(host))
    job.expect("waiting")
    (host.directory / "history").mkdir()
    wait_until(lambda: records(host), "the record")


# --- Sharing the directory


def test_processes_that_start_at_once_each_leave_one_record(machine):
    host = machine(context=20)
    (host.directory / "history").mkdir()
    jobs = [host.start(steps("malloc=1M wait"), **kept(host, JOB="one")) for _ in range(24)]
    wait_until(lambda: len(records(host)) == 24, "the records")
    assert all(job.wait().ok and not job.wait().messages for job in jobs)
    assert sorted(record["pid"] for record in records(host)) == sorted(job.pid for job in jobs)


def test_a_new_record_pushes_out_its_users_oldest(host):
    user = host.directory / "history" / str(uid_on_host())
    old = [f"{1_700_000_000 + n}-0@node.json" for n in range(SHARD_RECORDS + 2)]
    old[0] += ".tmp"
    (host.directory / "empty").touch()
    for shard in (user / f"{n:02}" for n in range(SHARDS)):
        shard.mkdir(parents=True)
        for name in (*old, "0-notes"):
            os.link(host.directory / "empty", shard / name)
    job = host.start(steps("malloc=1M wait"), **kept(host))
    (new,) = wait_until(lambda: list(user.glob(f"*/*@{histories.HOST}.json")), "the record")
    wait_until(lambda: len(os.listdir(new.parent)) == SHARD_RECORDS + 1, "the pruning")
    assert job.wait().ok
    assert set(os.listdir(new.parent)) == {*old[3:], "0-notes", new.name}


@pytest.mark.parametrize(
    ("top", "directory", "file"),
    [(0o1777, 0o755, 0o644), (0o1773, 0o750, 0o640), (0o1733, 0o700, 0o600)],
    ids=oct,
)
def test_whoever_may_list_the_directory_may_read_the_records(host, top, directory, file):
    (host.directory / "history").chmod(top)
    assert host.run(python("os.umask(0o277); take(1)"), **kept(host)).ok
    (path,) = host.directory.glob("history/*/*/*")
    modes = [stat.S_IMODE(p.stat().st_mode) for p in (path.parent.parent, path.parent, path)]
    assert modes == [directory, directory, file]


@needs_root
def test_users_share_the_directory_and_none_writes_into_anothers(public_machine):
    host = public_machine()
    users, history = Users(host), host.directory / "history"
    history.mkdir()
    history.chmod(0o1777)
    (history / "60003").mkdir()
    (history / "60003").chmod(0o777)
    os.chown(history / "60003", 60001, -1)
    results = [users.start(uid, "malloc=1M", **kept(host)).wait() for uid in (60001, 60002, 60003)]
    assert [(result.ok, len(result.messages)) for result in results] == [(True, 0)] * 2 + [
        (True, 1)
    ]
    assert "another user's" in results[2].stderr
    assert [job["uid"] for job in summary(host)["jobs"]] == [60001, 60002]
