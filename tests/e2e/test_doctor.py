"""`cuheadroom doctor`, on simulated machines that are well and that are not."""

import re
import shutil
import sys

import pytest

from harness import LIBRARY, MIB, SIM, STAGE
from harness.doctoring import Diagnosis, compile_library

PROHIBITED, EXCLUSIVE = 2, 3

# An instrumented build brings a preload of its own, which the doctor would report.
pytestmark = pytest.mark.plain_build


def test_a_sound_machine_is_described_and_its_emptiest_card_barely_used(machine):
    host = machine(cards=[8192, 16384], used=[0, 1024], context=300)
    doctor = Diagnosis(host, settings={"ARENA": "80%", "REPORT": "report.json"})
    assert doctor.active and "`cuheadroom run" in doctor.text
    doctor.expect("ok", "driver", f"for CUDA 13.0 at {re.escape(str(SIM.resolve()))}/libcuda.so")
    doctor.expect("ok", "card 0", "8 GiB, 8 GiB free")
    doctor.expect("ok", "card 1", "16 GiB, 15 GiB free")
    doctor.expect("ok", "runtime", "13.0 at .*/sim/libcudart.so")
    doctor.expect("ok", "cuDNN", "9.19.0 at .*/sim/libcudnn.so.9")
    routes = "exported symbols, dlsym, cuGetProcAddress, the CUDA runtime"
    doctor.expect("ok", "hooks", f"reached on card 1 by {routes}")
    doctor.expect("ok", "card 1", "a job would be shown 14 GiB in all")
    assert host.card(0)["peak"] == 0
    assert host.card(1)["peak"] <= (1024 + 300 + 32) * MIB
    assert not list(host.directory.glob("report*"))


def test_it_says_when_the_library_is_preloaded_already(machine):
    doctor = Diagnosis(machine(), preload=[STAGE / "lib/libcuheadroom.so", "libm.so.6"])
    assert "would be active in a job started here" in doctor.text
    doctor.expect("note", "preload", "LD_PRELOAD has libm.so.6")


def test_another_copy_in_ld_preload_is_pointed_out(machine):
    host = machine(cards=[0])
    other = host.directory / LIBRARY.name
    other.write_bytes(LIBRARY.read_bytes() + b"another build")
    doctor = Diagnosis(host, preload=[other])
    doctor.expect("WARN", "preload", f"{re.escape(str(other))}, which may be another copy")


