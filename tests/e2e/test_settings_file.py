"""The settings file in jobs and in the command. tests/unit/test_config.c has its syntax."""

import json
import os
import re
import subprocess
import sys

import pytest
from job_runs import kept, paused, shown, steps

from harness import COMMAND, ROOT, STAGE
from harness.doctoring import Diagnosis, compile_library

RECIPES = STAGE / "share/cuheadroom"
WORKERS = ["sh", "-c", "(steps malloc=5G wait <pipe) | (read -r _; steps ask=5G; echo >&3) 3>pipe"]
SECTIONS = """RESERVE = 256M
[size >= 16G]
RESERVE = 2G
LIMIT = 50%
[name A100]
RESERVE = 4G
"""


@pytest.fixture
def host(machine):
    host = machine(cards=[8192, 24576], context=0)
    os.mkfifo(host.directory / "pipe")
    return host


def saved(host, text, **variables):
    """The settings of a job whose file has this text."""
    path = host.directory / "site.conf"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return {"CONFIG": path, **variables}


def total(result):
    return shown(result)[0]["total"]


def test_the_file_gives_defaults_and_a_variable_overrides_it(host):
    text = '\ufeff# site\r\n\r\nexport cuheadroom_reserve="2G" # large'
    result = host.run(steps("show"), settings=saved(host, text))
    assert total(result) == 6144 and not result.stderr
    assert total(host.run(steps("show"), settings=saved(host, text, RESERVE="512M"))) == 7680
    assert total(host.run(steps("show"), settings=saved(host, text, RESERVE="default"))) == 7168


def test_each_card_of_a_process_gets_its_own_sections(host):
    result = host.run(steps("show device=1 show"), settings=saved(host, SECTIONS))
    small, large = shown(result)
    assert (small["device_total"], small["total"]) == (8192, 8192 - 256)
    assert large["device_total"] == 12288 and 9000 < large["total"] <= 12288 - 2048
    assert not result.stderr


def test_the_pool_follows_a_cards_section(host):
    settings = saved(host, "[name simulated]\nPOOL = off\n[size < 9G]\nPOOL = on")
    assert kept(host.run(steps("idle=8M device=1 idle=8M"), settings=settings)) == [True, False]


def test_a_mistake_gets_one_message_with_its_line_and_the_rest_applies(host):
    settings = saved(host, "LIMT = 4G\nRESERVE = 2G\nLEND = often", RESERVE="lots")
    result = host.run(steps("show cudnn"), settings=settings)
    variable, name, value = result.messages
    assert total(result) == 6144
    assert variable.endswith("The settings file's value applies.")
    assert f"{settings['CONFIG']}:1: LIMT is not a setting. Did you mean LIMIT?" in name
    assert f"{settings['CONFIG']}:3: LEND = often is not valid" in value


def test_a_value_that_proves_bad_on_a_card_is_blamed_on_its_line(host):
    (message,) = host.run(steps("show"), settings=saved(host, "[size 8G]\nRESERVE=5G")).messages
    assert "site.conf:2: RESERVE = 5G is ignored: it is above half" in message


@pytest.mark.parametrize("line", ["LOG = quiet", "DISABLE = yes"])
def test_the_file_can_silence_its_own_mistakes(host, line):
    result = host.run(steps("show"), settings=saved(host, f"what\n{line}"))
    assert result.ok and not result.stderr


def test_a_file_that_is_not_ours_does_not_flood_the_log(host):
    settings = saved(host, "import torch\n" * 1000)
    messages = host.run(steps("show"), settings=settings).messages
    assert len(messages) == 21 and "`cuheadroom config` lists them" in messages[-1]
    assert len(host.run([*COMMAND, "config"], shim=False, settings=settings).messages) == 1000


LINE = "RESERVE = 2G\n"
REFUSED = {
    "large": (lambda path: path.write_text(LINE.ljust(65537, "#")), "larger than 64 KiB"),
    "utf-16": (lambda path: path.write_text(LINE, "utf-16"), "in UTF-16. Save it as UTF-8"),
    "utf-16-unmarked": (lambda path: path.write_text(LINE, "utf-16-be"), "in UTF-16"),
    "directory": (os.mkdir, "a directory, not a regular file"),
    "pipe": (os.mkfifo, "a pipe, not a regular file"),
    "device": (lambda path: path.symlink_to("/dev/zero"), "not a regular file"),
    "missing": (lambda path: None, "No such file"),
}


