"""`cuheadroom ps` and `cuheadroom metrics`. tests/cluster has them as root and under Prometheus."""

import json
import os
import pwd
import re

import pytest
from job_runs import paused

from harness import COMMAND, GIB, MIB, state

CARD = "GPU-c0ffee00-0000-4000-8000-000000000000"
USER = pwd.getpwuid(os.geteuid()).pw_name


@pytest.fixture
def host(machine):
    return machine(cards=[16384, 16384])


@pytest.fixture
def cuheadroom(host):
    return lambda *words, **options: host.run([*COMMAND, *words], shim=False, **options)


@pytest.fixture
def version_1(host):
    with state.occupy(host.state, state.VERSION_1.read_bytes(), alive=[0, 2]):
        yield


def test_running_jobs_are_listed_by_card_and_job_until_they_are_killed(host, cuheadroom):
    second = paused(host, "malloc=64M neighbour cudnn", settings={"JOB": "b"})
    first = paused(host, "device=1 malloc=1G", settings={"JOB": "a", "LIMIT": "4G"})
    b, a = json.loads(cuheadroom("ps", "--json").stdout)["processes"]
    other_card = host.card(1)["uuid"]
    assert (a["card"], a["job"], a["pid"], a["command"]) == (other_card, "a", first.pid, "steps")
    assert (a["live"], a["reserve"], a["limit"], a["rescued"]) == (GIB, GIB // 2, 4 * GIB, 0)
    assert (b["card"], b["pid"], b["limit"]) == (CARD, second.pid, None)
    assert b["rescued"] == 1
    first.kill()
    second.kill()
    assert cuheadroom("ps").stdout.endswith("\nNo process is using a card under cuheadroom.\n")


@pytest.mark.usefixtures("version_1")
def test_the_table_has_the_living_processes_of_version_1(cuheadroom):
    card, _title, _bar, _key, *rows = cuheadroom("ps").stdout.split("\n\n")[0].splitlines()
    assert card == CARD
    assert ["|".join(re.split("  +", row)[:10]) for row in rows] == [
        "USER|JOB|PID|COMMAND|LIVE|POOL|RESERVE|CHARGED|LIMIT|RESCUED",
        f"{USER}|4711|1001|python|1.76 GiB|64 MiB|512 MiB|2.93 GiB|8 GiB|3",
        f"{USER}|other|1003|train|400 MiB|0 MiB|128 MiB|900 MiB|-|0",
    ]


@pytest.mark.usefixtures("version_1")
def test_the_json_keeps_its_fields(cuheadroom):
    document = json.loads(cuheadroom("ps", "--json").stdout)
    assert document["version"] == 1
    assert document["processes"][0] == {
        "card": CARD,
        "user": USER,
        "uid": os.geteuid(),
        "job": "4711",
        "pid": 1001,
        "slot": 0,
        "command": "python",
        "live": 1800 * MIB,
        "pool": 64 * MIB,
        "reserve": 512 * MIB,
        "charged": 3000 * MIB,
        "limit": 8 * GIB,
        "rescued": 3,
    }


@pytest.mark.usefixtures("version_1")
def test_metrics_replace_their_file_and_leave_nothing_else(host, cuheadroom):
    collector = host.directory / "collector"
    collector.mkdir()
    output = collector / "cuheadroom.prom"
    output.write_text("old")
    assert cuheadroom("metrics", "--output", output).ok
    assert list(collector.iterdir()) == [output]
    assert output.stat().st_mode & 0o777 == 0o644
    text = output.read_text()
    labels = f'card="{CARD}",user="{USER}",job_name="4711",pid="1001",slot="0",command="python"'
    assert f"cuheadroom_live_bytes{{{labels}}} {1800 * MIB}\n" in text
    assert f"cuheadroom_rescued_total{{{labels}}} 3\n" in text
    assert text.count("cuheadroom_limit_bytes{") == 1


@pytest.mark.parametrize("output", ["missing/x.prom", "."])
def test_metrics_name_a_file_that_they_cannot_write(cuheadroom, output):
    result = cuheadroom("metrics", "--output", output)
    assert result.returncode == 1
    assert f" {output}" in result.messages[0]


def test_metrics_take_a_dash_for_standard_output(cuheadroom):
    assert "cuheadroom_processes 0\n" in cuheadroom("metrics", "--output", "-").stdout


def test_names_stay_text(host, cuheadroom):
    name = b'a"} 1\nforged{x="\\\x1b[2J\xff'
    with state.occupy(host.state, state.slot(b"plain")):
        lines = len(cuheadroom("ps").stdout.splitlines())
    with state.occupy(host.state, state.slot(name, command=b"c" * 32, figure=2**64 - 1)):
        table, metrics = cuheadroom("ps").stdout, cuheadroom("metrics").stdout
        (process,) = json.loads(cuheadroom("ps", "--json").stdout)["processes"]
    assert (process["job"], process["command"]) == (name.decode(errors="replace"), "c" * 31)
    assert len(table.splitlines()) == lines
    assert "\x1b" not in table
    assert all(line.startswith(("# ", "cuheadroom_")) for line in metrics.splitlines())


def test_a_damaged_file_is_reported_and_the_rest_is_listed(host, cuheadroom):
    with state.occupy(host.state, b"\xa5" * state.SLOT + state.slot(b"whole")):
        result = cuheadroom("ps")
    assert result.ok, result
    assert "whole" in result.stdout
    assert "corrupt" in result.messages[0]


def test_a_missing_directory_is_an_error_that_names_the_setting(host, cuheadroom):
    host.state.rmdir()
    result = cuheadroom("ps")
    assert result.returncode == 1
    assert result.stderr.startswith(f"cuheadroom: cannot read {host.state}: ")
    assert "CUHEADROOM_STATE" in result.stderr


def test_a_bad_directory_is_not_silently_replaced_by_the_default(cuheadroom):
    result = cuheadroom("ps", settings={"STATE": "relative"})
    assert result.ok and "CUHEADROOM_STATE=relative is not valid" in result.stderr, result
