"""In a process that never uses CUDA, the shim does nothing and brings nothing with it."""

import re
import subprocess
import sys

import pytest

from harness import BUILD, LIBRARY
from loader.hooks import EXPORTS

# Every setting that makes the shim print or write something in a CUDA job, and two mistakes.
BUSY_SETTINGS = {"LOG": "trace", "REPORT": "report.json", "ARENA": "1G", "RESERVE": "x", "TYPO": 1}

PYTHON_JOB = """
import ctypes, hashlib, multiprocessing, subprocess, threading, zlib
print(ctypes.CDLL(None).strlen(b"four"), hasattr(ctypes.CDLL(None), "cudaMalloc"))
try:
    ctypes.CDLL("libm.so.6").cudnnCreate
except AttributeError as error:
    print(error)
thread = threading.Thread(target=print, args=[hashlib.sha256(zlib.compress(b"")).hexdigest()])
thread.start()
thread.join()
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(abs, [-1, -2]))
print(subprocess.run(["sh", "-c", "exit 7"]).returncode)
"""

BASH_JOB = """
trap 'echo trapped' USR1; kill -USR1 $$
echo one two | (read -r a b; echo "$b $a") | cat
ls /proc/self/fd; umask; trap -p
(exit 3); echo $?
"""

GIT_JOB = """
export GIT_AUTHOR_DATE=2000-01-01T00:00Z GIT_COMMITTER_DATE=2000-01-01T00:00Z
rm -rf one two && git init -q one && cd one && echo text >file && git add file &&
git -c user.name=a -c user.email=a@example.org commit -qm first && git gc -q &&
git clone -q --no-local . ../two && git -C ../two log --stat
"""

GLIBC = re.compile(r"(libc|libdl|libpthread|ld-linux[-\w]*)\.so\.\d")


def binutils(*command):
    return subprocess.run([*command, LIBRARY], check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("settings", [{}, BUSY_SETTINGS], ids=["default", "busy"])
def test_there_is_no_thread_file_handler_or_output(machine, settings):
    m = machine()
    result = m.assert_unharmed([BUILD / "loader/snapshot"], same_output=True, settings=settings)
    assert result.stderr == ""
    assert result.stdout.count("driver loaded: 0") == 3
    assert {path.name for path in m.directory.iterdir()} == {".harness", "state"}
    assert not list(m.state.iterdir())


@pytest.mark.plain_build  # a shell crashes with only the thread sanitizer preloaded
@pytest.mark.parametrize(
    "command",
    [[sys.executable, "-c", PYTHON_JOB], ["bash", "-c", BASH_JOB], ["bash", "-c", GIT_JOB]],
    ids=["python", "bash", "git"],
)
def test_everyday_programs_behave_exactly_as_before(machine, command):
    result = machine().assert_unharmed(command, same_output=True)
    assert result.stdout and not result.stderr


@pytest.mark.plain_build
def test_only_the_hooks_are_exported():
    exported = binutils("nm", "--dynamic", "--defined-only", "--format=posix").splitlines()
    # Older linkers export these from every library.
    linkers_own = {"_init", "_fini", "_edata", "_end", "__bss_start"}
    assert sorted({line.split()[0] for line in exported} - linkers_own) == EXPORTS


@pytest.mark.plain_build
def test_only_glibc_is_needed():
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", binutils("readelf", "--dynamic"))
    assert "libc.so.6" in needed
    assert [name for name in needed if not GLIBC.fullmatch(name)] == []


@pytest.mark.plain_build
def test_nothing_is_imported_that_ends_or_reconfigures_the_host():
    command = ["nm", "--print-file-name", "--undefined-only", BUILD / "obj/library.a"]
    imported = re.findall(r":(\w+)\.\w\.o: +U (\w+)", subprocess.check_output(command, text=True))
    forbidden = "exit _exit _Exit abort __assert_fail raise signal sigaction umask setlocale chdir"
    forbidden += " pthread_detach"  # it can crash if the thread is just ending
    assert {pair for pair in imported if pair[1] in forbidden.split()} == {
        ("threads", "exit"),  # for a job whose last thread has ended, as glibc would
        ("signals", "sigaction"),  # only to read
        ("interrupt", "sigaction"),  # only while a call waits, which CUHEADROOM_WAIT asks for
    }


@pytest.mark.plain_build
def test_no_thread_local_storage_is_allocated_on_first_use():
    """That would call malloc() from a hook, and LeakSanitizer can crash on such blocks."""
    relocations = binutils("readelf", "--wide", "--relocs")
    assert re.search("TPOFF|TPREL", relocations) and not re.search("DTPMOD|TLSDESC", relocations)


def test_the_stack_stays_non_executable():
    assert re.search(r"GNU_STACK.* RW ", binutils("readelf", "--wide", "--segments"))