@pytest.mark.parametrize(("make", "cause"), REFUSED.values(), ids=REFUSED)
def test_a_file_is_refused_with_its_cause_and_the_job_runs(host, make, cause):
    path = host.directory / "site.conf"
    make(path)
    result = host.run(steps("show"), settings={"CONFIG": path})
    (message,) = result.messages
    assert total(result) == 7168 and f"{path} is not used" in message and cause in message
    check = host.run([*COMMAND, "config"], shim=False, settings={"CONFIG": path})
    assert check.returncode == 1 and check.messages == [message]


def test_a_link_to_a_file_of_the_largest_size_is_read_to_its_end(host):
    link = host.directory / "link"
    link.symlink_to(saved(host, f"\n{LINE}".rjust(65536, "#"))["CONFIG"])
    assert total(host.run(steps("show"), settings={"CONFIG": link})) == 6144


@pytest.mark.plain_build  # a shell crashes with only the thread sanitizer preloaded
def test_the_default_file_is_in_etc_and_may_be_missing(host):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True, check=False).returncode:
        pytest.skip("no private mounts, so /etc would be this machine's")
    etc = host.directory / "etc"
    etc.mkdir()
    command = ["unshare", "-rm", "sh", "-c", "mount -n --bind etc /etc && steps show"]
    result = host.run(command, settings={"CONFIG": None})
    assert total(result) == 7168 and not result.stderr
    (etc / "cuheadroom.conf").write_text(LINE)
    assert total(host.run(command, settings={"CONFIG": None})) == 6144
    assert total(host.run(command, settings={"CONFIG": os.devnull})) == 7168


LATE = """
import ctypes, os, select, sys
libc = ctypes.CDLL(None)
watch, IN_OPEN = libc.inotify_init(), 0x20
assert libc.inotify_add_watch(watch, os.fsencode(os.environ["CUHEADROOM_CONFIG"]), IN_OPEN) > 0
for command in sys.argv[1:]:
    assert os.system(command) == 0
    print(bool(select.select([watch], [], [], 0)[0]))
"""


@pytest.mark.plain_build
def test_only_a_process_that_calls_cuda_opens_the_file(host):
    commands = ["env >/dev/null", "CUHEADROOM_LIMIT=4G env >/dev/null", "steps malloc=1M"]
    result = host.run([sys.executable, "-c", LATE, *commands], settings=saved(host, "LIMIT = 4G"))
    assert result.stdout.split() == ["False", "False", "True"], result


@pytest.mark.plain_build
@pytest.mark.parametrize("text", ["LIMIT = 8G", "[size > 9G]\nLIMIT = 8G"], ids=["all", "section"])
@pytest.mark.parametrize(
    ("launcher", "env", "answer"),
    [
        ([], {"SLURM_JOB_ID": 7}, "refused"),
        ([*COMMAND, "run"], {}, "refused"),
        ([], {}, "granted"),
    ],
    ids=["scheduler", "run", "unnamed"],
)
def test_a_limit_in_the_file_is_shared_where_the_job_has_a_name(host, text, launcher, env, answer):
    env = {**env, "CUDA_VISIBLE_DEVICES": 1}
    result = host.run([*launcher, *WORKERS], settings=saved(host, text), env=env)
    assert result.stdout == f"{answer}\n"
    assert ("the job's limit is 8 GiB" in result.stderr) == (answer == "refused")


@pytest.mark.plain_build
@pytest.mark.parametrize(("job", "answer"), [("", "granted"), ("JOB = all", "refused")])
def test_two_commands_are_two_jobs_unless_the_file_names_one(host, job, answer):
    options = {"settings": saved(host, f"LIMIT = 8G\n{job}"), "env": {"CUDA_VISIBLE_DEVICES": 1}}
    host.start([*COMMAND, "run", *steps("malloc=5G wait")], **options).expect("waiting")
    assert host.run([*COMMAND, "run", *steps("ask=5G")], **options).stdout == f"{answer}\n"


def test_neither_the_file_nor_a_mistake_lifts_the_schedulers_limit(host):
    settings = saved(host, "LIMIT = 0\n[size 8G]\nLIMIT = 100%", LIMIT="1,5G")
    result = host.run(steps("show"), settings=settings, env={"_CUHEADROOM_LIMIT": "25%"})
    assert shown(result)[0]["device_total"] == 2048
    assert result.messages[0].endswith("The limit stays at 25%.")


