"""No subcommand passes on a character that could act on a terminal, a label or a page."""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import COMMAND, STAGE, state

REPORT = Path(__file__).with_name("report-v1.json")

# C0, DEL, C1, an override, an isolate, a line separator, an encoded surrogate and a stray byte.
BYTES = "odd\x1b[2J\a\r\nforged\x7f\x9b\u202e\u2066\u2028".encode() + b"\xed\xa0\x80\xff"
ODD = os.fsdecode(BYTES)

pytestmark = pytest.mark.plain_build


@pytest.fixture
def host(machine):
    return machine()


def output(host, *words, stage=STAGE, env=None):
    """Stdout and stderr together, which must be UTF-8 and have no line forged or hidden."""
    text = subprocess.run(
        [sys.executable, stage / "bin/cuheadroom", *words],
        env=host.environment(shim=False, env=env),
        cwd=host.directory,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ).stdout.decode()
    assert "Traceback" not in text
    for line in text.split("\n"):
        assert line.isprintable() and not line.lstrip().startswith("forged"), ascii(line)
    return text


@pytest.mark.parametrize(
    "line",
    [
        "@",
        "help @",
        "--@",
        "ps --json=@",
        "path @",
        "run @",
        "run ./@/job",
        "run --limit @ --lend @ true",
        "metrics --output @/x.prom",
        "report @",
        "report @.txt",
        "report @.json",
        "report @.json --html",
        "report @.json --html @.txt",
    ],
)
def test_words_on_the_command_line(host, line):
    (host.directory / f"{ODD}.txt").write_text("not a report")
    for name in f"{ODD}.json", f"{ODD}.12.json":
        shutil.copy(REPORT, host.directory / name)
    assert "odd" in output(host, *(word.replace("@", ODD) for word in line.split()))


@pytest.mark.parametrize("line", ["config", "config --json", "doctor", "ps", "metrics"])
def test_variables(host, line):
    variables = {f"CUHEADROOM_{name}": ODD for name in ("JOB", "LIMIT", "LEND", ODD)}
    variables.update(CUHEADROOM_STATE=f"/{ODD}", CUHEADROOM_REPORT=f"{ODD}/r.json")
    assert "odd" in output(host, *line.split(), env=variables)


@pytest.mark.parametrize("line", ["ps", "ps --json", "metrics"])
def test_the_names_of_jobs_and_commands(host, line):
    with state.occupy(host.state, state.slot(BYTES) + state.slot(b"", command=BYTES)):
        assert output(host, *line.split()).count("odd") >= 2


def test_with_stderr_closed_a_complaint_does_not_go_to_stdout(host):
    command = ["sh", "-c", '"$@" 2>&-', "sh", *COMMAND]
    result = host.run([*command, "config", "--odd"], shim=False)
    assert (result.returncode, result.stdout) == (2, "")


def test_path_prints_a_link_to_a_library_whose_own_path_cannot_be_printed(host):
    moved = shutil.copytree(STAGE, host.directory / ODD)
    link = output(host, "path", stage=moved).rstrip("\n")
    assert os.path.samefile(link, moved / "lib/libcuheadroom.so")

    no_cache = {"XDG_CACHE_HOME": moved}
    assert "cannot be printed" in output(host, "path", stage=moved, env=no_cache)
    assert output(host, "run", "echo", "ran", stage=moved, env=no_cache) == "ran\n"
    (moved / "lib/libcuheadroom.so").unlink()
    assert "odd" in output(host, "path", stage=moved)


def test_a_page_has_no_control_character(host):
    document = json.loads(REPORT.read_text())
    (card,), name = document["cards"], ODD + "\ud800"
    document["process"].update(program=name, host=name, job=name)
    document["failures"][0]["message"] = name.replace("\n", "")
    card["events"][0].update(kind=name, call=name)
    card.update(name=name, libraries={name: 1}, counters={name: 1})
    (host.directory / "r.json").write_text(json.dumps(document))
    assert output(host, "report", "r.json", "--html", "-").count("odd") >= 9


def job_labels(host, names):
    with state.occupy(host.state, b"".join(map(state.slot, names))):
        metrics = output(host, "metrics")
    found = re.findall(
        r'^cuheadroom_live_bytes\{.*job_name="((?:[^"\\]|\\["\\])*)",', metrics, re.M
    )
    return [re.sub(r"\\(.)", r"\1", label) for label in found]


def test_different_names_get_different_labels(host):
    pieces = [b"\\", b"x1b", b"x5c", b"\x1b", b"\x85", b"\xc2", b"\xff", "\ufffd".encode(), b'"']
    names = {b"".join(some) for n in (1, 2, 3) for some in itertools.product(pieces, repeat=n)}
    assert len(set(job_labels(host, names))) == len(names)


def test_an_ordinary_name_is_its_own_label(host):
    names = {"DOMAIN\\xavier", "訓練 2", 'the "café"', "a<b>&c"}
    assert set(job_labels(host, [name.encode() for name in names])) == names
