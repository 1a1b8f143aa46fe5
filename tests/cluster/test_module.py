"""The modulefile under the real Lmod."""

import pytest

from harness import LIBRARY

SHOW = 'echo "${LD_PRELOAD-unset}"'


@pytest.fixture
def shell(machine, prefix):
    host = machine()
    start = f". /usr/share/lmod/lmod/init/bash; module use {prefix}/share/cuheadroom/modulefiles"

    def run(*lines, preload=None):
        script = "\n".join([start, *lines])
        return host.run(["bash", "-c", script], shim=False, env={"LD_PRELOAD": preload})

    return run


def test_loading_cures_a_job_and_gives_the_command(shell, prefix):
    job = "steps fill cudnn convolve 2>&1 && echo cured"
    result = shell(job, "module load cuheadroom", job, "cuheadroom path")
    failure, *rest = result.stdout.splitlines()
    assert "CUDNN_STATUS_INTERNAL_ERROR" in failure
    assert rest == ["cured", f"{prefix}/lib/libcuheadroom.so"]


@pytest.mark.parametrize(
    "before", [None, "libm.so.6", "libm.so.6:libdl.so.2", "libm.so.6 libc.so.6"]
)
def test_the_library_is_added_once_and_unloading_restores_the_preloads(shell, prefix, before):
    load = "module load cuheadroom"
    result = shell(load, load, SHOW, "module unload cuheadroom", SHOW, preload=before)
    loaded = f"{prefix}/lib/libcuheadroom.so" + f":{before}" * bool(before)
    assert (result.stdout, result.stderr) == (f"{loaded}\n{before or 'unset'}\n", "")


def test_a_sanitizer_stays_first(shell, prefix):
    before = "/missing/libasan.so.8"
    result = shell("module load cuheadroom", SHOW, "module unload cuheadroom", SHOW, preload=before)
    assert result.stdout.splitlines() == [f"{before}:{prefix}/lib/libcuheadroom.so", before]


@pytest.mark.parametrize("copy", ["the same", "another"])
def test_a_library_that_was_there_first_stays_as_it_was(shell, prefix, copy):
    before = f"{LIBRARY if copy == 'another' else prefix / 'lib/libcuheadroom.so'}:libm.so.6"
    result = shell("module load cuheadroom", SHOW, "module unload cuheadroom", SHOW, preload=before)
    assert result.stdout.splitlines() == [before, before]
