"""Real shells, servers, launchers and debuggers, with the library preloaded into them too."""

import http.client
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import JOBS, wait_until

HERE = Path(__file__).parent
# Two commands at once: the second asks while the first holds.
HOLDER = "exec steps malloc=5G wait <go >held"
ASKER = "exec 3>go <held; read -r _; steps ask=5G"
# It fails unless the library is at work in it.
CURED = ["steps", "fill", "cudnn"]


@pytest.fixture(params=[{}, {"LIMIT": "8G"}], ids=["no-limit", "limit"])
def settings(request):
    return request.param


@pytest.fixture
def second(settings):
    """What a job's second request for 5 GiB is told."""
    return "refused" if settings else "granted"


@pytest.fixture
def host(machine):
    host = machine(cards=[24 * 1024])
    for name in ("go", "held"):
        os.mkfifo(host.directory / name)
    return host


def assert_only_a_refusal_is_told(result, second):
    told = ["was refused 5 GiB" in message for message in result.messages]
    assert told == [True] * (second == "refused")


def title_of(pid):
    return Path(f"/proc/{pid}/cmdline").read_text().rstrip("\0 ")


def test_bash_keeps_its_descriptors_traps_and_statuses(host, settings, second):
    script = f"""
        set -m; exec 3>three 9>nine; trap 'echo trapped' USR1; kill -USR1 $$
        ({HOLDER}) & ({ASKER}); wait $!; echo $?
        steps malloc=1M exit=3 <&- >&- 2>&-; echo $?
        ls /proc/self/fd; cat three nine
    """
    result = host.run(["bash", "-c", script], settings=settings)
    assert result.stdout.split() == ["trapped", second, "0", "3", "0", "1", "2", "3", "4", "9"]
    assert_only_a_refusal_is_told(result, second)


def test_the_windows_of_a_tmux_server_are_one_job(host, settings, second):
    def tmux(*words):
        command = ["tmux", "-f", os.devnull, "-S", "socket", *words]
        return host.run(command, settings=settings, env={"SHELL": "/bin/bash"})

    try:
        assert tmux("new-session", "-d", "sleep 300").ok
        assert tmux("new-window", HOLDER).ok
        assert tmux("new-window", f"{ASKER}; sleep 300").ok
        answer = wait_until(lambda: tmux("capture-pane", "-p").stdout.partition("\n")[0], "a line")
    finally:
        tmux("kill-server")
    assert answer == second


def test_gunicorn_names_serves_replaces_and_stops_its_workers(host, settings, second):
    log = host.directory / "log"
    log.touch()
    options = ["--bind=127.0.0.1:0", "--pythonpath", HERE, "--error-logfile", log, "--timeout=300"]
    server = host.start(["gunicorn", *options, "service:application"], settings=settings)
    port = int(wait_until(lambda: re.search(r"127\.0\.0\.1:(\d+)", log.read_text()), "a port")[1])

    def request():
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/")
        pid, answer = connection.getresponse().read().decode().split()
        return int(pid), answer

    worker, answer = request()
    assert (answer, request()[1]) == ("granted", second)
    assert title_of(worker) == "gunicorn: worker [service:application]"

    server.signal(signal.SIGHUP)
    wait_until(lambda: not Path(f"/proc/{worker}").exists(), "the old worker to end")
    assert request()[1] == "granted"

    server.signal(signal.SIGTERM)
    result = server.wait()
    assert result.ok
    assert_only_a_refusal_is_told(result, second)


def test_setproctitle_sets_a_title_longer_than_the_arguments(host, settings):
    code = "import setproctitle; setproctitle.setproctitle('w' * 300); print(flush=True); input()"
    job = host.start(["python", "-c", code], settings=settings)
    job.read_line()
    assert title_of(job.pid) == "w" * 300


@pytest.mark.parametrize("linked", ["static", "dynamic"])
def test_the_workers_of_a_go_launcher_are_one_job(host, settings, second, linked):
    launcher = JOBS / f"go-launcher-{linked}"
    headers = subprocess.check_output(["readelf", "--segments", launcher], text=True)
    assert ("INTERP" in headers) == (linked == "dynamic")
    result = host.run([launcher, HOLDER, ASKER], settings=settings)
    assert (result.returncode, result.stdout) == (0, f"{second}\n")
    assert_only_a_refusal_is_told(result, second)


def test_gdb_stops_a_job_and_lets_it_finish(host, settings):
    script = ["set breakpoint pending on", "tbreak cudnnCreate", "run", "backtrace", "info threads"]
    options = [word for line in [*script, "continue"] for word in ("-ex", line)]
    gdb = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", *options, "--args"]
    result = host.run([*gdb, *CURED], settings=settings)
    assert re.search(r"#\d+ .* main ", result.stdout) and '"cuheadroom"' in result.stdout
    assert "exited normally" in result.stdout and not result.messages


def test_strace_follows_a_job_and_the_shims_threads(host, settings):
    host.assert_cured(["strace", "-f", "-o", "trace", *CURED], "CUDNN_STATUS", settings=settings)
    assert 'PR_SET_NAME, "cuheadroom"' in (host.directory / "trace").read_text()


def test_py_spy_shows_where_a_job_is(host, settings):
    job = host.start(["python", HERE / "service.py"], settings=settings)
    job.expect("granted")
    dump = host.run(["py-spy", "dump", "--native", "--pid", job.pid], settings=settings)
    assert dump.ok and "hold_memory (service.py" in dump.stdout
    assert job.wait(stdin="\n").ok
