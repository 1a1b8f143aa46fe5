"""`doctor` finds the libraries that would not load, and its advice is tested by following it.

The libraries and frameworks here are stand-ins of a few lines. tests/compat has NVIDIA's real
wheels, and tests/frameworks the real frameworks.
"""

import os
import re
import shutil

import pytest

from harness import COMMAND, SIM
from harness.doctoring import Diagnosis, Environment, compile_library, pack_wheel

pytestmark = pytest.mark.plain_build

# The versions of CUDA 11, so that nothing of the simulator's or of this machine's has these names.
BLAS, SOLVER = "libcublas.so.11", "libcusolver.so.11"
OLD_BLAS, NEW_BLAS = "int cublasOld() {}", "int cublasOld() {} int cublasNew() {}"
USES_NEW_BLAS = "int cublasNew(); int cusolverDnCreate() { return cublasNew(); }"
RUNPATH, RPATH = "--enable-new-dtags", "--disable-new-dtags"

LOAD_SOLVER = f"""
import ctypes, site
ctypes.CDLL(site.getsitepackages()[0] + "/nvidia/cusolver/lib/{SOLVER}")
"""


def library(path, source, needs=None, search=None, kind=RUNPATH):
    """Its symbols are versioned by its soname, as NVIDIA's are."""
    flags = [f"-Wl,-soname,{path.name}", "-Wl,--default-symver", "-Wl,--no-as-needed"]
    flags += [needs] if needs else []
    flags += [f"-Wl,{kind},-rpath,{search}"] if search else []
    return compile_library(path, source, *flags)


