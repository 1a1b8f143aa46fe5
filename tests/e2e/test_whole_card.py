"""`cuheadroom ps` shows each card as a whole, and so does a job that finds no room."""

import json
import os
import pwd
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from job_runs import paused, steps

from harness import COMMAND, GIB, MIB, ROOT, SIM, state, wait_until
from harness.users import Users, needs_root

sys.path.insert(0, str(ROOT / "scripts"))
from cuheadroom_cli.ps import occupancy

USER = pwd.getpwuid(os.geteuid()).pw_name
NOBODY = "No process is using a card under cuheadroom.\n"


def ps(host, *words, **options):
    result = host.run([*COMMAND, "ps", *words], shim=False, **options)
    assert result.ok and not result.stderr, result
    return result.stdout


def cards(host):
    return json.loads(ps(host, "--json"))["cards"]


def occupants(host, card=0):
    return {occupant["pid"]: occupant for occupant in cards(host)[card]["occupants"]}


def line_of(process, text):
    (line,) = (line for line in text.splitlines() if f" {process.pid} " in line)
    return line


def run(host, options, command=("sh", "-c", "echo started; read line"), **more):
    return host.start([*COMMAND, "run", *options.split(), "--", *command], shim=False, **more)


def queued(host, need):
    job = run(host, f"--need {need} --wait 1h")
    job.expect_message("in your queue")
    return job


def test_the_figures_are_the_cards_own_with_processes_that_lack_the_library(machine):
    host = machine(cards=[16384, 8192], used=[512, 0], modes=[0, 3])
    job, neighbour = paused(host, "malloc=2G"), host.neighbour(take=4096)
    (first, second), truth = cards(host), host.card()
    assert (first["card"], first["index"], first["name"]) == (truth["uuid"], 0, "Simulated GPU")
    assert (first["total"], first["free"]) == (truth["total"], truth["free"])
    assert first["used"] == sum(truth["processes"].values()) + 512 * MIB
    assert {o["pid"]: o["memory"] for o in first["occupants"]} == truth["processes"]
    assert [(o["pid"], o["user"], o["command"], o["slot"]) for o in first["occupants"]] == [
        (neighbour.pid, USER, "cusim-card", None),
        (job.pid, USER, "steps", 0),
    ]
    assert (second["free"], second["mode"], second["occupants"]) == (8 * GIB, "exclusive", [])


def test_the_bar_is_to_scale_and_its_letters_are_the_tables(machine):
    host = machine(cards=[7300], used=300)  # 100 MiB to a cell
    small, large = host.neighbour(take=1000), host.neighbour(take=2500)
    run(host, "--need 1500M").expect("started")
    text = ps(host)
    assert f"[{'A' * 25}{'B' * 10}{'#' * 3}{'+' * 15}{'.' * 20}]  52%\n" in text
    for part in "3.71 GiB of 7.13 GiB used", "# 300 MiB", "+ 1.46 GiB claimed", ". 1.95 GiB free":
        assert part in text
    assert line_of(large, text).endswith("2.44 GiB  A 34%")
    assert line_of(small, text).endswith("1000 MiB  B 14%")


def test_more_processes_than_letters_are_all_listed_and_all_in_the_bar(machine):
    host = machine(cards=[7300])
    pids = {host.neighbour(take=100).pid for _ in range(28)}
    text = ps(host)
    assert f"[ABCDEFGHIJKLMNOPQRSTUVWXYZ##{'.' * 45}]" in text
    assert {int(pid) for pid in re.findall(r"(\d+)  cusim-card", text)} == pids


def test_a_waiting_process_is_shown_so_until_it_goes_on(machine):
    host = machine(cards=[8192])
    neighbour = host.neighbour(take=6000)
    job = host.start(steps("malloc=4G wait"), settings={"WAIT": "1h"})
    job.expect_message("is waiting up to")
    assert re.search(r"waiting \w+ for 4 GiB$", line_of(job, ps(host)))
    wait_until(lambda: occupants(host)[job.pid]["waiting_seconds"] >= 1, "its time to grow")
    assert occupants(host)[job.pid]["asked"] == 4 * GIB
    neighbour.kill()
    job.expect("waiting")
    assert occupants(host)[job.pid]["waiting_seconds"] is None


def test_an_idle_process_is_shown_so(machine):
    host = machine()
    job = paused(host, "malloc=1G", settings={"IDLE": "1s"})
    wait_until(lambda: occupants(host)[job.pid]["idle_seconds"] is not None, "it to be idle")
    assert re.search(r"idle \w+$", line_of(job, ps(host)))


