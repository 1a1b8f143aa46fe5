"""The command line, `run` and `path`."""

import os
import re
import shutil
import signal
import sys

import pytest

from harness import BUILD, COMMAND, ROOT, STAGE

INSTALLED_LIBRARY = os.path.realpath(STAGE / "lib/libcuheadroom.so")

# An instrumented build brings a preload, variables and signal handlers of its own.
pytestmark = pytest.mark.plain_build


@pytest.fixture
def host(machine):
    return machine()


@pytest.fixture
def cuheadroom(host):
    return lambda *words, **options: host.run([*COMMAND, *words], **{"shim": False, **options})


def environment_of(host, prefix, **options):
    """The variables, byte for byte, that a program started behind `prefix` finds."""
    result = host.run([*prefix, "od", "-An", "-v", "-tx1", "/proc/self/environ"], **options)
    assert result.ok, result
    entries = bytes.fromhex(result.stdout).split(b"\0")[:-1]
    return dict(os.fsdecode(entry).split("=", 1) for entry in entries)


def test_run_cures_a_job(host):
    job = ["steps", "fill", "cudnn", "convolve"]
    assert "CUDNN_STATUS_INTERNAL_ERROR" in host.run(job, shim=False).stderr
    result = host.run([*COMMAND, "run", "--", *job], shim=False)
    assert result.ok and not result.messages, result


@pytest.mark.parametrize("locale", [{}, {"LC_CTYPE": "C"}, {"LC_CTYPE": "POSIX"}])
def test_run_changes_only_its_own_variables(host, locale):
    odd = {"BASH_FUNC_module%%": "() { :\n}", "LATIN": os.fsdecode(b"caf\xe9"), "EMPTY": ""}
    options = {"shim": False, "env": {"LC_ALL": None, **locale, **odd}, "settings": {"LOG": "info"}}
    before = environment_of(host, [], **options)
    run = [*COMMAND, "run", "--reserve", "10%", "--log=quiet", "--disable"]
    after = environment_of(host, run, **options)
    assert after == {
        **before,
        "LD_PRELOAD": INSTALLED_LIBRARY,
        "CUHEADROOM_RESERVE": "10%",
        "CUHEADROOM_LOG": "quiet",
        "CUHEADROOM_DISABLE": "1",
    }


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("libm.so.6 librt.so.1:", "OURS:libm.so.6:librt.so.1"),
        ("libm.so.6:/old/libcuheadroom.so:libcuheadroom.so", "libm.so.6:OURS"),
        ("/missing/libasan.so.8:libm.so.6", "/missing/libasan.so.8:OURS:libm.so.6"),
    ],
)
def test_run_keeps_other_preloads_and_lists_the_library_once(host, before, after):
    listed = environment_of(host, [*COMMAND, "run"], shim=False, preload=[before])["LD_PRELOAD"]
    assert listed == after.replace("OURS", INSTALLED_LIBRARY)


@pytest.mark.parametrize("separator", [[], ["--"]])
def test_run_leaves_the_jobs_arguments_alone(cuheadroom, separator):
    words = ["--help", "--", "--reserve", "", "a b", "$HOME", "--"]
    result = cuheadroom("run", *separator, "printf", "[%s]", *words)
    assert result.stdout == "".join(f"[{word}]" for word in words), result


def test_the_job_takes_over_the_process_its_input_and_its_exit_status(cuheadroom):
    result = cuheadroom("run", "sh", "-c", "echo $$; cat; ls /proc/$$/fd; exit 7", stdin="input\n")
    assert result.stdout.split() == [str(result.pid), "input", "0", "1", "2"], result
    assert result.returncode == 7


def test_a_signal_reaches_the_job(host):
    job = host.start([*COMMAND, "run", "sh", "-c", "echo started; exec cat"], shim=False)
    job.expect("started")
    job.signal(signal.SIGTERM)
    assert job.wait().returncode == -signal.SIGTERM


@pytest.mark.parametrize("ignored", ["", "SIGHUP, SIGINT, SIGCHLD"])
def test_the_job_inherits_ignored_and_blocked_signals_but_not_pythons(host, ignored):
    launcher = f"""
import os, sys
from signal import *
for number in SIGPIPE, SIGXFSZ: signal(number, SIG_DFL)
for number in [{ignored}]: signal(number, SIG_IGN)
pthread_sigmask(SIG_BLOCK, [SIGUSR1])
os.execvp(sys.argv[1], sys.argv[1:])
"""

    def signals(*prefix):
        command = [sys.executable, "-c", launcher, *prefix, "cat", "/proc/self/status"]
        return re.findall(r"Sig(?:Blk|Ign):.*", host.run(command, shim=False).stdout)

    direct = signals()
    assert len(direct) == 2
    assert signals(*COMMAND, "run", "--log", "warn") == direct


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--reserve", "1"], "--reserve=1 is not valid: a bare 1 is ambiguous"),
        (["--reserve=60%"], "above half"),
        (["--lend", "sometimes"], "Use auto, all, retry, never or always."),
        (["--resreve", "1G"], "unknown option --resreve. Did you mean --reserve?"),
        (["--res=1G"], "unknown option --res."),
        (["--reserve"], "expected one argument"),
    ],
)
def test_a_bad_option_stops_run_before_the_job(cuheadroom, options, message):
    result = cuheadroom("run", *options, "--", "echo", "started")
    assert (result.returncode, result.stdout) == (2, ""), result
    assert message in result.stderr


