"""`import cuheadroom`, in a job with the stand-in PyTorch."""

import json
import sys

import pytest

from harness import BUILD, COMMAND, LIBRARY, MIB, ROOT
from harness.telling import read_report

PATH = f"{ROOT}/python:{ROOT}/scripts:{BUILD}/torch"
PARTS = ("live", "idle", "held", "libraries", "rest", "free")
START = """
import dataclasses, json, os, cuheadroom, torch
"""


def start(host, code, env=(), **options):
    command = [sys.executable, "-c", START + code]
    return host.start(command, env={"PYTHONPATH": PATH, **dict(env)}, **options)


def lines(host, code, **options):
    result = start(host, code, **options).wait()
    assert result.ok and not result.stderr, result
    return result.stdout.splitlines()


def test_importing_prints_nothing_and_starts_nothing(machine):
    code = "import cuheadroom, os; assert 'libcuda' not in open('/proc/self/maps').read()"
    result = machine().assert_unharmed([sys.executable, "-c", code], env={"PYTHONPATH": PATH})
    assert result.output == ""


ASK = """
cuheadroom.record()
print(cuheadroom.is_active(), bool(cuheadroom.status()), cuheadroom.status())
for ask in cuheadroom.figures, cuheadroom.report:
    try:
        ask()
    except cuheadroom.InactiveError as error:
        print(error, flush=True)
"""
IN_FILE = "with open('off.conf', 'w') as file: file.write('DISABLE = 1')"
FORK = "torch.empty(1)\nif os.fork():\n    os._exit(os.wait()[1])"


@pytest.mark.parametrize(
    ("before", "options", "words"),
    [
        ("", {"shim": False}, "not loaded into this process. Start Python with `cuheadroom run"),
        (f"os.environ['LD_PRELOAD'] = '{LIBRARY}'", {"shim": False}, "before the process starts"),
        (f"import ctypes; ctypes.CDLL('{LIBRARY}')", {"shim": False}, "was not preloaded"),
        ("", {"settings": {"DISABLE": 1}}, "turned off"),
        ("torch.empty(1)", {"settings": {"DISABLE": 1}}, "turned off"),
        (IN_FILE, {"settings": {"CONFIG": "off.conf"}}, "turned off"),
        (FORK, {"env": {"PYTHONWARNINGS": "ignore"}}, "forked"),
    ],
    ids=["absent", "set late", "loaded late", "disabled", "started", "in a file", "forked"],
)
@pytest.mark.plain_build
def test_where_it_is_not_active_the_module_says_why(machine, before, options, words):
    status, *errors = lines(machine(), before + ASK, **options)
    assert status.startswith("False False ") and words in status
    assert errors == [status[len("False False ") :]] * 2


def test_a_process_that_only_observes_says_so_and_has_figures(machine):
    code = "torch.empty(8 << 20); print(cuheadroom.figures()[0].live >> 20, cuheadroom.status())"
    (line,) = lines(machine(), code, settings={"OBSERVE": 1})
    assert line.startswith("8 ") and "only observes" in line


def test_asking_before_cuda_starts_leaves_the_settings_open(machine):
    code = """
print(cuheadroom.is_active(), cuheadroom.figures(), cuheadroom.report().data["cards"])
os.environ["CUHEADROOM_RESERVE"] = "300M"
torch.empty(1)
print(cuheadroom.figures()[0].reserve >> 20)
"""
    assert lines(machine(), code) == ["True {} []", "300"]


def test_the_figures_are_those_of_this_moment(machine):
    host = machine(cards=[4096, 8192])
    code = """
torch.cuda.set_device(1)
kept = torch.empty(500 << 20)
torch.empty(200 << 20)
torch.cudnn_handle()
print(*cuheadroom.figures(), "ready", flush=True)
input()
print(json.dumps(dataclasses.asdict(cuheadroom.figures()[1])), flush=True)
input()
"""
    job = start(host, code)
    assert job.expect("ready").strip() == "1 ready"
    host.neighbour(take=1000, card=1)
    job.send("")
    figures = json.loads(job.expect("uuid"))
    assert [figures[name] // MIB for name in ("live", "in_use", "cached")] == [700, 500, 200]
    assert figures["free"] == host.free(1) and figures["rest"] > 1000 * MIB
    assert sum(figures[part] for part in PARTS) == figures["total"] == 8192 * MIB
    assert figures["libraries"] > 0 and figures["limit"] is None


def test_a_timeline_begins_when_it_is_asked_for_and_the_report_can_be_saved(machine):
    host = machine()
    code = """
def spike(mib):
    torch.empty(mib << 20)
    torch.cuda.empty_cache()
spike(900)
cuheadroom.record()
spike(400)
report = cuheadroom.report()
report.save("saved.json")
report.save("saved.html")
print(report)
"""
    printed = lines(host, code)
    (card,) = read_report(host.directory / "saved.json")["cards"]
    assert max(sample["live"] for sample in card["timeline"]) == 400 * MIB
    assert card["peak"] == 900 * MIB
    assert printed[1].startswith("As of ") and printed[4].split()[-1] == "Now"
    assert printed[-1] in host.run([*COMMAND, "report", "saved.json"], shim=False).stdout
    assert "<svg" in (host.directory / "saved.html").read_text()
    assert {path.name for path in host.directory.glob("*.json")} == {"saved.json"}


def test_the_file_is_still_written_and_has_the_same_id(machine):
    host = machine()
    code = "print(cuheadroom.report().data['id']); torch.empty(1)"
    (identity,) = lines(host, code, settings={"REPORT": "r.json"})
    assert read_report(host.directory / "r.json")["id"] == identity


def test_asking_during_a_capture_leaves_it_valid(machine):
    code = """
import ctypes
runtime, stream, graph = ctypes.CDLL("libcudart.so"), ctypes.c_void_p(), ctypes.c_void_p()
kept = torch.empty(100 << 20)
assert runtime.cudaStreamCreate(ctypes.byref(stream)) == 0
assert runtime.cudaStreamBeginCapture(stream, 0) == 0
print(cuheadroom.report().data["cards"][0]["usage"]["live"] >> 20)
print(runtime.cudaStreamEndCapture(stream, ctypes.byref(graph)))
"""
    assert lines(machine(), code) == ["100", "0"]


def test_threads_may_ask_while_others_allocate(machine):
    code = """
from concurrent.futures import ThreadPoolExecutor
def work(i):
    torch.empty((i + 1) << 21)
    torch.cuda.empty_cache()
    return dataclasses.asdict(cuheadroom.figures()[0])
print(json.dumps(list(ThreadPoolExecutor(4).map(work, range(40)))))
"""
    answers = json.loads(*lines(machine(), code))
    assert [sum(f[part] for part in PARTS) - f["total"] for f in answers] == [0] * 40


def test_a_card_that_has_no_figures_is_a_key_error_that_says_why(machine):
    code = """
for ordinal in 0, 1:
    try:
        cuheadroom.figures()[ordinal]
    except KeyError as error:
        print(error)
    torch.empty(1)
"""
    before, after = lines(machine(), code)
    assert "GPU 0: this process has not used a GPU yet" in before
    assert "GPU 1: this process has used only GPU 0" in after
