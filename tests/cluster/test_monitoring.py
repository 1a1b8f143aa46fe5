"""`ps` and `metrics` as root, among other users' files, and under the real Prometheus tools."""

import contextlib
import json
import os
import socket
import sys
import urllib.error
import urllib.request

import pytest

from harness import GIB, state, wait_until

ALICE, BOB = 60001, 60002
AWKWARD_NAME = b'a"} 1\nforged{x="\\\xff\r\xe2\x80\xa8'


@pytest.fixture
def node(machine):
    return machine()


@pytest.fixture
def cuheadroom(node, prefix):
    return lambda *words: node.run([sys.executable, prefix / "bin/cuheadroom", *words], shim=False)


@pytest.fixture
def _busy(node):
    """A real job, and two other users' processes that all claim one pid."""
    node.start(["steps", "malloc=1G", "wait"], settings={"JOB": "real", "LIMIT": "4G"}).expect(
        "wait"
    )
    with contextlib.ExitStack() as stack:
        for uid in (ALICE, BOB):
            slots = 2 * state.slot(AWKWARD_NAME, figure=2**64 - 1)
            stack.enter_context(state.occupy(node.state, slots, uid=uid))
        yield


def uids(result):
    assert result.ok, result
    return sorted(process["uid"] for process in json.loads(result.stdout)["processes"])


@pytest.mark.usefixtures("_busy")
def test_root_sees_every_user(cuheadroom):
    assert uids(cuheadroom("ps", "--json")) == [0, ALICE, ALICE, BOB, BOB]


def test_a_user_sees_only_their_own_and_hears_nothing_of_the_rest(node, public, prefix):
    shared = public / "state"
    shared.mkdir()
    as_alice = ["setpriv", f"--reuid={ALICE}", f"--regid={ALICE}", "--clear-groups"]
    with state.occupy(shared, state.slot(b"a"), uid=ALICE), state.occupy(
        shared, state.slot(b"b"), uid=BOB
    ):
        ps = [*as_alice, prefix / "lib/cuheadroom/cuheadroom-ctl", "ps"]
        result = node.run(ps, shim=False, settings={"STATE": shared})
    assert uids(result) == [ALICE]
    assert json.loads(result.stdout)["problems"] == []


def link_to_bobs_file(alice, bob):
    (alice / state.CARD_FILE).symlink_to(bob / state.CARD_FILE)


def hard_link_to_bobs_file(alice, bob):
    os.link(bob / state.CARD_FILE, alice / state.CARD_FILE)


def link_to_bobs_directory(alice, bob):
    alice.rmdir()
    alice.symlink_to(bob)


def directory_of_somebody_else(alice, _):
    os.chown(alice, BOB, -1)


def fifo(alice, _):
    os.mkfifo(alice / state.CARD_FILE, 0o600)
    os.chown(alice / state.CARD_FILE, ALICE, -1)


def too_many_files(alice, _):
    for number in range(5000):
        (alice / str(number)).touch()


@pytest.mark.parametrize(
    "mess",
    [
        link_to_bobs_file,
        hard_link_to_bobs_file,
        link_to_bobs_directory,
        directory_of_somebody_else,
        fifo,
        too_many_files,
    ],
)
def test_one_users_mess_is_reported_and_hides_nobody_else(node, cuheadroom, mess):
    alice = node.state / f"cuheadroom-{ALICE}"
    alice.mkdir(0o700)
    os.chown(alice, ALICE, -1)
    with state.occupy(node.state, state.slot(b"b"), uid=BOB):
        mess(alice, node.state / f"cuheadroom-{BOB}")
        result = cuheadroom("ps", "--json")
    assert uids(result) == [BOB]
    (message,) = result.messages
    assert str(ALICE) in message


@pytest.mark.parametrize("busy", [False, True])
def test_promtool_finds_no_fault(node, cuheadroom, busy, request):
    if busy:
        request.getfixturevalue("_busy")
    assert cuheadroom("metrics", "--output", "m.prom").ok
    result = node.run(["sh", "-c", "promtool check metrics <m.prom"], shim=False)
    assert (result.returncode, result.output) == (0, "")


@pytest.mark.usefixtures("_busy")
def test_the_node_exporter_serves_every_process_with_its_name_as_text(node, cuheadroom):
    assert cuheadroom("metrics", "--output", "cuheadroom.prom").ok
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    exporter = ["prometheus-node-exporter", f"--web.listen-address={address}"]
    exporter += ["--collector.disable-defaults", "--collector.textfile"]
    node.start([*exporter, f"--collector.textfile.directory={node.directory}"], shim=False)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def scrape():
        url = f"http://{address}/metrics"
        with contextlib.suppress(urllib.error.URLError), direct.open(url) as response:
            return response.read().decode().split("\n")
        return None

    lines = wait_until(scrape, "the node exporter")
    assert "node_textfile_scrape_error 0" in lines
    assert "cuheadroom_processes 5" in lines
    live = [line for line in lines if line.startswith("cuheadroom_live_bytes{")]
    assert [float(line.split()[-1]) for line in live if 'job_name="real"' in line] == [GIB]
    label = r'job_name="a\"} 1\\x0aforged{x=\"\\\\xff\\x0d\\xe2\\x80\\xa8"'
    assert sum(label in line for line in live) == 4