def test_a_claim_is_its_first_process_and_shrinks_as_the_others_take_it(machine):
    host = machine(cards=[16384])
    job = run(host, "--need 8G", ["sh", "-c", "echo started; read x; steps malloc=3G wait; true"])
    job.expect("started")
    assert line_of(job, ps(host)).endswith("claims 8 GiB")
    job.send()
    job.expect("waiting")
    (card,) = cards(host)
    worker, launcher = card["occupants"]
    assert (worker["command"], worker["claimed"]) == ("steps", 0)
    assert (launcher["pid"], launcher["memory"]) == (job.pid, None)
    assert card["claimed"] == launcher["claimed"] == 8 * GIB - worker["memory"]
    assert card["free"] == 8 * GIB


def test_a_process_with_a_claim_of_its_own_has_one_row(machine):
    host = machine()
    job = paused(host, "malloc=1G", settings={"NEED": "8G"})
    assert re.search(r" 1 GiB .* claims [\d.]+ GiB more$", line_of(job, ps(host)))


def test_queued_jobs_have_their_places_on_each_card_that_could_take_them(machine):
    host = machine(cards=[16384, 8192])
    host.neighbour(take=12000), host.neighbour(take=6000, card=1)
    large, small = queued(host, "12G"), queued(host, "6G")
    first, second = ps(host).split("\n\n")
    assert line_of(large, first).endswith("queued #1 for 12 GiB")
    assert line_of(small, first).endswith("queued #2 for 6 GiB")
    assert line_of(small, second).endswith("queued #1 for 6 GiB")
    assert [card["claimed"] for card in cards(host)] == [0, 0]
    large.kill()
    wait_until(lambda: occupants(host)[small.pid]["place"] == 1, "it to move up")
    assert large.pid not in occupants(host)


def test_a_job_that_has_stopped_queueing_has_no_place(machine):
    host = machine()
    with state.post(host.state, pid=7, claim=1, claim_state=state.QUEUED, need=GIB):
        assert ps(host).endswith("stopped in queue for 1 GiB\n")


def test_a_card_that_has_only_a_notice_is_shown(machine):
    host = machine()
    with state.post(host.state, "ab" * 16, pid=7, claim=1, claim_state=state.GRANTED, need=GIB):
        _, card = cards(host)
        assert "GPU-abababab-abab-abab-abab-abababababab\n1 GiB claimed\n" in ps(host)
    assert (card["total"], card["free"], card["claimed"]) == (None, None, GIB)


def test_absurd_figures_and_names_in_a_notice_leave_the_view_whole(machine):
    host, most = machine(), 2**64 - 1
    figures = dict.fromkeys(["pid", "claim", "need", "waiting_ms", "asked", "idle_ms"], most)
    with state.post(host.state, command=b"a\n\x1b[2J\xff", claim_state=state.GRANTED, **figures):
        text, (card,) = ps(host), cards(host)
    assert f"[{'+' * 73}]" in text
    assert r"a\x0a\x1b[2J\xff" in text
    assert (card["free"], card["occupants"][0]["command"]) == (0, "a\n\x1b[2J\ufffd")


def test_the_name_of_a_process_without_the_library_stays_text(machine):
    host = machine()
    program = shutil.copy(SIM / "cusim-card", host.directory / "a\n\x1b[2J\udcff")
    host.start([program, "take", 12000, 0], shim=False).expect("holding")
    assert r"a\x0a\x1b[2J\xff" in ps(host)
    assert r" a\x0a\x1b[2J\xff (" in run(host, "--need 8G").wait().stderr


@needs_root
def test_a_user_is_given_the_notices_of_others(public_machine):
    host = public_machine(cards=[16384])
    job = Users(host).start(4001, "malloc=1M wait", settings={"NEED": "12G"})
    job.expect("waiting")
    ctl = shutil.copy(state.CTL, host.directory)
    as_other = ["setpriv", "--reuid=4002", "--regid=4002", "--clear-groups"]
    result = host.run([*as_other, ctl, "notices"], shim=False, env={"GCOV_ERROR_FILE": os.devnull})
    notices = json.loads(result.stdout)["notices"]
    assert {(n["uid"], n["pid"]) for n in notices} == {(4001, job.pid)}
    assert sum(n["claimed"] for n in notices) == 12 * GIB - host.held_by(job)


@needs_root
def test_a_notice_cannot_speak_for_another_users_process(machine):
    host = machine()
    job = paused(host, "malloc=1G")
    with state.post(host.state, owner=4001, uid=0, pid=job.pid, idle_ms=1):
        own, strangers = cards(host)[0]["occupants"]
    assert (own["uid"], own["idle_seconds"]) == (0, None)
    assert (strangers["uid"], strangers["memory"]) == (4001, None)