class Packages(Environment):
    def __init__(self, host):
        super().__init__(host)
        self.new_blas = library(host.directory / "built" / BLAS, NEW_BLAS)

    def publish(self, name, version, make, requires=(), extra=None, install=True):
        """`make` writes the package's files into a directory."""
        root = self.host.directory / f"{name.replace('-', '_')}-{version}"
        info = root / f"{root.name}.dist-info"
        info.mkdir(parents=True)
        make(root)
        fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        fields += [f"Provides-Extra: {extra}"] if extra else []
        marker = f"; extra == '{extra}'" if extra else ""
        fields += [f"Requires-Dist: {requirement}{marker}" for requirement in requires]
        (info / "METADATA").write_text("\n".join(fields) + "\n")
        (info / "WHEEL").write_text("Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        (info / "RECORD").touch()
        files = (path.relative_to(root) for path in root.rglob("*") if path.is_file())
        (info / "RECORD").write_text("".join(f"{file},,\n" for file in files))
        pack_wheel(root, self.index)
        if install:
            shutil.copytree(root, self.site, dirs_exist_ok=True)

    def blas(self, version, source, install=True):
        def make(root):
            library(root / "nvidia/cublas/lib" / BLAS, source)

        self.publish("nvidia-cublas-cu11", version, make, install=install)

    def solver(self, version="11.4", source=USES_NEW_BLAS, install=True):
        def make(root):
            path = root / "nvidia/cusolver/lib" / SOLVER
            library(path, source, self.new_blas, "$ORIGIN/../../cublas/lib")

        self.publish("nvidia-cusolver-cu11", version, make, install=install)

    def framework(self, name, script="", needs=None, search=None, kind=RUNPATH, **metadata):
        """Importing it loads a library of its own, which `needs` another."""
        own = "libtensorflow_framework.so.2" if name == "tensorflow" else "libown.so"

        def make(root):
            library(root / name / own, "", needs, search, kind)
            start = f"import ctypes, os\nctypes.CDLL(os.path.dirname(__file__) + '/{own}')\n"
            (root / name / "__init__.py").write_text(start + script)

        self.publish(name, "2.0", make, **metadata)

    def torch(self, kind=RPATH, **metadata):
        solver = library(self.host.directory / "built" / SOLVER, "")
        self.framework("torch", "", solver, "$ORIGIN/../nvidia/cusolver/lib", kind, **metadata)

    def system(self, name, source, *beside):
        """A toolkit on the library path."""
        path = library(self.host.directory / "cuda $HOME" / name, source)
        for other in beside:
            (path.parent / other.name).symlink_to(other)
        self.variables["LD_LIBRARY_PATH"] = f"{path.parent}:{SIM}"
        return path


@pytest.fixture
def packages(machine):
    return Packages(machine(cards=[0]))


def test_every_kind_of_library_is_listed(machine):
    doctor = Diagnosis(machine())
    for name in "cuBLAS", "cuBLASLt", "cuSOLVER", "cuSPARSE", "cuFFT", "cuRAND", "NCCL":
        doctor.expect("ok", name, f"/sim/lib{name.lower().replace('blaslt', 'blasLt')}.so")
    assert not doctor.commands


def test_a_symbol_that_would_be_bound_only_when_called_is_found_with_both_files(packages):
    blas = packages.system(BLAS, OLD_BLAS)
    solver = library(blas.with_name(SOLVER), USES_NEW_BLAS, packages.new_blas)
    doctor = packages.doctor()
    solver, blas = re.escape(str(solver)), re.escape(str(blas))
    doctor.expect("WARN", "cuSOLVER", f"{solver}.* the symbol cublasNew, which {blas} does not")
    doctor.expect("note", "fix", f"Replace {blas} with the release that {solver} was built for")


def test_of_two_toolkits_on_the_path_each_library_gets_its_own(packages):
    packages.system(BLAS, OLD_BLAS)
    newer = library(packages.new_blas.with_name(SOLVER), USES_NEW_BLAS, packages.new_blas).parent
    packages.variables["LD_LIBRARY_PATH"] += f":{newer}"
    packages.assert_advice_cures(f"import ctypes; ctypes.CDLL('{SOLVER}')", "cublasNew")


def test_a_wheel_too_old_for_another_is_upgraded_within_its_major_version(packages):
    packages.blas("11.1", OLD_BLAS)
    packages.blas("11.9", NEW_BLAS, install=False)
    packages.blas("12.0", OLD_BLAS, install=False)
    packages.solver()
    doctor = packages.assert_advice_cures(LOAD_SOLVER, "cublasNew")
    doctor.expect("WARN", "cuSOLVER", f"cublasNew, which .*/nvidia/cublas/lib/{BLAS} does not")
    doctor.expect("note", "fix", "nvidia-cublas-cu11 11.1 is too old")
    assert not packages.doctor().commands


def test_a_frameworks_pins_are_restored_and_not_overtaken(packages):
    packages.blas("11.1", OLD_BLAS)
    packages.blas("11.9", NEW_BLAS, install=False)
    packages.solver("11.2", "", install=False)
    packages.solver("11.4")
    packages.torch(requires=["nvidia-cublas-cu11==11.1", "nvidia-cusolver-cu11 (==11.2)"])
    doctor = packages.assert_advice_cures("import torch", "cublasNew")
    doctor.expect("WARN", "python", f"PyTorch cannot load .*{SOLVER} needs .*{BLAS} does not")
    assert packages.run("import pip._internal as p; exit(p.main(['check']))").ok


@pytest.mark.parametrize("contents", [None, "cut short"])
def test_a_damaged_wheel_is_installed_again(packages, contents):
    packages.blas("11.9", NEW_BLAS)
    packages.solver()
    path = packages.site / "nvidia/cublas/lib" / BLAS
    path.write_text(contents) if contents else path.unlink()
    packages.assert_advice_cures(LOAD_SOLVER, BLAS).expect("note", "fix", "cu11 is damaged")


@pytest.mark.parametrize("extra", [None, "and-cuda"])
def test_missing_wheels_come_back_in_one_step(packages, extra):
    packages.blas("11.9", NEW_BLAS, install=False)
    packages.solver(install=False)
    packages.torch(requires=["nvidia-cusolver-cu11>=11", "nvidia-cublas-cu11"], extra=extra)
    packages.assert_advice_cures("import torch", SOLVER)


def test_a_wheel_that_nothing_asks_for_is_named_by_its_soname(packages):
    packages.blas("11.9", NEW_BLAS, install=False)
    packages.solver()
    packages.assert_advice_cures(LOAD_SOLVER, BLAS)


@pytest.mark.parametrize("with_driver", [False, True])
def test_a_system_copy_that_shadows_a_wheels_is_named(packages, with_driver):
    packages.blas("11.9", NEW_BLAS)
    packages.solver()
    packages.torch()
    system = packages.system(BLAS, OLD_BLAS, *[SIM / "libcuda.so.1"] * with_driver)
    doctor = packages.assert_advice_cures("import torch", "cublasNew")
    doctor.expect("WARN", "cuBLAS", f"{re.escape(str(system))} shadows .*/nvidia/cublas/lib/{BLAS}")
    (command,) = doctor.commands
    assert (str(system.parent) in command) == with_driver, "the driver must stay on the path"


def test_a_preloaded_copy_that_shadows_a_wheels_is_named(packages):
    packages.blas("11.9", NEW_BLAS)
    packages.solver()
    packages.variables["LD_PRELOAD"] = library(packages.host.directory / "old" / BLAS, OLD_BLAS)
    assert packages.assert_advice_cures(LOAD_SOLVER, "cublasNew").commands == ["unset LD_PRELOAD"]


def test_a_shadow_over_a_wheel_that_is_itself_too_old_gets_both_steps_at_once(packages):
    packages.blas("11.1", OLD_BLAS)
    packages.blas("11.9", NEW_BLAS, install=False)
    packages.solver()
    packages.system(BLAS, OLD_BLAS)
    doctor = packages.assert_advice_cures(LOAD_SOLVER, "cublasNew")
    doctor.expect("note", "fix", "This was tried, and it is not enough")
    assert len(doctor.commands) == 2


@pytest.mark.parametrize(("kind", "shadowed"), [(RPATH, False), (RUNPATH, True)])
def test_the_frameworks_own_search_order_decides_whether_a_copy_shadows(packages, kind, shadowed):
    packages.blas("11.9", NEW_BLAS)
    packages.solver()
    packages.torch(kind)
    packages.system(SOLVER, "")
    doctor = packages.doctor()
    doctor.expect("ok", "cuSOLVER", f"{'HOME' if shadowed else 'lib'}/{SOLVER}, for PyTorch")
    assert ("shadows" in doctor.text) == shadowed == bool(doctor.commands)


def test_what_a_framework_would_open_later_is_looked_for_from_its_own_library(packages):
    packages.blas("11.9", NEW_BLAS)
    packages.solver()
    build = "{'is_cuda_build': True, 'cuda_version': '11.8', 'cudnn_version': '8'}"
    script = f"class sysconfig:\n    get_build_info = lambda: {build}"
    packages.framework("tensorflow", script, search="$ORIGIN/../nvidia/cusolver/lib")
    doctor = packages.doctor()
    doctor.expect("ok", "cuSOLVER", f"/nvidia/cusolver/lib/{SOLVER}, for TensorFlow")
    doctor.expect("WARN", "cuFFT", "libcufft.so.10, for TensorFlow. .* it is not found")


def test_a_framework_that_never_looks_in_wheels_is_sent_there_only_if_it_fails(packages):
    packages.blas("11.9", NEW_BLAS)
    packages.solver()
    packages.framework("torch", needs=library(packages.new_blas.with_name(SOLVER), ""))
    packages.assert_advice_cures("import torch", SOLVER)
    packages.system(SOLVER, "")
    doctor = packages.doctor()
    assert "shadows" not in doctor.text and not doctor.commands, doctor.result


def test_an_nvrtc_that_cannot_find_its_builtins_is_shown_the_way(packages):
    source = """#include <dlfcn.h>
    #include <string.h>
    int nvrtcCreateProgram() { return 0; }
    int nvrtcCompileProgram() { return dlopen("libnvrtc-builtins.so.11.1", RTLD_NOW) ? 0 : 7; }
    int nvrtcGetProgramLogSize(void *program, size_t *size) { *size = 80; }
    int nvrtcGetProgramLog(void *program, char *log) {
        strcpy(log, "nvrtc: error: failed to open libnvrtc-builtins.so.11.1.\\n  Make sure");
    }"""
    nvrtc = library(packages.site / "nvidia/cuda_nvrtc/lib/libnvrtc.so.11.1", source)
    library(nvrtc.with_name("libnvrtc-builtins.so.11.1"), "")
    job = f"import ctypes; assert not ctypes.CDLL({str(nvrtc)!r}).nvrtcCompileProgram()"
    doctor = packages.assert_advice_cures(job, "AssertionError")
    doctor.expect("WARN", "NVRTC", "it needs libnvrtc-builtins.so.11.1, which is not found")


def cudnn(directory, part_source):
    opens_part = """#include <dlfcn.h>
    int cudnnOpsVersionCheck() { return !dlopen("libcudnn_ops.so.7", RTLD_LAZY); }"""
    library(directory / "libcudnn_ops.so.7", part_source)
    return library(directory / "libcudnn.so.7", opens_part, search="$ORIGIN")


def test_a_part_of_cudnn_that_would_fail_later_is_named(packages):
    cudnn(packages.site / "nvidia/cudnn/lib", "int cublasNew(); int f() { return cublasNew(); }")
    packages.doctor().expect("WARN", "cuDNN", "libcudnn_ops.so.7 needs the symbol cublasNew")


def test_a_part_of_cudnn_from_elsewhere_is_named(packages):
    cudnn(packages.site / "nvidia/cudnn/lib", "")
    packages.system("libcudnn_ops.so.7", "")
    doctor = packages.doctor()
    doctor.expect("WARN", "cuDNN", "it loads .*HOME/libcudnn_ops.so.7, from elsewhere")
    assert doctor.commands == [f"export LD_LIBRARY_PATH={SIM}"]


@pytest.mark.parametrize(
    ("script", "told"),
    [("os.abort()", "Aborted"), ("raise RuntimeError('two\\nlines')", "RuntimeError: two lines")],
)
def test_a_framework_that_dies_is_a_finding(packages, script, told):
    packages.framework("torch", script)
    packages.doctor().expect("WARN", "python", f"PyTorch cannot load its libraries: {told}")


def test_a_script_in_the_current_directory_is_not_taken_for_a_framework(packages):
    (packages.host.directory / "torch.py").write_text("open('ran', 'w')")
    packages.doctor().expect("ok", "python", "with no framework")
    assert not (packages.host.directory / "ran").exists()


def test_python_may_name_the_environments_directory(packages):
    packages.torch()
    doctor = Diagnosis(packages.host, words=["--python", packages.root])
    doctor.expect("ok", "python", f"{re.escape(str(packages.python))}, with PyTorch")


def test_an_environment_at_an_odd_path_stays_text(machine):
    environment = Environment(machine(cards=[0]), os.fsdecode(b"odd\x1b[2J\xff"))
    path = environment.site / "nvidia/cusolver/lib" / SOLVER
    compile_library(path, USES_NEW_BLAS)
    doctor = environment.doctor()
    doctor.expect("WARN", "cuSOLVER", r"odd\\x1b\[2J\\udcff/.* it needs the symbol cublasNew")


@pytest.mark.parametrize("path", ["missing", ".", "/bin/true", "/bin/sh", "/etc/passwd", ""])
def test_what_is_not_a_python_is_refused_before_any_check(machine, path):
    result = machine().run([*COMMAND, "doctor", "--python", path])
    assert (result.returncode, result.stdout) == (2, ""), result
    assert "--python needs Python 3.8 or later" in result.stderr
