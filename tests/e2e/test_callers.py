"""What each caller is shown and may take, and the room that is made from its cache."""

import json
import sys
import textwrap

import pytest
from job_runs import AS_CUPY, AS_PYTORCH, AS_XLA, IMPORT_TORCH, assert_passes_quietly, shown, steps

from harness import BUILD, GIB

CARD = 16384
CONTEXT = 300
RESERVE = 1024
TRUE_FREE = CARD - CONTEXT

PRELUDE = """
import ctypes, json, cupy, torch
M = 1 << 20
def most(empty=torch.empty):
    "Takes all that is granted, in pieces that the cache cannot reuse."
    tensors = []
    for piece in 1024, 64, 2:
        try:
            while True:
                tensors.append((piece, empty(piece * M)))
        except Exception:
            pass
    return sum(piece for piece, _ in tensors), tensors
def tell(*figures):
    print(json.dumps(figures))
"""


@pytest.fixture
def host(machine):
    return machine(cards=[CARD], context=CONTEXT, cudnn=84)


def python(script):
    return [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]


STAND_INS = {"env": {"PYTHONPATH": BUILD / "torch"}}


def told(host, script, **options):
    result = host.run(python(script), **STAND_INS, **options)
    assert result.ok, result
    return json.loads(result.stdout)


def test_pytorch_is_kept_from_half_the_reserve_until_its_first_handle(host):
    assert told(host, "tell(most()[0])") == [TRUE_FREE - RESERVE // 2]


def test_after_that_it_gets_all_at_the_first_asking(host):
    script = """
        torch.cudnn_handle()
        got, tensors = most()
        tell(got, torch.cuda.memory_stats()["num_alloc_retries"])
    """
    assert told(host, script) == told(host, script, shim=False) == [TRUE_FREE - 84, 3]


def test_it_is_shown_the_card_less_half_the_reserve_throughout(host):
    script = """
        seen = [torch.cuda.mem_get_info()]
        torch.cudnn_handle()
        tensor = torch.empty(15000 * M)
        seen.append(torch.cuda.mem_get_info())
        tell(*seen)
    """
    truth = told(host, script, shim=False)
    assert told(host, script) == [[free - GIB // 2, total - GIB // 2] for free, total in truth]


@pytest.mark.parametrize(
    "settings",
    [{"RECLAIM": "off"}, {"LEND": "retry"}, {"RESERVE": "1G"}, {"TOTAL": "auto"}],
    ids=str,
)
def test_these_settings_keep_the_last_quarter_from_pytorch(host, settings):
    script = "torch.cudnn_handle(); tell(most()[0], torch.cuda.mem_get_info()[1] // M)"
    expected = [TRUE_FREE - 84 - RESERVE // 4, CARD - RESERVE]
    assert told(host, script, settings=settings) == expected


def test_a_mistyped_setting_fixes_nothing(host):
    script = "torch.cudnn_handle(); tell(most()[0])"
    assert told(host, script, settings={"TOTAL": "reel"}) == [TRUE_FREE - 84]


def test_cupy_is_kept_from_the_last_quarter(host):
    script = "torch.cudnn_handle(); tell(most(cupy.empty)[0])"
    assert told(host, script) == [TRUE_FREE - 84 - RESERVE // 4]


def test_lend_all_refuses_nothing_that_the_card_has(host):
    result = host.run(steps(f"ask={TRUE_FREE + 2}M ask={TRUE_FREE}M"), settings={"LEND": "all"})
    assert result.stdout.split() == ["refused", "granted"]


def test_other_code_does_not_die_beside_what_pytorch_left_of_the_reserve(host):
    script = f"""
        torch.cudnn_handle()
        tensor = torch.empty({TRUE_FREE - 84 - 100} * M)
        malloc = ctypes.CDLL("libcudart.so.13").cudaMalloc
        tell(malloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(100 * M)))
    """
    assert told(host, script) == [0]


@pytest.mark.parametrize(("cached", "asks"), [("torch", "cupy"), ("cupy", "torch")])
def test_one_framework_gets_the_others_cache(host, cached, asks):
    script = f"{cached}.empty(14000 * M); {asks}.empty(12000 * M)"
    host.assert_cured(python(script), "OutOfMemoryError", **STAND_INS)


@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("settings", [{}, {"RESERVE": "256M"}], ids=str)
def test_a_handle_larger_than_the_reserve_gets_the_cache(machine, settings, hidden):
    host = machine(cards=[CARD], context=CONTEXT, cudnn=2048, hidden=hidden)
    job = python("torch.empty(14800 * M); torch.cudnn_handle()")
    host.assert_cured(job, "RuntimeError", settings=settings, **STAND_INS)
    assert not host.run(job, settings={"RECLAIM": "off"}, **STAND_INS).ok


def test_no_cache_is_emptied_for_a_call_that_the_reserve_can_serve(host):
    script = "torch.empty(15400 * M); torch.cudnn_handle(); tell(torch.cuda.memory_reserved() // M)"
    assert told(host, script) == [15400]


def test_the_trade_is_explained_and_its_advice_works(host):
    job = python("torch.cublas_handle(); tensors = most(); torch.cudnn_handle()")
    assert "CUHEADROOM_LEND=retry" in host.run(job, **STAND_INS).stderr
    assert host.run(job, settings={"LEND": "retry"}, **STAND_INS).ok


@pytest.mark.parametrize(
    ("caller", "hidden"),
    [("", CONTEXT), (IMPORT_TORCH, CONTEXT), (AS_PYTORCH, 0), (AS_CUPY, 0)],
    ids=["other", "import-torch", "libtorch", "cupy"],
)
def test_a_caller_is_known_by_its_code_and_not_by_what_is_loaded(host, caller, hidden):
    (seen,) = shown(host.run(steps(f"{caller} show")))
    assert (seen["free"], seen["total"]) == (TRUE_FREE - RESERVE, CARD - RESERVE - hidden)


@pytest.mark.parametrize("variable", ["XLA_PYTHON_CLIENT_MEM_FRACTION", "XLA_CLIENT_MEM_FRACTION"])
@pytest.mark.parametrize(
    ("fraction", "real"), [(None, True), (".91", True), ("0.92", False), ("most", False)]
)
def test_xla_sees_the_real_total_if_its_fraction_leaves_the_reserve(host, variable, fraction, real):
    (seen,) = shown(
        host.run(steps(f"{IMPORT_TORCH} {AS_XLA} driver show"), env={variable: fraction})
    )
    assert seen["total"] == (CARD if real else CARD - RESERVE - CONTEXT)


def test_a_constructor_is_called_again_only_on_a_full_card(machine):
    host = machine(cards=[CARD], broken="cudnnCreate:1")
    assert not host.run(steps("malloc=64M cudnn")).ok
    assert_passes_quietly(host, steps("fill cudnn"), {})


def test_it_is_called_again_only_once(machine):
    assert not machine(cards=[CARD], broken="cudnnCreate:2").run(steps("fill cudnn")).ok


def test_a_failed_convolution_leaves_room_for_the_next_algorithm(machine):
    host = machine(cards=[CARD], context=CONTEXT, convolution=2048, hidden=True)
    script = """
        cudnn, handle = ctypes.CDLL("libcudnn.so.9"), ctypes.c_void_p()
        assert cudnn.cudnnCreate(ctypes.byref(handle)) == 0
        torch.empty(15000 * M)
        tell(*(cudnn.cudnnBackendExecute(handle, handle, handle) != 0 for _ in range(2)))
    """
    assert told(host, script, shim=False) == [True, True]
    assert told(host, script) == [True, False]
