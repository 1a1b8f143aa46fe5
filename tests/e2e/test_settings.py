"""Settings in a job, in `cuheadroom config` and in the docs."""

import json
import re
import sys

import pytest

from harness import COMMAND, GIB, MIB, ROOT

CONFIG = [*COMMAND, "config"]
JOB = ["steps", "fill", "cudnn", "convolve"]
MISTAKES = {"RESERVE": "lots", "LOG_LEVEL": "info"}

# Sets a variable after start-up, as a training script may, and prints the total that it is shown.
SHOWN_TOTAL = """
import ctypes, os, sys
os.environ.update(word.split("=", 1) for word in sys.argv[1:])
cuda, context, total = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_size_t()
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == cuda.cuMemGetInfo_v2(None, ctypes.byref(total)) == 0
print(total.value)
"""


def test_a_process_that_never_uses_cuda_says_nothing_of_mistakes(machine):
    result = machine().run([sys.executable, "-c", "import ctypes"], settings=MISTAKES)
    assert result.ok and not result.stderr, result


def test_each_mistake_gets_one_message_and_the_job_is_still_cured(machine):
    result = machine().run(JOB, settings=MISTAKES)
    assert result.ok, result
    bad_value, unknown_name = result.messages
    assert re.search("CUHEADROOM_RESERVE=lots .* 512M.* The default applies", bad_value)
    assert "Did you mean CUHEADROOM_LOG?" in unknown_name


def test_a_reserve_above_half_the_card_gets_one_message_and_the_default(machine):
    host = machine(cards=[8192], context=0)
    result = host.run([sys.executable, "-c", SHOWN_TOTAL], settings={"RESERVE": "5G"})
    assert int(result.stdout) == 7 * GIB
    assert len(result.messages) == 1 and "Use 4G or less" in result.messages[0], result


def test_a_script_may_set_a_variable_before_it_starts_cuda(machine):
    host = machine(cards=[8192], context=0)
    result = host.run([sys.executable, "-c", SHOWN_TOTAL, 'CUHEADROOM_RESERVE="6.25 %"\r'])
    assert int(result.stdout) == 8 * GIB - 512 * MIB and not result.messages, result


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full", "2</dev/null"])
def test_a_job_with_no_usable_stderr_runs_in_spite_of_a_message(machine, redirection):
    result = machine().run(["sh", "-c", f'exec "$@" {redirection}', "sh", *JOB], settings=MISTAKES)
    assert result.ok, result


def test_a_file_opened_in_place_of_a_missing_stderr_gets_no_message(machine):
    host = machine()
    opens = 'import ctypes; assert ctypes.CDLL(None).creat(b"checkpoint", 0o600) == 2\n'
    command = ["sh", "-c", 'exec "$@" 2>&-', "sh", sys.executable, "-c", opens + SHOWN_TOTAL]
    assert host.run(command, settings=MISTAKES).ok
    assert (host.directory / "checkpoint").read_text() == ""


def test_config_shows_values_as_the_library_reads_them(machine):
    result = machine().run(CONFIG, settings={"RESERVE": "'1.5 gb'\r", "JOB": "a\x1b[2Jb"})
    assert result.ok, result
    lines = result.stdout.splitlines()
    assert "CUHEADROOM_RESERVE=1536M" in lines and "CUHEADROOM_JOB=a\\x1b[2Jb" in lines
    assert "CUHEADROOM_LEND (default)" in lines
    assert "Values: auto, all, retry, never or always. Default: auto." in result.stdout


def test_config_fails_on_a_mistake_and_shows_the_default(machine):
    result = machine().run(CONFIG, settings={"LIMIT": "1,5G", "RESREVE": "1G"})
    assert result.returncode == 1 and "CUHEADROOM_LIMIT (default)" in result.stdout
    bad_value, unknown_name = result.messages
    assert "comma" in bad_value and "Did you mean CUHEADROOM_RESERVE?" in unknown_name


def test_the_docs_table_is_the_librarys(machine):
    settings = json.loads(machine().run([*CONFIG, "--json"]).stdout)["settings"]
    row = "| `{variable}` | {values} | {default} | {help} |"
    page = (ROOT / "docs/settings.md").read_text()
    documented = re.findall(r"^\| `CUHEADROOM_[A-Z_]+` \|.*", page, re.MULTILINE)
    expected = "\n".join(row.format(**setting) for setting in settings)
    plain = "\n".join(documented).replace("`", "")
    assert plain == expected.replace("`", ""), f"docs/settings.md should have:\n{expected}"


@pytest.mark.parametrize("word", ["none", "off", "None", "false"])
def test_none_and_off_undo_the_files_value_where_they_are_the_default(machine, word):
    host = machine()
    given = {"ARENA": "1G", "LIMIT": "2G", "NEED": "3G", "WAIT": "1h", "IDLE": "1m", "HISTORY": "/"}
    (host.directory / "site.conf").write_text("\n".join(map("=".join, given.items())))
    settings = {**dict.fromkeys([*given, "REPORT"], word), "CONFIG": "site.conf"}
    result = host.run([*CONFIG, "--json"], settings=settings)
    values = {row["name"]: row["value"] for row in json.loads(result.stdout)["settings"]}
    assert result.ok and [values[name] for name in given] == [None] * len(given), result
    assert values["REPORT"] == word
