"""A history on file systems that are full or hung, and under the real Prometheus."""

import contextlib
import json
import os
import re
import socket
import struct
import subprocess
import sys
import threading
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import pytest

from harness import ROOT, histories, wait_until
from harness.histories import card, failure, record, save

JOB = ["steps", "fill", "cudnn", "wait", "exit=3"]


@pytest.fixture
def node(machine):
    node = machine()
    node.history = node.directory / "history"
    node.history.mkdir()
    yield node
    subprocess.run(["umount", "--lazy", "--no-canonicalize", "--quiet", node.history])


def children(pid):
    return " ".join(f.read_text() for f in Path(f"/proc/{pid}/task").glob("*/children")).split()


@contextlib.contextmanager
def hung(directory, takes_requests=True):
    """Mounts a FUSE file system that answers nothing. Gives the list of requests that it has taken.

    Not even kill -9 ends the wait for one of those. Any other is like a wait for an NFS server.
    """
    device = os.open("/dev/fuse", os.O_RDWR | os.O_NONBLOCK)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0"
    mount = ["mount", "-i", "-t", "fuse", "-o", options, "hung", directory]
    subprocess.run(mount, pass_fds=[device], check=True)
    (unique,) = struct.unpack_from("Q", os.read(device, 1 << 20), 8)
    greeting = struct.pack("IIIIHHI", 7, 22, 0, 0, 0, 0, 4096)  # the protocol's version, and limits
    os.write(device, struct.pack("IiQ", 16 + len(greeting), 0, unique) + greeting)
    taken, done = [], threading.Event()

    def take():
        while takes_requests and not done.wait(0.005):
            with contextlib.suppress(BlockingIOError):
                taken.append(os.read(device, 1 << 20))

    server = threading.Thread(target=take)
    server.start()
    try:
        yield taken
    finally:
        done.set()
        server.join()
        os.close(device)  # which fails every request


@pytest.mark.parametrize(
    ("options", "cause"),
    [("ro", "Read-only"), ("size=4k", "No space"), ("nr_inodes=3", "No space")],
)
def test_a_full_or_read_only_directory_costs_one_message(node, options, cause):
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", node.history], check=True)
    if options != "ro":
        (node.history / "filler").write_text("x")
    result = node.run(JOB, settings={"HISTORY": node.history})
    (message,) = result.messages
    assert (result.returncode, cause in message) == (3, True)
    assert not list(node.history.glob("*/*/*"))


OLD_KERNEL = ["strace", "-fo/dev/null", "--trace=close_range", "--inject=close_range:error=ENOSYS"]


@pytest.mark.parametrize("kernel", [[], OLD_KERNEL], ids=["this kernel", "before 5.9"])
def test_a_job_runs_and_exits_while_its_write_hangs_beyond_killing(node, kernel):
    # cat ends only when nothing has the job's output open any more.
    pipeline = ["bash", "-c", 'set -o pipefail; "$@" | cat', "bash", *kernel, *JOB]
    with hung(node.history) as taken:
        job = node.start(pipeline, settings={"HISTORY": node.history})
        job.expect("waiting")
        wait_until(lambda: taken, "the write")
        assert job.wait(timeout=30).returncode == 3


def test_a_job_exits_when_the_directory_hangs_only_at_its_end(node):
    job = node.start(JOB, settings={"HISTORY": node.history})
    job.expect("waiting")
    wait_until(lambda: histories.read_all(node.history), "the record")
    with hung(node.history) as taken:
        assert job.wait(timeout=30).returncode == 3
        assert taken


def test_a_write_to_a_server_that_is_down_is_given_up_and_ends_with_the_job(node):
    with hung(node.history, takes_requests=False):
        job = node.start(JOB, settings={"HISTORY": node.history})
        job.expect("waiting")
        (first,) = wait_until(lambda: children(job.pid), "the first write")
        (second,) = wait_until(lambda: set(children(job.pid)) - {first}, "the second write")
        result = job.wait(timeout=30)
        assert result.returncode == 3
        assert ["It does not answer" in message for message in result.messages] == [True]
        # Long before its own time is up. A process that has ended has no program.
        wait_until(lambda: not os.path.exists(f"/proc/{second}/exe"), "its end", timeout=5)


def test_a_job_under_valgrind_leaves_its_record(node):
    result = node.run(
        ["valgrind", "--quiet", "--tool=none", *JOB], settings={"HISTORY": node.history}
    )
    assert (result.returncode, result.messages) == (3, [])
    assert len(histories.read_all(node.history)) == 1


def test_a_user_in_a_container_writes_under_the_uid_that_it_has_outside(node):
    container = ["unshare", "--user", "--map-user=1234", "--map-group=1234"]
    assert node.run([*container, *JOB], settings={"HISTORY": node.history}).returncode == 3
    assert [path.parts[-3] for path in node.history.glob("*/*/*.json")] == ["0"]