def test_a_bad_variable_does_not_stop_run(cuheadroom):
    result = cuheadroom("run", "--log", "warn", "steps", "malloc=2M", settings={"RESERVE": "lots"})
    assert result.ok, result
    assert len(result.messages) == 1 and "CUHEADROOM_RESERVE=lots" in result.messages[0]


@pytest.mark.parametrize(
    ("contents", "mode", "status", "output"),
    [
        (None, 0, 127, "cuheadroom: cannot run ./job: not found\n"),
        ("#!/bin/sh\r\n", 0o755, 127, "cuheadroom: cannot run ./job: its interpreter is missing\n"),
        ("echo ran", 0o644, 126, "cuheadroom: cannot run ./job: Permission denied\n"),
        ("echo ran $1", 0o755, 0, "ran well\n"),
    ],
)
def test_run_treats_an_odd_command_as_a_shell_does(
    host, cuheadroom, contents, mode, status, output
):
    if contents:
        (host.directory / "job").write_bytes(contents.encode())
        (host.directory / "job").chmod(mode)
    result = cuheadroom("run", "./job", "well")
    assert (result.returncode, result.output) == (status, output)


@pytest.mark.parametrize(
    ("word", "advice"),
    [
        ("train.py", "write python train.py"),
        ("train", "write ./train"),
        ("RANK=0", "Set a variable before"),
        ("python train.py", "as separate words"),
    ],
)
def test_a_command_that_is_not_found_for_a_common_reason_gets_advice(
    host, cuheadroom, word, advice
):
    (host.directory / "train.py").touch()
    (host.directory / "train").touch(0o755)
    result = cuheadroom("run", word)
    assert result.returncode == 127 and advice in result.stderr, result


@pytest.mark.parametrize("directory", ["my tools", "a:b", "$LIB"])
def test_a_path_that_ld_preload_cannot_hold_is_linked_or_refused(host, directory):
    moved = shutil.copytree(STAGE, host.directory / directory)
    command = [sys.executable, moved / "bin/cuheadroom", "run", "cat", "/proc/self/maps"]
    for _ in ("makes the link", "finds it"):
        result = host.run(command, shim=False)
        assert f"{directory}/lib/libcuheadroom.so" in result.stdout and not result.stderr, result

    refused = host.run(command, shim=False, env={"XDG_CACHE_HOME": moved})
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "spaces and colons" in refused.stderr and "XDG_CACHE_HOME" in refused.stderr


def test_path_follows_a_link_to_the_command(host):
    (host.directory / "link").symlink_to(COMMAND[1])
    assert host.run([sys.executable, "link", "path"]).stdout == INSTALLED_LIBRARY + "\n"


def test_a_checkout_asks_for_make_and_then_uses_what_it_built(host):
    checkout = host.directory.resolve()
    shutil.copytree(ROOT / "scripts", checkout / "scripts")
    shutil.copy(ROOT / "Makefile", checkout)
    command = [sys.executable, "scripts/cuheadroom"]
    assert re.fullmatch(r"cuheadroom \d+\.\d+\.\d+\n", host.run([*command, "--version"]).stdout)
    unbuilt = host.run([*command, "path"])
    assert unbuilt.returncode == 1 and f"Run `make` in {checkout}" in unbuilt.stderr, unbuilt

    (checkout / "build").symlink_to(BUILD)
    assert host.run([*command, "path"]).stdout == f"{checkout}/build/libcuheadroom.so\n"


def test_help_lists_every_subcommand_and_each_has_its_own(cuheadroom):
    names = re.findall(r"^  ([a-z]+)  ", cuheadroom("--help").stdout, re.MULTILINE)
    listed = "run doctor report ps history metrics config path kernel enable disable"
    assert " ".join(names) == listed
    for name in names:
        result = cuheadroom(name, "--help")
        assert result.ok and result.stdout.startswith(f"usage: cuheadroom {name}"), result


@pytest.mark.parametrize("topic", [[], ["run"]])
def test_help_is_a_word_too(cuheadroom, topic):
    result = cuheadroom("help", *topic)
    assert result.ok and result.stdout == cuheadroom(*topic, "--help").stdout, result


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "usage: cuheadroom"),
        (["docter"], "Did you mean doctor?"),
        (["sh", "train.sh"], "unknown command sh. To run it: cuheadroom run -- sh ..."),
        (["xyzzy"], "unknown command xyzzy. See `cuheadroom --help`."),
        (["run", "--"], "run needs a command"),
        (["path", "\x1b[2J"], "unknown argument \\x1b[2J."),
    ],
)
def test_a_mistake_on_the_command_line_is_named(cuheadroom, words, message):
    result = cuheadroom(*words)
    assert result.returncode == 2 and message in result.stderr, result


def test_output_that_cannot_be_written_is_one_plain_error(host):
    result = host.run(["sh", "-c", '"$@" >/dev/full', "sh", *COMMAND, "config"], shim=False)
    assert (result.returncode, result.stderr) == (1, "cuheadroom: No space left on device\n")
