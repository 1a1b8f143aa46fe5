"""The first commands, on a machine without the toolkit, uthash, check or root.

Each runs in a copy of the checkout and in namespaces of its own, in which the installed copies
are covered over. `offline` gives it an empty network too.
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import ROOT

INCLUDE = Path(os.environ["TEST_CUDA_INCLUDE"])
TOOLKITS = [Path("/usr/local/cuda"), Path("/opt/cuda"), INCLUDE]
FILES = [
    *Path("/usr").glob("include/cuda.h"),
    *Path("/usr").glob("include/ut[hl]*.h"),
    *Path("/usr").glob("include/check.h"),
    *Path("/usr").glob("lib*/*/libcheck*.a"),
    *Path("/usr").glob("lib*/*/pkgconfig/check.pc"),
]
# The user's set-up of pip and of proxies stays. Make's own variables and the toolkit's go.
FORGOTTEN = ("CUDA", "CONDA", "MAKE", "MFLAGS", "TEST_", "LIBRARY_PATH", "BUILD", "DEPS")

pytestmark = pytest.mark.timeout(1800)


class Checkout:
    def __init__(self, directory):
        self.directory = directory
        listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
            if (ROOT / name).is_file():
                (directory / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, directory / name)

    def make(self, *arguments, hidden=True, offline=False, env=None):
        covers = [["mount", "-t", "tmpfs", "none", path] for path in TOOLKITS]
        covers += [["mount", "--bind", "/dev/null", path] for path in FILES]
        script = "".join(
            f"[ ! -e {shlex.quote(str(cover[-1]))} ] || {shlex.join(map(str, cover))}\n"
            for cover in covers
            if hidden and cover[-1] != Path("/usr/include")
        )
        nobody = "unshare --map-user=1000 --map-group=1000"
        command = ["unshare", "--map-root-user", "--mount", *(["--net"] if offline else [])]
        command += ["sh", "-ec", f'{script}exec {nobody} make "$@"', "sh", *map(str, arguments)]
        kept = {name: value for name, value in os.environ.items() if not name.startswith(FORGOTTEN)}
        return subprocess.run(
            command,
            cwd=self.directory,
            env={**kept, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def succeeds(self, *arguments, **options):
        result = self.make(*arguments, **options)
        assert result.returncode == 0, result.stdout
        return result.stdout

    def fetched(self):
        return {path.name for path in self.directory.glob(".deps/*") if path.is_dir()}


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "checkout")


# Enough to need cuda.h and uthash.h, and quick to compile.
ONE_OBJECT = "build/obj/shim/base/text.c.o"
ONE_UNIT_OBJECT = "build/obj/tests/unit/main.c.o"


def test_each_first_command_fetches_what_it_needs_and_no_more(checkout):
    checkout.succeeds()
    assert (checkout.directory / "build/libcuheadroom.so").exists()
    assert checkout.fetched() == {"cuda", "uthash"}

    assert "SIMULATOR" in checkout.succeeds("demo", offline=True)

    assert " passed" in checkout.succeeds("test")
    assert checkout.fetched() == {"cuda", "uthash", "check", "test-tools"}


def test_installed_copies_are_used_and_need_no_network(checkout):
    checkout.succeeds(ONE_UNIT_OBJECT, f"CUDA_HOME={INCLUDE.parent}", hidden=False, offline=True)
    assert not (checkout.directory / ".deps").exists()


def test_gpu_check_needs_no_network_check_or_pytest(checkout):
    arguments = ["--dry-run", "gpu-check", f"CUDA_HOME={INCLUDE.parent}"]
    no_check = {"PKG_CONFIG_LIBDIR": "/nonexistent"}
    commands = checkout.succeeds(*arguments, hidden=False, offline=True, env=no_check)
    assert "tests/gpu/check" in commands and "scripts/deps" not in commands


def test_deps_moves_what_is_fetched_and_it_then_serves_offline(checkout, tmp_path):
    deps = f"DEPS={tmp_path / 'elsewhere'}"
    checkout.succeeds(ONE_OBJECT, deps)
    checkout.succeeds("clean")
    assert " CC " in checkout.succeeds(ONE_OBJECT, deps, offline=True)
    assert not (checkout.directory / ".deps").exists()


def toolkit_at(include, version=13000):
    (include / "crt").mkdir(parents=True)
    (include / "crt/host_defines.h").touch()
    (include / "cuda.h").write_text(f"#define CUDA_VERSION {version}\n")
    return include


@pytest.mark.parametrize(
    ("variable", "place"),
    [
        ("CUDA_HOME", "include"),
        ("CUDA_PATH", "include"),
        ("CONDA_PREFIX", f"targets/{os.uname().machine}-linux/include"),
        ("PYTHONPATH", "nvidia/cu13/include"),
        ("PYTHONPATH", "nvidia/cuda_runtime/include"),
    ],
)
def test_a_toolkit_is_found_wherever_its_installer_put_it(checkout, tmp_path, variable, place):
    include = toolkit_at(tmp_path / place, version=11080)
    env = {variable: str(tmp_path), "UTHASH_CFLAGS": ""}
    assert f"-isystem {include} " in checkout.succeeds("--dry-run", offline=True, env=env)


@pytest.mark.parametrize(
    ("target", "apt", "dnf"),
    [
        ("cuda", "cuda-cudart-dev-13-0", "cuda-cudart-devel-13-0"),
        ("uthash", "uthash-dev", "uthash-devel"),
        ("check", "check", "check-devel"),
        ("pytest", "python3-pytest", "python3-pytest"),
    ],
)
def test_with_no_network_one_message_names_the_package(checkout, tmp_path, target, apt, dnf):
    toolkit = f"CUDA_HOME={toolkit_at(tmp_path / 'include').parent}"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    arguments = {
        "cuda": [],
        "uthash": [toolkit],
        "check": [toolkit, "UTHASH_CFLAGS=", ONE_UNIT_OBJECT],
        "pytest": [f"PYTHON={tmp_path}/bare/bin/python", ".deps/test-tools/ready"],
    }
    result = checkout.make(*arguments[target], offline=True)
    assert result.returncode != 0
    assert result.stdout.count("cuheadroom: ") == 1, result.stdout
    assert f"apt install {apt}" in result.stdout and f"dnf install {dnf}" in result.stdout
    assert checkout.fetched() == set()


def test_a_toolkit_that_is_too_old_is_passed_over(checkout, tmp_path):
    toolkit_at(tmp_path / "include", version=11070)
    result = checkout.make(f"CUDA_HOME={tmp_path}", offline=True)
    assert result.returncode != 0 and "11.8 or later" in result.stdout


def test_a_download_with_the_wrong_checksum_is_not_used(checkout, tmp_path):
    package = tmp_path / "mirror/pool/main/u/uthash/uthash_2.3.0.orig.tar.gz"
    package.parent.mkdir(parents=True)
    shutil.make_archive(str(package)[: -len(".tar.gz")], "gztar", checkout.directory / "mk")
    toolkit_at(tmp_path / "include")
    mirror = f"DEBIAN_MIRROR=file://{tmp_path}/mirror"
    assert checkout.make(f"CUDA_HOME={tmp_path}", mirror, offline=True).returncode != 0
    assert "did NOT match" in (checkout.directory / ".deps/uthash.log").read_text()
    assert checkout.fetched() == set()


def test_help_and_clean_need_nothing(checkout):
    assert "make test " in checkout.succeeds("help", offline=True)
    assert checkout.succeeds("clean", offline=True) == "rm -rf build\n"