def test_metrics_keeps_its_totals_while_the_directory_hangs(node):
    save(node.history, record("job", failure()))
    code = "from cuheadroom_cli import main, history; import cuheadroom_cli.history.counters; "
    code += "history.counters.PATIENCE_SECONDS = int(input()); main.main()"
    metrics = [sys.executable, "-B", "-c", code, "metrics", "--history", node.history]
    options = {"shim": False, "env": {"PYTHONPATH": ROOT / "scripts"}}
    before = node.run(metrics, stdin="60", **options).stdout
    assert 'cuheadroom_history_failures_total{cause="own_memory"} 1' in before
    with hung(node.history, takes_requests=False):
        result = node.run(metrics, stdin="1", **options)
    assert result.stdout == before.replace("\ncuheadroom_history_up 1", "\ncuheadroom_history_up 0")
    assert "was not read in 1 s" in result.stderr


# --- Prometheus


def test_each_alert_fires_when_it_should(node):
    tests = ROOT / "tests/cluster/alerts_test.yaml"
    assert node.run(["promtool", "test", "rules", tests], shim=False).ok
    rules = (ROOT / "scripts/cluster/prometheus-alerts.yaml").read_text()
    tested = re.findall(r"- alertname: (\w+)", tests.read_text())
    assert set(re.findall(r"- alert: (\w+)", rules)) == set(tested)


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


class Prometheus:
    """Scrapes the node exporter, which reads what `cuheadroom metrics` writes."""

    def __init__(self, node, rules):
        self.exporter, self.address = free_address(), free_address()
        exporter = ["prometheus-node-exporter", f"--web.listen-address={self.exporter}"]
        exporter += ["--collector.disable-defaults", "--collector.textfile"]
        node.start([*exporter, f"--collector.textfile.directory={node.directory}"], shim=False)
        configuration = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": [str(rules)],
            "scrape_configs": [{"job_name": "n", "static_configs": [{"targets": [self.exporter]}]}],
        }
        (node.directory / "prometheus.yml").write_text(json.dumps(configuration))
        server = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        node.start([*server, f"--web.listen-address={self.address}"], shim=False)

    def query(self, expression):
        """Labels and values; none until the server is ready."""
        url = f"http://{self.address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
                found = json.load(answer)["data"]["result"]
        except urllib.error.URLError as error:
            assert getattr(error, "code", 503) == 503, f"{expression}: {error.read()}"
            return []
        return [(series["metric"], float(series["value"][1])) for series in found]


def test_the_dashboard_and_the_alerts_show_what_happens_to_jobs(node, prefix):
    def write_metrics():
        command = [sys.executable, prefix / "bin/cuheadroom", "metrics", "-o", "cuheadroom.prom"]
        assert node.run(command, shim=False, settings=kept).ok
        check = node.run(["sh", "-c", "promtool check metrics <cuheadroom.prom"], shim=False)
        assert (check.returncode, check.output) == (0, "")

    kept, shipped = {"HISTORY": node.history}, prefix / "share/cuheadroom"
    write_metrics()
    prometheus = Prometheus(node, shipped / "prometheus-alerts.yaml")
    wait_until(lambda: prometheus.query("cuheadroom_history_up"), "the first scrape")

    assert node.run(["steps", "fill", "cudnn"], settings=kept).ok
    neighbour = node.neighbour(leave=320)
    assert not node.run(["steps", "cudnn"], settings=kept).ok
    neighbour.wait()
    waited = [card(waits=1, waited_ms=2000)]
    save(node.history, record("made up", failure(curable=True), cards=waited, observed=True))
    node.start(["steps", "malloc=1G", "wait"], settings={"LIMIT": "4G"}).expect("wait")
    write_metrics()

    def firing():
        return {labels["alertname"] for labels, _ in prometheus.query("ALERTS")}

    expected = {"CuheadroomNeighboursCauseFailures", "CuheadroomWouldHaveHelped"}
    wait_until(lambda: firing() == expected, "the alerts")
    # The other rules are below their thresholds, and would stay so if they named nothing.
    rules = (shipped / "prometheus-alerts.yaml").read_text()
    for series in re.findall(r"\b(?:cuheadroom|node)_\w+(?:\{.*?\})?", rules):
        assert prometheus.query(series), series

    dashboard = json.loads((shipped / "grafana-dashboard.json").read_text())
    variable = dashboard["templating"]["list"][1]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    assert [labels[label] for labels, _ in prometheus.query(metric)] == [prometheus.exporter]
    for panel in dashboard["panels"]:
        for target in panel["targets"]:
            query = re.sub(r"\$__(range|interval)", "1h", target["expr"])
            found = prometheus.query(query.replace("$instance", variable["allValue"]))
            legend = target.get("legendFormat", "")
            is_zero = panel["title"] == "Unreadable histories" or legend == "pool"
            assert found and (max(value for _, value in found) == 0) == is_zero, query
            assert all(set(re.findall(r"{{(\w+)}}", legend)) <= set(labels) for labels, _ in found)
            assert not prometheus.query(query.replace("$instance", "another")), query