@pytest.mark.plain_build
def test_run_takes_a_relative_file_with_mistakes_but_not_a_missing_one(host):
    saved(host, f"what\n{LINE}")
    job = ["sh", "-c", "cd / && steps show"]
    result = host.run([*COMMAND, "run", "--config", "site.conf", *job], shim=False)
    assert total(result) == 6144 and len(result.messages) == 1
    result = host.run([*COMMAND, "run", "--config", "sight.conf", *job], shim=False)
    assert result.returncode == 2 and "sight.conf is not used" in result.stderr


@pytest.mark.plain_build
def test_run_claims_a_card_for_a_need_in_the_file(host):
    job = ["sh", "-c", "echo $CUDA_VISIBLE_DEVICES"]
    result = host.run([*COMMAND, "run", *job], shim=False, settings=saved(host, "NEED = 12G"))
    assert result.output == "1\n"


def test_ps_finds_the_state_that_the_file_names(host):
    settings = saved(host, f"STATE = {host.state}", STATE=None)
    job = paused(host, "malloc=1G", settings=settings)
    result = host.run([*COMMAND, "ps", "--json"], shim=False, settings=settings)
    assert [row["pid"] for row in json.loads(result.stdout)["processes"]] == [job.pid]


def test_config_says_where_each_value_came_from(host):
    settings = saved(host, SECTIONS, POOL="on", LIMIT="")
    path = settings["CONFIG"]
    options = {"shim": False, "settings": settings, "env": {"_CUHEADROOM_LIMIT": "4G"}}
    text = host.run([*COMMAND, "config"], **options).stdout
    assert f"RESERVE=256M\n    From {path}:1.\n    For [size >= 16G], {path}:3 gives 2G.\n" in text
    assert "POOL=on\n    From the environment.\n" in text
    assert "LIMIT=4G\n    From the scheduler.\n" in text
    assert ":4 gives 50%, but that is overridden." in text

    document = json.loads(host.run([*COMMAND, "config", "--json"], **options).stdout)
    rows = {row["name"]: row for row in document["settings"]}
    sources = [rows[name]["source"] for name in ("RESERVE", "POOL", "LIMIT", "LEND")]
    assert sources == ["file", "variable", "scheduler", "default"] and document["file"] == str(path)
    assert rows["RESERVE"]["sections"][1] == {"heading": "name A100", "value": "4G", "line": 6}


@pytest.mark.plain_build
def test_doctor_says_where_each_cards_values_came_from(host):
    doctor = Diagnosis(host, settings=saved(host, f"REPORT = r.json\n{SECTIONS}what", POOL="on"))
    doctor.expect("ok", "settings", r"CUHEADROOM_RESERVE=256M from \S*site.conf:2")
    doctor.expect("ok", "settings", "CUHEADROOM_POOL=on .*from the environment")
    doctor.expect("ok", "card 1", r"CUHEADROOM_RESERVE=2G from \S*site.conf:4")
    doctor.expect("WARN", "settings", "site.conf:8: ")
    assert doctor.active and doctor.text.count("site.conf:8") == 1
    assert not re.search("card 0 .*CUHEADROOM", doctor.text)
    assert not (host.directory / "r.json").exists()


@pytest.mark.plain_build
def test_doctor_neither_queues_nor_leaves_a_record(host):
    records = host.directory / "records"
    records.mkdir()
    doctor = Diagnosis(host, settings=saved(host, f"HISTORY = {records}\nNEED = 1T"))
    assert doctor.active and not list(records.iterdir())


@pytest.mark.plain_build
@pytest.mark.parametrize(
    ("script", "runtime", "mount"),
    [
        ("docker-run", "docker", "--volume {0}:/etc/cuheadroom.conf:ro"),
        ("apptainer-exec", "apptainer", "--bind {0}:{0}:ro"),
    ],
)
def test_a_container_is_given_the_file(host, script, runtime, mount):
    (host.directory / runtime).write_text('#!/bin/sh\necho "$@"\n')
    (host.directory / runtime).chmod(0o755)
    settings, env = saved(host, LINE), {"PATH": f"{host.directory}:{os.environ['PATH']}"}
    result = host.run([RECIPES / script, "image"], shim=False, settings=settings, env=env)
    assert mount.format(settings["CONFIG"]) in result.stdout


def test_the_docs_example_has_no_mistake(host):
    (example,) = re.findall(r"```ini\n(.*?)```", (ROOT / "docs/settings.md").read_text(), re.DOTALL)
    result = host.run([*COMMAND, "config"], shim=False, settings=saved(host, example))
    assert result.ok and "For [name A100, H100]" in result.stdout


