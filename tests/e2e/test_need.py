"""`cuheadroom run --need` and CUHEADROOM_NEED: a job starts when and where it fits."""

import os
import pty
import re
import signal
import subprocess
import sys

import pytest
from job_runs import paused, steps

from harness import COMMAND, GIB, state, wait_until
from harness.users import Users, needs_root

TRY_AGAIN, UNAVAILABLE = 75, 69
WHERE = ["sh", "-c", "echo on $CUDA_VISIBLE_DEVICES; read line; true"]


def run(host, options, command=WHERE, **more):
    return host.start([*COMMAND, "run", *options.split(), "--", *command], shim=False, **more)


def running(host, options, **more):
    job = run(host, options, **more)
    job.expect("on ")
    return job


def queued(host, options):
    job = run(host, f"{options} --wait 1h")
    job.expect_message("in your queue")
    return job


def test_twelve_at_once_on_two_cards_run_six_at_a_time_and_all_finish(machine):
    host = machine(cards=[16384, 16384])
    command = ["sh", "-c", "echo $$ >>started; read line; exec steps malloc=3600M cudnn wait"]
    jobs = {job.pid: job for job in [run(host, "--need 5G --wait 1h", command) for _ in range(12)]}
    log = host.directory / "started"
    log.touch()

    for count in 6, 12:
        wait_until(lambda n=count: len(log.read_text().split()) >= n, f"{count} jobs to start")
        wave = [jobs.pop(int(pid)) for pid in log.read_text().split()[count - 6 : count]]
        for job in jobs.values():
            job.expect_message("in your queue")
        for job in wave:
            job.send()
        for job in wave:
            job.expect("waiting")
        assert len(log.read_text().split()) == count
        assert [len(host.card(n)["processes"]) for n in (0, 1)] == [3, 3]
        assert all(job.wait().ok for job in wave)
    wait_until(lambda: not list(host.state.glob("*notice*")), "the claims to be taken down")


def test_it_picks_the_roomiest_visible_card_and_names_it_as_the_environment_does(machine):
    host = machine(cards=[8192, 16384, 4096, 32768])
    assert run(host, "--need 1G").wait().stdout == "on 3\n"
    uuid = host.card(1)["uuid"]
    hidden = {"CUDA_VISIBLE_DEVICES": f"{host.card(2)['uuid']},{uuid}"}
    assert run(host, "--need 1G", env=hidden).wait().stdout == f"on {uuid}\n"
    assert run(host, "--need 5G", env={"CUDA_VISIBLE_DEVICES": "2,0"}).wait().stdout == "on 0\n"


def test_a_card_whose_compute_mode_would_refuse_it_is_passed_over(machine):
    host = machine(cards=[32768, 16384, 8192], modes=[2, 3, 0])
    assert run(host, "--need 1G").expect("on ") == "on 1"
    assert run(host, "--need 1G").expect("on ") == "on 2"


def test_one_users_jobs_start_in_the_order_they_came_though_a_later_one_fits(machine):
    host = machine(cards=[16384])
    first = running(host, "--need 8G")
    large, small = queued(host, "--need 16G"), queued(host, "--need 1G")
    assert "number 2 in your queue" in small.expect_message("in your queue")
    first.wait()
    large.expect("on 0")
    assert [n["pid"] for n in state.notices(host) if n["claim_state"] == state.QUEUED] == [
        small.pid
    ]
    large.wait()
    assert small.wait().ok


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_neither_a_claim_nor_a_place_survives_its_job(machine, number):
    host = machine(cards=[16384])
    first = running(host, "--need 12G")
    second, third = queued(host, "--need 12G"), queued(host, "--need 12G")
    second.signal(number)
    first.signal(signal.SIGKILL)  # and neither is waited for, so they stay as zombies
    third.expect("on 0")


def test_a_job_that_gives_up_behind_another_blames_the_queue(machine):
    host = machine(cards=[16384])
    host.neighbour(take=12000)
    queued(host, "--need 8G")
    result = run(host, "--need 1G").wait()
    assert result.returncode == TRY_AGAIN
    assert "it is number 2 in your queue" in result.messages[0]


def test_a_job_that_is_interrupted_in_the_queue_leaves_no_complaint(machine):
    host = machine(cards=[16384])
    host.neighbour(take=12000)
    command = [*COMMAND, "run", "--need=5G", "--wait=1h", "true"]
    with subprocess.Popen(command, env=host.environment(shim=False), stderr=subprocess.PIPE) as job:
        assert b"in your queue" in job.stderr.readline()
        job.terminate()
        assert job.stderr.read() == b"", "which ends only once the claim's keeper has"


def test_a_need_with_no_unit_is_questioned(machine):
    result = run(machine(), "--need 4").wait()
    assert result.ok
    assert "a need of 4 MiB is less than a context takes" in result.stderr


def test_what_a_job_has_taken_is_not_counted_twice(machine):
    host = machine(cards=[16384])
    run(host, "--need 8G", steps("malloc=6G wait")).expect("waiting")
    assert run(host, "--need 8G").wait().ok
    assert run(host, "--need 8300M").wait().returncode == TRY_AGAIN


