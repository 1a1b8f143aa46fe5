"""CUHEADROOM_STACKS: who holds each block, now and at the peak."""

import sys
from pathlib import Path

import pytest
from job_runs import AS_PYTORCH

from harness import GIB, MIB
from harness.telling import STACKS, explanation, read_report, stack_of


def card_after(host, command, **settings):
    result = host.run(command, settings={**STACKS, **settings})
    assert result.ok and not result.messages, result
    return read_report(host.directory / "r.json")["cards"][0]


def held(card, field, library=None):
    return sum(holder[field] for holder in card["holders"] if holder["library"] == library)


def python_job(code):
    preamble = """
import ctypes
runtime = ctypes.CDLL("libcudart.so")
def take(mib):
    pointer = ctypes.c_void_p()
    assert runtime.cudaMalloc(ctypes.byref(pointer), ctypes.c_size_t(mib << 20)) == 0
    return pointer
"""
    return [sys.executable, "-c", preamble + code]


def by_function(card, *names):
    """For each of those Python functions, the MiB that it held at the peak and at the end."""
    return {
        frame["function"]: (holder["peak_bytes"] // MIB, holder["bytes"] // MIB)
        for holder in card["holders"]
        for frame in stack_of(card, holder)
        if frame["function"] in names
    }


@pytest.mark.parametrize("settings", [{}, {"POOL": "on"}, {"ARENA": "2G"}], ids=str)
def test_a_block_belongs_to_its_latest_owner_and_the_peak_is_one_moment(machine, settings):
    code = """
def early(): return take(100)
def weights(): return take(100)
def spike(): return take(500)
def late(): return take(300)
for _ in range(5):
    runtime.cudaFree(early())
weights()
runtime.cudaFree(spike())
late()
"""
    card = card_after(machine(), python_job(code), **settings)
    assert by_function(card, "early", "weights", "spike", "late") == {
        "weights": (100, 100),
        "spike": (500, 0),
        "late": (0, 300),
    }
    assert (card["peak"], card["usage"]["live"]) == (600 * MIB, 400 * MIB)


@pytest.mark.parametrize("way", ["", "=expandable", "=mapped", "=pitch", "=array", "=nccl"])
def test_the_holders_add_up_to_the_jobs_memory_of_every_kind(machine, way):
    card = card_after(machine(cards=2048), ["steps", f"fill{way}"])
    assert held(card, "peak_bytes") == card["peak"] > GIB
    assert held(card, "bytes") == card["usage"]["live"]


def test_stream_ordered_blocks_count_and_their_pools_slack_does_not(machine):
    card = card_after(machine(cards=2048), ["steps", "fill=async"])
    assert GIB < held(card, "peak_bytes") <= card["peak"]


def test_libraries_and_frameworks_are_named_and_the_shim_is_not(machine):
    card = card_after(machine(cudnn=200), ["steps", AS_PYTORCH, "malloc=64M", "cudnn"])
    owners = {(h["library"], h["framework"]) for h in card["holders"]}
    assert owners == {("cuDNN", None), (None, "PyTorch")}
    # The rest of its cost is kernels, which are no block.
    assert 0 < held(card, "peak_bytes", "cuDNN") < card["libraries"]["cuDNN"]
    assert {"cudnnCreate", "cudaMalloc"} <= {frame["function"] for frame in card["frames"]}
    files = {Path(frame["file"]).name for frame in card["frames"]}
    assert {"steps", "libc10_cuda.so"} <= files and "libcuheadroom.so" not in files


@pytest.mark.plain_build  # a shell crashes with only the thread sanitizer preloaded
def test_an_offset_leads_to_the_line_of_source(machine):
    host = machine()
    card = card_after(host, ["steps", "malloc=64M"])
    offsets = [hex(frame["offset"]) for frame in card["frames"] if frame["file"] == "steps"]
    lines = host.run(["sh", "-c", 'addr2line -ie "$(which steps)" "$@"', "-", *offsets], shim=False)
    assert "steps/memory.c:" in lines.stdout and "steps/main.c:" in lines.stdout


def test_a_reset_ends_every_block_and_keeps_the_peak(machine):
    card = card_after(machine(), ["steps", "malloc=1G", "reset", "malloc=2M"])
    assert (held(card, "peak_bytes"), held(card, "bytes")) == (GIB, 2 * MIB)


def test_each_card_has_its_own_holders(machine):
    host = machine(cards=[4096, 4096])
    card_after(host, ["steps", "malloc=1G", "device=1", "malloc=2M"])
    cards = read_report(host.directory / "r.json")["cards"]
    assert [held(card, "bytes") for card in cards] == [GIB, 2 * MIB]


def test_endless_new_stacks_take_bounded_room_and_still_add_up(machine):
    code = """
for i in range(12000):
    exec(compile("take(2)", f"{i:0400}.py", "exec"))
"""
    host = machine(cards=32768)
    card = card_after(host, python_job(code))
    assert held(card, "bytes") == card["usage"]["live"] == 24000 * MIB
    assert len(card["holders"]) == 501
    assert card["holders"][-1]["stack"] == [] and card["holders"][-1]["blocks"] == 11500
    assert (host.directory / "r.json").stat().st_size < MIB


def test_a_full_card_still_gets_its_handle(machine):
    job = ["steps", "fill", "cudnn", "convolve"]
    machine().assert_cured(job, "CUDNN_STATUS_INTERNAL_ERROR", settings=STACKS)


def test_without_the_setting_a_report_has_no_stacks(machine):
    assert "holders" not in card_after(machine(), ["steps", "malloc=2M"], STACKS=0)


def test_without_a_report_the_setting_is_ignored_and_says_so(machine):
    result = machine().run(["steps", "idle=8M"], settings={"STACKS": 1})
    assert "Set CUHEADROOM_REPORT=FILE too" in explanation(result)
    assert result.ok and result.stdout == "kept\n"
