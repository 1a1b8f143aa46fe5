"""Differences that docs/upgrading.md names are real, and the settings that it gives undo them."""

import pytest
from job_runs import AS_XLA, IMPORT_TORCH, paused, steps
from test_callers import STAND_INS, python
from test_release import OLD

from harness import GIB

RETRY = {"LEND": "retry"}
SCHEDULERS = {"_CUHEADROOM_LIMIT": "4G"}
TRY_HANDLE = """
    torch.empty(14800 * M)
    try:
        torch.cudnn_handle()
    except RuntimeError:
        print("failed")
"""

# The command, what it is run with, and the settings that restore 0.1.0.
DIFFERENCES = {
    "pytorch-shown": (python("tell(torch.cuda.mem_get_info())"), STAND_INS, RETRY),
    "pytorch-given": (python("torch.cublas_handle(); tell(most()[0])"), STAND_INS, RETRY),
    "jax": (steps(f"{AS_XLA} show"), {}, RETRY),
    "beside-pytorch": (steps(f"{IMPORT_TORCH} show"), {}, RETRY),
    "cache": (python(TRY_HANDLE), STAND_INS, {"RECLAIM": "off"}),
    "file": (steps("show"), {"settings": {"CONFIG": "site.conf"}}, {"CONFIG": "/dev/null"}),
    "mistyped": (steps("ask=6G"), {"settings": {"LIMIT": "4,5G"}, "env": SCHEDULERS}, {"LIMIT": 0}),
    "empty": (steps("ask=6G"), {"settings": {"LIMIT": ""}, "env": SCHEDULERS}, {"LIMIT": 0}),
}


@pytest.mark.parametrize("name", DIFFERENCES)
def test_a_setting_restores_what_the_job_saw(machine, name):
    command, options, restoring = DIFFERENCES[name]
    host = machine(cudnn=2048)
    (host.directory / "site.conf").write_text("RESERVE = 2G\n")
    restored = {**options, "settings": {**options.get("settings", {}), **restoring}}
    old, new, undone = (host.run(command, **how) for how in ({**options, **OLD}, options, restored))
    assert old.ok and new.ok and undone.ok, (old, new, undone)
    assert new.stdout != old.stdout == undone.stdout


def test_a_state_directory_of_its_own_keeps_a_jobs_reserve_from_others(machine, tmp_path):
    def kept(**options):
        host = machine()
        holder = paused(host, "malloc=64M cudnn", **options)
        before = host.held_by(holder)
        host.run(steps(f"ask={host.free() // (1 << 20)}M"), settings={"LEND": "all"})
        return before > GIB and host.held_by(holder) == before

    assert kept(**OLD)
    assert kept(settings={**RETRY, "STATE": tmp_path})
    assert not kept(settings=RETRY)