@pytest.mark.parametrize("absent", ["nvml", "driver"])
def test_without_nvml_it_shows_what_the_library_knows_and_says_what_is_missing(machine, absent):
    host = machine()
    # An empty file stands in the way of any NVML that this machine really has.
    (host.directory / "libnvidia-ml.so.1").touch()
    env = {"nvml": {"CUSIM_NVML": 0}, "driver": {"LD_LIBRARY_PATH": host.directory}}[absent]
    assert ps(host, env=env) == NOBODY
    job = paused(host, "malloc=1G", settings={"NEED": "8G"})
    text = ps(host, env=env)
    assert re.search(r" 1 GiB .* claims [\d.]+ GiB$", line_of(job, text))
    assert text.endswith("libnvidia-ml.so.1, cannot be started.\n")


@pytest.mark.plain_build
def test_it_outlives_an_nvml_that_crashes(machine):
    host = machine()
    job = paused(host, "malloc=1G")
    source = "int nvmlShutdown; void nvmlInit_v2(void) { __builtin_trap(); }"
    build = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-xc", "-", "-olibnvidia-ml.so.1"]
    subprocess.run(build, input=source, text=True, cwd=host.directory, check=True)
    text = ps(host, env={"LD_LIBRARY_PATH": host.directory})
    assert " 1 GiB " in line_of(job, text)
    assert "are not shown" in text


def test_it_never_calls_cuda(machine):
    host, trace = machine(), {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": "loaded"}
    paused(host, "malloc=1G")
    ps(host, env=trace)
    loaded = "".join(path.read_text() for path in host.directory.glob("loaded.*"))
    assert "libnvidia-ml.so.1" in loaded
    assert "libcuda.so" not in loaded


def test_watching_into_a_pipe_prints_a_line_of_json_for_each_look(machine):
    host = machine()
    watcher = host.start([*COMMAND, "ps", "--json", "--watch", "0.1"], shim=False)
    assert json.loads(watcher.read_line())["cards"][0]["used"] == 0
    host.neighbour(take=1024)
    assert json.loads(watcher.expect("cusim-card"))["cards"][0]["occupants"][0]["memory"] == GIB
    watcher.signal(signal.SIGTERM)
    assert "\x1b" not in watcher.wait().output


@pytest.mark.parametrize("seconds", ["0", "-1", "nan", "1e9", "999999", "soon"])
def test_a_bad_interval_is_refused(machine, seconds):
    result = machine().run([*COMMAND, "ps", f"--watch={seconds}"], shim=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert f"give seconds, from 0.1 to 86400, not {seconds}" in result.stderr


def test_a_job_that_gives_up_says_who_had_the_cards_that_it_could_have_used(machine):
    host = machine(cards=[16384, 16384, 4096, 16384], used=[0, 256, 0, 0])
    holder = host.neighbour(take=12288)
    host.neighbour(take=1024, card=2), host.neighbour(take=1024, card=3)
    claimant = run(host, "--need 14G", env={"CUDA_VISIBLE_DEVICES": "1"})
    claimant.expect("started")
    result = run(host, "--need 5G --wait 300ms", env={"CUDA_VISIBLE_DEVICES": "1,0,2"}).wait()
    assert result.returncode == 75
    assert [line[len("cuheadroom: ") :] for line in result.messages[-5:]] == [
        "GPU 0, Simulated GPU: 12 GiB used, 0 MiB claimed, 4 GiB free",
        f"  pid {holder.pid} cusim-card ({USER}): holds 12 GiB",
        "GPU 1, Simulated GPU: 256 MiB used, 14 GiB claimed, 1.75 GiB free",
        f"  pid {claimant.pid} sh ({USER}): claims 14 GiB",
        "  the driver, or processes that cannot be seen here: 256 MiB",
    ]


def test_a_job_that_gives_up_looks_in_the_state_directory_of_its_options(machine):
    host = machine(cards=[16384])
    (host.directory / "other").mkdir()
    option = f"--state {host.directory}/other"
    run(host, f"{option} --need 14G").expect("started")
    assert "claims 14 GiB" in run(host, f"{option} --need 5G").wait().stderr


@pytest.mark.plain_build  # a shell crashes with only the thread sanitizer preloaded
def test_a_process_in_a_container_is_one_row_though_nvml_knows_it_by_another_id(machine):
    """The simulator's NVML has only the ids that processes know, so this gives the join a row."""
    host, contained = machine(), ["unshare", "--pid", "--fork"]
    if not host.run([*contained, "true"], shim=False).ok:
        pytest.skip("no namespace can be made here")
    parent = host.start([*contained, "sh", "-c", "echo $$; read line"], shim=False)
    assert parent.read_line() == "1"
    outer_pid = int(Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text())
    notice = {"uid": os.geteuid(), "pid": 1, "command_hex": b"sh".hex(), "claimed": GIB}
    (one,) = occupancy.occupants([], [notice], [{"pid": outer_pid, "memory": MIB}])
    assert (one.pid, one.command, one.claimed, one.memory) == (1, "sh", GIB, MIB)
