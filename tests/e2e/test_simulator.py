"""The stand-in driver between processes, and against the toolkit's headers."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import MIB, ROOT, SIM

ENTRIES = {
    symbol: int(version)
    for symbol, version in re.findall(
        r"ENTRY\((\w+), (\d+)\)", (ROOT / "tests/fixtures/sim/driver/entries.def").read_text()
    )
}


def test_a_killed_process_gives_its_memory_back_and_a_stopped_one_keeps_it(machine):
    card = machine(cards=[1000], used=100, context=100)
    neighbour = card.neighbour(take=700)
    neighbour.signal(signal.SIGSTOP)
    assert card.card()["processes"] == {neighbour.pid: 700 * MIB}
    assert not card.run(["steps", "malloc=200M"], shim=False).ok
    neighbour.kill()
    assert card.run(["steps", "malloc=800M"], shim=False).ok
    assert (card.free(), card.card()["peak"]) == (900 * MIB, 1000 * MIB)


def test_the_table_has_the_versions_of_the_headers_and_lacks_no_newer_one():
    include = Path(os.environ.get("TEST_CUDA_INCLUDE", "/usr/local/cuda/include"))
    typedefs = (include / "cudaTypedefs.h").read_text()
    real = {
        (base, int(version), bool(suffix))
        for base, version, suffix in re.findall(r"\*PFN_(\w+?)_v(\d+)(_pt..)?\)", typedefs)
    }
    ours = {(symbol.split("_")[0], version, "_pt" in symbol) for symbol, version in ENTRIES.items()}
    newest = int(re.search(r"define CUDA_VERSION (\d+)", (include / "cuda.h").read_text())[1])
    assert {entry for entry in ours if entry[1] <= newest} <= real
    # Otherwise cuGetProcAddress would answer a newer version with an older signature.
    for base, version, _ in real - ours:
        assert version > 13000 or all(version < v for b, v, _ in ours if b == base), (base, version)


@pytest.mark.parametrize("version", [10010, 11080])
def test_an_old_driver_exports_only_what_it_had(version):
    library = SIM / f"driver-{version}" / "libcuda.so.1"
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    exported = set(re.findall(r" (cu[A-Z]\w+)", symbols))
    assert exported == {symbol for symbol, since in ENTRIES.items() if since <= version}


def test_a_script_can_pause_a_call_that_only_the_shim_makes(machine):
    code = """if True:
        import ctypes, threading
        driver, runtime = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libcudart.so.13")
        pause = driver.cusim_pause(b"cuMemCreate", 1, 0, -driver.cusim_thread())
        block = ctypes.byref(ctypes.c_void_p())
        job = threading.Thread(target=runtime.cudaMalloc, args=(block, ctypes.c_size_t(1 << 28)))
        job.start()
        print(driver.cusim_await(pause, 20000) > 0, driver.cusim_calls(b"cuMemCreate"))
        driver.cusim_resume(pause)
        job.join()
    """
    result = machine().run([sys.executable, "-c", code])
    assert result.stdout.split() == ["True", "0"], result
    assert result.calls("cuMemCreate") > 0


@pytest.mark.plain_build  # a shell crashes with only the thread sanitizer preloaded
def test_a_violation_fails_the_test(machine):
    with pytest.raises(AssertionError):
        machine().run(["sh", "-c", "echo 'cusim: violation: on purpose' >&2"], shim=False)


def test_a_job_that_never_failed_is_not_called_cured(machine):
    with pytest.raises(AssertionError, match="should fail without the shim"):
        machine().assert_cured(["steps", "cudnn"], "CUDNN_STATUS_INTERNAL_ERROR")
