"""`make install` and its relatives, on the build under test."""

import os
import shutil
import subprocess
import sys

import pytest

from harness import BUILD, CTL, LIBRARY, ROOT

pytestmark = pytest.mark.plain_build


def make(*arguments, **env):
    # --old-file, so that nothing is rebuilt under the other tests.
    command = ["make", "--old-file=all", f"BUILD={BUILD}", *arguments]
    environment = {**os.environ, "MAKEFLAGS": "", **env}
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def files_in(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}


def test_uninstall_removes_all_that_was_staged_and_nothing_else(tmp_path):
    where = [f"DESTDIR={tmp_path}", "PREFIX=/my prefix"]
    prefix = tmp_path / "my prefix"
    assert make("install", *where).returncode == 0
    assert {"bin/cuheadroom", "lib/libcuheadroom.so"} < files_in(prefix)
    subprocess.run([sys.executable, prefix / "bin/cuheadroom", "config"], check=True)

    (prefix / "lib/libother.so").touch()
    assert make("uninstall", *where).returncode == 0
    assert files_in(tmp_path) == {"my prefix/lib/libother.so"}


def test_installing_again_leaves_the_old_file_to_running_jobs(tmp_path):
    make("install", "PREFIX=~/.local", HOME=str(tmp_path))
    with (tmp_path / ".local/lib/libcuheadroom.so").open("rb") as mapped:
        make("install", "PREFIX=~/.local", HOME=str(tmp_path))
        assert os.fstat(mapped.fileno()).st_nlink == 0


def test_a_release_is_installed_as_it_is_and_never_rebuilt(tmp_path):
    release = tmp_path / "release"
    arguments = ["install-release", f"RELEASE={release}", f"PREFIX={tmp_path}/prefix"]
    assert "make release" in make(*arguments).stderr

    release.mkdir()
    shutil.copy(CTL, release)
    (release / LIBRARY.name).write_text("as released")
    assert make(*arguments).returncode == 0
    assert (tmp_path / "prefix/lib" / LIBRARY.name).read_text() == "as released"