def test_with_no_driver_it_says_that_there_is_no_gpu(machine):
    host = machine()
    bare = {"shim": False, "env": {"LD_LIBRARY_PATH": None}}
    if host.run([sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1')"], **bare).ok:
        pytest.skip("this machine has a driver")
    doctor = Diagnosis(host, **bare)
    assert not doctor.active
    doctor.expect("ok", "library", "libcuheadroom.so")
    doctor.expect("FAIL", "driver", "no GPU")


def test_hidden_cards_are_blamed_on_the_variable_that_hides_them(machine):
    doctor = Diagnosis(machine(), env={"CUDA_VISIBLE_DEVICES": ""})
    assert not doctor.active
    doctor.expect("FAIL", "cards", "no GPU is visible. CUDA_VISIBLE_DEVICES is ''")


def test_a_driver_that_cannot_start_gets_advice(machine):
    doctor = Diagnosis(machine(fail="cuInit:1:1:803"))
    assert not doctor.active
    doctor.expect("FAIL", "driver", "cuInit gave .* reboot")


def test_settings_that_defeat_the_library_are_named(machine):
    settings = {"DISABLE": "yes", "RESERVE": "0", "LIMIT": "4G", "STATE": "/missing", "POL": "on"}
    doctor = Diagnosis(machine(), settings=settings)
    assert not doctor.active
    doctor.expect("FAIL", "settings", "CUHEADROOM_DISABLE")
    doctor.expect("WARN", "settings", "CUHEADROOM_RESERVE=0")
    doctor.expect("WARN", "settings", "/missing is not a writable directory")
    assert doctor.text.count("Did you mean CUHEADROOM_POOL?") == 1


def test_a_limit_with_its_unit_forgotten_is_a_warning(machine):
    Diagnosis(machine(), settings={"LIMIT": "8"}).expect("WARN", "settings", "LIMIT=8M leaves a")


@pytest.mark.parametrize(
    ("path", "warned"), [("missing/r.json", True), (".", True), ("%j/r.json", False)]
)
def test_a_report_that_cannot_be_written_is_a_warning(machine, path, warned):
    doctor = Diagnosis(machine(), settings={"REPORT": path})
    assert doctor.active and ("No report can be written" in doctor.text) == warned


def test_a_reserve_too_large_for_the_card_is_a_warning(machine):
    doctor = Diagnosis(machine(cards=[4096]), settings={"RESERVE": "3G"})
    assert doctor.active
    doctor.expect("WARN", "settings", "above half of the card's 4 GiB")


def test_libraries_newer_than_the_driver_are_a_mismatch(machine):
    doctor = Diagnosis(machine(version=11020))
    doctor.expect("WARN", "cuDNN", r"Mismatch: it is for CUDA 13\.\d, and the driver only for 11.2")
    doctor.expect("ok", "hooks", "by exported symbols, dlsym")


def test_a_wheels_cudnn_is_listed_and_one_that_aborts_is_a_finding(machine):
    host = machine(cards=[0])
    wheel = host.directory / "site/nvidia/cudnn/lib"
    compile_library(
        wheel / "libcudnn.so.9",
        """int cudnnGetProperty(int part, int *value) { *value = part ? 1 : 9; return 0; }
        long cudnnGetCudartVersion(void) { return 12000; }
        int cudnnOpsVersionCheck(void) { return 1002; }""",
    )
    compile_library(
        wheel / "libcudnn.so.8",
        """#include <stdio.h>
        #include <stdlib.h>
        int cudnnGetProperty() { fputs("cannot load a part\\n", stderr); abort(); }""",
    )
    doctor = Diagnosis(host, env={"PYTHONPATH": host.directory / "site"})
    doctor.expect("WARN", "cuDNN", "9.1.1 at .*/site/nvidia/.* its parts differ in version")
    doctor.expect("WARN", "cuDNN", "9.19.0 at .* this Python has 9.1.1 under the same name")
    doctor.expect("WARN", "cuDNN", r"libcudnn.so.8. It does not work: Aborted: cannot load a part")


def test_a_preload_that_bypasses_the_hooks_is_found_without_filling_the_card(machine):
    host = machine(context=300)
    rival = compile_library(
        host.directory / "librival.so",
        """#define _GNU_SOURCE
        #include <dlfcn.h>
        void *dlsym(void *handle, const char *name) {
            void *(*real)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
            if (!real) real = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
            return real(handle, name);
        }""",
    )
    assert Diagnosis(host, preload=[rival]).active, "`run` would put the library in front"
    doctor = Diagnosis(host, preload=[rival, STAGE / "lib/libcuheadroom.so"])
    assert not doctor.active
    doctor.expect("FAIL", "hooks", "not reached by dlsym, .* before it in LD_PRELOAD")
    assert host.card()["peak"] <= (300 + 32) * MIB


def test_a_nearly_full_card_gets_no_context(machine):
    host = machine(cards=[2048], used=1500)
    Diagnosis(host).expect("WARN", "hooks", "not checked")
    assert host.card()["peak"] == 1500 * MIB


def test_a_card_that_fails_by_itself_is_not_blamed_on_the_library(machine):
    doctor = Diagnosis(machine(fail="cuDevicePrimaryCtxRetain:1:1000", nvml=0))
    doctor.expect("FAIL", "hooks", "even without the library: .*CUDA_ERROR_OUT_OF_MEMORY")


def test_a_library_that_the_loader_rejects_is_not_active(machine):
    host = machine()
    stage = shutil.copytree(STAGE, host.directory / "stage")
    (stage / "lib/libcuheadroom.so").write_text("not a library\n" * 100)
    doctor = Diagnosis(host, stage)
    assert not doctor.active
    doctor.expect("FAIL", "library", "cannot be preloaded: .*invalid ELF header")


def test_a_prohibited_card_is_named_and_left_alone(machine):
    doctor = Diagnosis(machine(cards=[16384, 8192], modes=[PROHIBITED, 0]))
    doctor.expect("WARN", "card 0", "compute mode is prohibited")
    doctor.expect("ok", "hooks", "reached on card 1")
    alone = Diagnosis(machine(modes=PROHIBITED))
    alone.expect("FAIL", "card 0", "compute mode is prohibited")
    assert not alone.active


def test_an_exclusive_card_is_not_taken_from_others_if_another_will_do(machine):
    host = machine(cards=[16384, 8192], modes=[EXCLUSIVE, 0])
    Diagnosis(host).expect("note", "card 0", "exclusive: one process at a time")
    assert host.card(0)["peak"] == 0


def test_whoever_has_an_exclusive_card_is_named(machine):
    host = machine(modes=EXCLUSIVE)
    holder = host.neighbour(take=100)
    assert not host.run(["steps", "malloc=1M"], shim=False).ok
    doctor = Diagnosis(host)
    doctor.expect("WARN", "card 0", rf"process {holder.pid} \(cusim-card, of \w+\) has it. Wait")
    doctor.expect("WARN", "hooks", "not checked")
    holder.kill()
    assert host.run(["steps", "malloc=1M"], shim=False).ok
    Diagnosis(host).expect("ok", "hooks", "reached on card 0")


def test_an_mps_server_does_not_close_an_exclusive_card(machine):
    host = machine(modes=EXCLUSIVE)
    server = host.directory / "nvidia-cuda-mps-server"
    server.symlink_to(SIM / "cusim-card")
    host.start([server, "take", 100, 0], shim=False).expect("holding")
    Diagnosis(host).expect("note", "card 0", "an MPS server, which jobs can share")
