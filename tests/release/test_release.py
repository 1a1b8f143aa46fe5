"""What was promised with 0.1.0, checked against a build of it."""

import json
import random

import pytest
from job_runs import AS_CUPY, AS_PYTORCH, AS_XLA, IMPORT_TORCH, paused, steps
from test_callers import STAND_INS, python

from harness import BUILD, CTL, GIB, JOBS, LIBRARY

RELEASED = BUILD / "released/build"
OLD = {"shim": False, "preload": [RELEASED / LIBRARY.name]}
NEW = {}

FIXED = [
    {"RESERVE": "1G"},
    {"RESERVE": "10%"},
    {"RESERVE": "0"},
    {"TOTAL": "auto"},
    {"TOTAL": "fit"},
    {"TOTAL": "real"},
    {"LEND": "retry"},
    {"LEND": "retry", "RECLAIM": "off"},
    {"LEND": "never"},
    {"LEND": "always"},
    {"LEND": "retry", "LIMIT": "75%"},
    {"RESERVE": "600M", "ARENA": "25%"},
]


def random_steps(rng, card):
    """Steps that print what the job is shown and granted, and that cannot fail."""
    chosen = [rng.choice(["", AS_PYTORCH, AS_CUPY, AS_XLA, IMPORT_TORCH]), "show"]
    handles = ["cublas", "cudnn"][: rng.randint(0, 2)]
    for _ in range(40):
        size = rng.choice([1, 2, 20, 100, 300, 700, card // 7, card // 3])
        near = f"ask=free+{rng.choice([2, 64, 200, 400, 600, 900])}M"
        choices = [f"ask={size}M", f"ask={size}M ask=last", near, f"{near} ask=last", "free-all"]
        chosen += [rng.choices(choices, [4, 4, 2, 2, 1])[0], "show"]
        if handles and rng.random() < 0.2:
            chosen += ["free-all", handles.pop()]
    return " ".join(chosen)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("settings", FIXED, ids=str)
def test_with_a_fixed_reserve_a_job_is_shown_and_granted_the_same(machine, settings, seed):
    rng = random.Random(f"{seed} {settings}")
    card = rng.choice([4096, 8192, 16384, 81920])
    host = machine(cards=[card], used=rng.choice([0, 270, card // 4]))
    command = steps(random_steps(rng, card))
    old, new = (host.run(command, settings=settings, **build) for build in (OLD, NEW))
    assert old.ok and {"granted", "refused"} <= set(old.stdout.split()), old
    assert new.stdout == old.stdout


@pytest.mark.parametrize("settings", FIXED, ids=str)
def test_so_is_pytorch_in_a_live_python(machine, settings):
    script = """
        seen = [torch.cuda.mem_get_info(), most()[0]]
        torch.cuda.empty_cache()
        torch.cudnn_handle()
        tell(*seen, torch.cuda.mem_get_info(), most()[0])
    """
    host = machine()
    old, new = (
        host.run(python(script), settings=settings, **STAND_INS, **build) for build in (OLD, NEW)
    )
    assert old.ok and new.stdout == old.stdout


def test_the_comparison_can_tell_the_two_apart(machine):
    command = python("torch.cudnn_handle(); tell(most()[0])")
    old, new = (machine().run(command, **STAND_INS, **build) for build in (OLD, NEW))
    assert json.loads(old.stdout) < json.loads(new.stdout)


@pytest.mark.parametrize("order", [(OLD, NEW), (NEW, OLD)], ids=["old-first", "new-first"])
def test_old_and_new_processes_share_a_limit(machine, order):
    host = machine()
    job = {"LIMIT": "8G", "JOB": "both"}
    first = paused(host, "malloc=4G", settings=job, **order[0])
    second = paused(host, "fill", settings=job, **order[1])
    assert 7 * GIB - GIB // 2 < host.held_by(first) + host.held_by(second) <= 8 * GIB
    for ctl in (CTL, RELEASED / CTL.name):
        listed = json.loads(host.run([ctl, "ps"], shim=False).stdout)["processes"]
        assert {row["pid"] for row in listed} == {first.pid, second.pid}


def test_an_old_processs_reserve_is_not_waited_for(machine):
    host = machine()
    old = paused(host, "malloc=64M wait cudnn exit=0", **OLD)
    assert host.run(steps("fill cudnn")).ok
    assert old.wait().ok


@pytest.mark.parametrize("order", [(OLD, NEW), (NEW, OLD)], ids=["old-makes", "new-makes"])
def test_each_leaves_alone_what_the_other_let_go_for_a_handle(machine, order):
    host = machine(cards=[24576], cudnn=900)
    rival = paused(host, "malloc=64M wait ask=512M ask=last", settings={"RESERVE": 0}, **order[1])
    slow = [*order[0].get("preload", [LIBRARY]), JOBS / "libslow_cudnn.so"]
    maker = paused(host, "malloc=64M wait cudnn exit=0", shim=False, preload=slow)
    host.neighbour(leave=0)
    maker.send()
    maker.expect("creating")
    assert rival.wait().stdout.split().count("refused") == 2
    assert maker.wait().ok