def test_a_claim_ends_once_the_job_has_taken_it(machine):
    host = machine(cards=[16384])
    run(host, "--need 8G", steps("malloc=7G free wait")).expect("waiting")
    assert run(host, "--need 14G --wait 1h").wait().ok


@pytest.mark.parametrize("wait", ["", "--wait 500ms"])
def test_when_the_time_runs_out_it_exits_with_75(machine, wait):
    host = machine(cards=[16384])
    host.neighbour(take=12000)
    result = run(host, f"--need 5G {wait}").wait()
    assert (result.returncode, result.stdout) == (TRY_AGAIN, "")
    assert "no card has 5 GiB that is free and not claimed" in result.stderr


@pytest.mark.parametrize(
    ("costs", "why"),
    [
        ({"cards": [4096, 8192]}, "has 8 GiB in all"),
        ({"cards": 0}, "no GPU is visible"),
        ({"nvml": False}, "libnvidia-ml.so.1, cannot be started"),
    ],
)
def test_a_need_that_could_never_be_met_fails_at_once(machine, costs, why):
    result = run(machine(**costs), "--need 9G --wait 1h").wait()
    assert (result.returncode, result.stdout) == (UNAVAILABLE, "")
    assert why in result.stderr


def test_the_job_has_no_child_or_descriptor_that_it_did_not_make(machine):
    host = machine()
    look = "import os; print(os.listdir('/proc/self/fd'), flush=True); os.wait()"
    plain, claimed = (run(host, o, [sys.executable, "-c", look]).wait() for o in ("", "--need 1G"))
    assert claimed.stdout == plain.stdout
    assert "ChildProcessError" in claimed.stderr


def test_on_a_terminal_it_shows_its_place_and_the_time_gone(machine):
    host = machine(cards=[16384])
    host.neighbour(take=12000)
    screen, terminal = pty.openpty()
    command = [*COMMAND, "run", "--need=5G", "--wait=1h", "true"]
    with subprocess.Popen(command, env=host.environment(shim=False), stderr=terminal) as job:
        os.close(terminal)
        shown = b""
        while len(set(re.findall(rb"\r\x1b\[K.*?number 1 in your queue, (\d+)s gone", shown))) < 2:
            shown += os.read(screen, 4096)
        job.terminate()
    os.close(screen)
    assert b"\n" not in shown


def test_the_figure_that_the_report_prints_is_enough_and_not_much_more(machine):
    host = machine(cards=[16384])
    job = steps("malloc=3G cudnn convolve free")
    assert host.run(job, settings={"REPORT": "r.json"}).ok
    taken = host.card()["peak"]
    shown = host.run([*COMMAND, "report", "r.json"], shim=False).stdout
    number, unit = re.search(r"--need\s+(\d+)([MG])", shown).groups()
    need = int(number) << {"M": 20, "G": 30}[unit]
    assert taken <= need <= taken + GIB // 4
    host.neighbour(leave=need >> 20)
    assert run(host, f"--need {number}{unit}", job).wait().ok


def test_a_preloaded_process_takes_nothing_until_its_card_has_the_room(machine):
    host = machine(cards=[16384, 16384])
    neighbour = host.neighbour(take=12000, card=1)
    job = host.start(steps("device=1 malloc=3G wait"), settings={"NEED": "5G", "WAIT": "1h"})
    job.expect_message("waiting up to 1h to start. It needs 5 GiB on GPU 1")
    assert host.held_by(job, card=1) == 0
    neighbour.kill()
    job.expect("waiting")
    assert "the job starts on GPU 1" in job.wait().messages[-1]


def test_a_preloaded_process_and_the_command_respect_each_others_claims(machine):
    host = machine(cards=[16384])
    process = paused(host, "malloc=1M", settings={"NEED": "12G"})
    assert run(host, "--need 5G").wait().returncode == TRY_AGAIN
    process.kill()
    running(host, "--need 12G")
    result = host.run(steps("malloc=1M"), settings={"NEED": "5G"})
    assert not result.ok
    assert "where 4 GiB is free and not claimed" in result.messages[0]
    assert len(result.messages) == 1


def test_a_preloaded_process_whose_need_is_above_the_card_fails_at_once(machine):
    result = machine(cards=[4096]).run(steps("malloc=1M"), settings={"NEED": "5G", "WAIT": "1h"})
    assert not result.ok
    assert "GPU 0 has only 4 GiB in all" in result.messages[0]


def test_a_preloaded_process_runs_where_no_claim_can_be_made(machine):
    result = machine(nvml=False).run(steps("malloc=1M"), settings={"NEED": "5G"})
    assert result.ok, result
    assert "CUHEADROOM_NEED=5G is ignored" in result.messages[0]


@needs_root
def test_claims_hold_between_users_and_a_strangers_queue_holds_nobody_up(public_machine):
    users = Users(public_machine(cards=[16384]))
    first = users.start(4001, "malloc=1M wait", settings={"NEED": "12G"})
    first.expect("waiting")
    second = users.start(4002, "malloc=1M", settings={"NEED": "5G", "WAIT": "1h"})
    second.expect_message("waiting up to 1h to start")
    assert users.start(4003, "malloc=1M", settings={"NEED": "2G"}).wait().ok
    first.kill()
    assert second.wait().ok