def test_config_gives_a_line_that_names_the_default_its_value(host):
    settings = saved(host, "STACKS = 0\n[partition a]\nOBSERVE = 0\nNEED = off\nRESERVE = default")
    text = host.run([*COMMAND, "config"], shim=False, settings=settings).stdout
    assert re.findall(r":\d gives (.*)\.", text) == ["the default", "none", "0"]
    assert "CUHEADROOM_STACKS=0\n    From " in text


HANG = """
#define _GNU_SOURCE
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
int stat64(const char *path, struct stat64 *status)
{
    while (strstr(path, "/far away"))
        pause();
    return fstatat64(AT_FDCWD, path, status, 0);
}
"""


def as_a_user(command):
    """Without root's right to write everywhere."""
    if os.geteuid():
        return command
    if subprocess.run(["unshare", "-U", "true"], capture_output=True, check=False).returncode:
        pytest.skip("no user namespaces, and root can write everywhere")
    return ["unshare", "-U", *command]


@pytest.mark.parametrize(("name", "status"), [("HISTORY", 1), ("STATE", 0)])
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.touch(), "Not a directory"),
        (lambda path: path.mkdir(0o555), "you may not write in it"),
    ],
    ids=["missing", "file", "read-only"],
)
def test_config_names_a_directory_that_will_not_do(host, name, status, make, cause):
    path = host.directory / "place"
    make(path)
    options = {"shim": False, "settings": saved(host, f"{name} = {path} ; shared", STATE=None)}
    result = host.run(as_a_user([*COMMAND, "config"]), **options)
    (message,) = result.messages
    assert result.returncode == status
    assert f"site.conf:1: {path} is not a writable directory ({cause}" in message
    document = json.loads(host.run(as_a_user([*COMMAND, "config", "--json"]), **options).stdout)
    (entry,) = document["problems" if status else "warnings"]
    assert (entry["variable"], entry["line"]) == (f"CUHEADROOM_{name}", 1)


def test_a_history_that_has_the_users_own_directory_need_not_be_writable(host):
    uid = host.run(as_a_user(["id", "-u"]), shim=False).stdout.strip()
    path = host.directory / "records"
    (path / uid).mkdir(parents=True)
    path.chmod(0o555)
    result = host.run(as_a_user([*COMMAND, "config"]), shim=False, settings={"HISTORY": path})
    assert result.ok and not result.stderr, result


@pytest.mark.plain_build
def test_doctor_names_missing_directories(host):
    doctor = Diagnosis(host, settings={"HISTORY": "/no/history", "STATE": "/no/state"})
    doctor.expect("WARN", "settings", "/no/history is not a writable .* CUHEADROOM_HISTORY")
    doctor.expect("WARN", "settings", "/no/state is not a writable .* CUHEADROOM_STATE")


@pytest.mark.plain_build
def test_a_directory_that_hangs_is_named_and_the_command_ends(host):
    path = host.directory / "far away"
    path.mkdir()
    env = {"LD_PRELOAD": compile_library(host.directory / "hang.so", HANG)}
    result = host.run([*COMMAND, "config"], shim=False, settings={"HISTORY": path}, env=env)
    assert result.returncode == 1 and "no answer in 5 s" in result.stderr, result
    Diagnosis(host, settings={"HISTORY": path}, env=env).expect("WARN", "settings", "no answer")


@pytest.mark.plain_build
@pytest.mark.parametrize(("variable", "origin"), [(None, "site.conf:1"), (1, "the environment")])
def test_run_says_which_options_a_trial_voids(host, variable, origin):
    def run(*options, observe=variable):
        settings = saved(host, "OBSERVE = 1\nIDLE = 1m", OBSERVE=observe)
        result = host.run([*COMMAND, "run", *options, "true"], shim=False, settings=settings)
        assert result.ok, result
        return result.messages

    (message,) = run("--need=1T", "--wait=1h", "--limit=2G", "--report=r.json")
    assert "--limit, --wait and --need will have no effect" in message
    assert message.endswith(f"{origin}. To change that, set CUHEADROOM_OBSERVE=0.")
    assert not run("--limit=2G", observe=0)
    assert not run("--limit=2G", "--observe") and not run("--need=none", "--report=r.json")


@pytest.mark.plain_build
@pytest.mark.parametrize("text", ["", "REPORT = r.json"])
def test_run_says_that_stacks_need_a_report(host, text):
    result = host.run([*COMMAND, "run", "--stacks", "true"], shim=False, settings=saved(host, text))
    assert result.ok and ("Add --report FILE" in result.stderr) == (not text), result
