"""`cuheadroom enable` and `disable`, on real environments and in real shells."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest

from harness import BUILD, CHECKOUT_COMMAND, LIBRARY, STAGE

JOB = "steps fill cudnn convolve"
OTHER = BUILD / "loader/libdependency.so"
# Prints LD_PRELOAD as a program gets it, in any shell.
SHOW = "sh -c 'echo ${LD_PRELOAD-unset}'"
MAKERS = {
    "venv": [sys.executable, "-m", "venv", "--without-pip"],
    "virtualenv": [sys.executable, "-m", "virtualenv", "--quiet", "--no-seed"],
    "conda": ["micromamba", "create", "--quiet", "--yes", "--offline", "--prefix"],
}


class Environment:
    def __init__(self, host, kind, name="env"):
        self.host, self.kind, self.prefix = host, kind, host.directory / name
        subprocess.run([*MAKERS[kind], self.prefix], env=self.variables(), check=True)

    def variables(self):
        return {**os.environ, "HOME": str(self.host.directory), "XDG_CACHE_HOME": ""}

    def cuheadroom(self, *words, command=CHECKOUT_COMMAND):
        return self.host.run([*command, *words, self.prefix], shim=False)

    def on(self, shell="bash", *options):
        if self.kind != "conda":
            script = self.prefix / "bin" / ("activate.fish" if shell == "fish" else "activate")
            return f". {shlex.quote(str(script))}"
        hook = f"micromamba shell hook --shell {shell}"
        hook = f"{hook} | source" if shell == "fish" else f'eval "$({hook})"'
        return f"{hook}\nmicromamba activate {' '.join(options)} {shlex.quote(str(self.prefix))}"

    @property
    def off(self):
        return "micromamba deactivate" if self.kind == "conda" else "deactivate"

    def files(self):
        def facts(path):
            status = path.lstat()
            is_plain = path.is_file() and not path.is_symlink()
            return status.st_mode, is_plain and (path.read_bytes(), status.st_mtime_ns)

        return {path: facts(path) for path in self.prefix.rglob("*")}


@pytest.fixture
def host(machine):
    return machine()


def enabled(host, kind, name="env"):
    environment = Environment(host, kind, name)
    result = environment.cuheadroom("enable")
    assert result.ok and "now enabled" in result.stdout, result
    return environment


def shown(host, *lines, shell="bash", **options):
    result = host.run([shell, "-c", "\n".join(lines)], shim=False, **options)
    assert result.ok and not result.stderr, result
    return result.stdout.splitlines()


@pytest.mark.parametrize("kind", MAKERS)
def test_enabling_cures_a_job_and_disabling_restores_every_file(host, kind):
    environment = Environment(host, kind)
    before = environment.files()

    def job():
        return host.run(["bash", "-c", f"{environment.on()}\n{JOB}"], shim=False)

    assert "CUDNN_STATUS_INTERNAL_ERROR" in job().stderr
    assert "now enabled" in environment.cuheadroom("enable").stdout
    assert job().ok
    assert "already enabled" in environment.cuheadroom("enable").stdout
    assert "now disabled" in environment.cuheadroom("disable").stdout
    assert environment.files() == before
    assert "was not enabled" in environment.cuheadroom("disable").stdout


@pytest.mark.parametrize("shell", ["bash", "zsh", "dash", "fish"])
@pytest.mark.parametrize("kind", MAKERS)
def test_leaving_takes_out_only_what_activation_added(host, kind, shell):
    environment = enabled(host, kind)
    on, off = environment.on(shell), environment.off
    add = f"set -gx LD_PRELOAD '{OTHER} '$LD_PRELOAD" if shell == "fish" else None
    add = add or f'export LD_PRELOAD="{OTHER} $LD_PRELOAD"'
    lines = [on, on, SHOW, off, SHOW, on, add, off, SHOW, on, SHOW, off, SHOW]
    expected = [LIBRARY, "unset", OTHER, f"{LIBRARY}:{OTHER}", OTHER]
    assert shown(host, *lines, shell=shell) == list(map(str, expected))


@pytest.mark.parametrize("shell", ["bash", "fish"])
def test_a_copy_that_is_preloaded_already_stays_alone(host, shell):
    environment = enabled(host, "venv")
    staged = STAGE / "lib" / LIBRARY.name
    lines = [environment.on(shell), SHOW, environment.off, SHOW]
    assert shown(host, *lines, shell=shell, preload=[staged]) == [str(staged)] * 2


@pytest.mark.parametrize("shell", ["bash", "fish"])
def test_a_sanitizer_stays_in_front(host, shell):
    environment = enabled(host, "venv")
    asan = shutil.copy(OTHER, host.directory / "libasan.so.8")
    lines = [environment.on(shell), SHOW, environment.off, SHOW]
    assert shown(host, *lines, shell=shell, preload=[asan]) == [f"{asan}:{LIBRARY}", str(asan)]


def test_a_strict_script_can_activate_it(host):
    environment = enabled(host, "venv")
    lines = ["set -eu", environment.on(), SHOW, environment.off, SHOW]
    assert shown(host, *lines) == [str(LIBRARY), "unset"]


@pytest.mark.parametrize(("inner", "options"), [("venv", []), ("conda", ["--stack"])])
def test_the_outer_environment_keeps_it_when_an_inner_one_is_left(host, inner, options):
    first, second = enabled(host, "conda", "outer"), enabled(host, inner, "inner")
    lines = [first.on(), second.on("bash", *options), SHOW, second.off, SHOW, first.off, SHOW]
    assert shown(host, *lines) == [str(LIBRARY), str(LIBRARY), "unset"]


@pytest.mark.parametrize("kind", ["venv", "conda"])
def test_the_active_environment_is_the_default(host, kind):
    environment = Environment(host, kind)
    command = shlex.join(map(str, CHECKOUT_COMMAND))
    on, off = environment.on(), environment.off
    said = shown(host, on, f"{command} enable", off, on, SHOW, f"{command} disable")
    assert f"now enabled for {environment.prefix}." in said[0] and str(LIBRARY) in said
    assert "This shell still has" in said[-1]


@pytest.mark.parametrize("shell", ["bash", "fish"])
def test_an_odd_path_stays_text_and_a_library_that_is_gone_is_left_out(host, shell):
    place = host.directory / "it's\\$(false)`false`*[a]\""
    shutil.copytree(STAGE, place)
    environment = Environment(host, "venv")
    assert environment.cuheadroom("enable", command=[place / "bin/cuheadroom"]).ok
    lines = [environment.on(shell), "printenv LD_PRELOAD", environment.off, SHOW]
    assert shown(host, *lines, shell=shell) == [f"{place}/lib/{LIBRARY.name}", "unset"]

    shutil.rmtree(place)
    result = host.run([shell, "-c", f"{environment.on(shell)}\n{SHOW}"], shim=False)
    assert result.stdout == "unset\n" and "is gone. Run `cuheadroom enable`" in result.stderr


@pytest.mark.parametrize("ending", [b"", b"\n\n", b"\n# caf\xe9\r\n"])
def test_a_script_that_its_owner_edits_keeps_those_edits(host, ending):
    environment = Environment(host, "venv")
    script = environment.prefix / "bin/activate"
    original = script.read_bytes().rstrip() + ending
    script.write_bytes(original)
    environment.cuheadroom("enable")
    script.write_bytes(b"# before\n" + script.read_bytes() + b"\nexport AFTER=1\n")
    assert shown(host, environment.on(), SHOW) == [str(LIBRARY)]
    environment.cuheadroom("disable")
    assert script.read_bytes() == b"# before\n" + original + b"\nexport AFTER=1\n"


def test_hooks_and_directories_of_others_stay(host):
    environment = Environment(host, "conda")
    (environment.prefix / "etc/conda/deactivate.d").mkdir(parents=True)
    before = environment.files()
    environment.cuheadroom("enable")
    later = environment.prefix / "etc/conda/activate.d/cuda.sh"
    later.touch()
    environment.cuheadroom("disable")
    assert environment.files().keys() == {*before, later, later.parent}


def test_what_cannot_be_done_safely_is_refused_with_nothing_changed(host):
    def assert_refused(environment, action, words, command=CHECKOUT_COMMAND):
        before = environment.files()
        result = environment.cuheadroom(action, command=command)
        assert result.returncode == 1 and words in result.stderr, result
        assert environment.files() == before

    venv, conda = enabled(host, "venv"), Environment(host, "conda", "conda")
    fish = venv.prefix / "bin/activate.fish"
    fish.write_text(fish.read_text().replace("# <<< cuheadroom enable <<<", "", 1))
    assert_refused(venv, "disable", "without the other")
    fish.write_text("echo of another kind\n")
    assert_refused(venv, "enable", "has no `deactivate`")
    fish.unlink()
    fish.symlink_to(host.directory / "shared.fish")
    assert_refused(venv, "enable", "is a link")

    no_room = ["bash", "-c", 'set -o pipefail; (ulimit -f 0; exec "$@") 2>&1 | cat >&2', "-"]
    assert_refused(
        conda, "enable", "File too large. Nothing was changed", [*no_room, *CHECKOUT_COMMAND]
    )
    theirs = conda.prefix / "etc/conda/activate.d/cuheadroom.sh"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("export CUHEADROOM_RESERVE=2G\n")
    for action in "enable", "disable":
        assert_refused(conda, action, "was not written by")

    shutil.rmtree(conda.prefix / "conda-meta")
    assert_refused(conda, "enable", "is not a venv or a conda environment")
