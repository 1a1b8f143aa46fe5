"""The shim against NVIDIA's real headers, new and old."""

import os
import shlex
import subprocess

import pytest

from compat.real import CACHE, INCLUDE
from harness import ROOT
from loader.hooks import DRIVER_HOOKS, EXPORTS

PROTOTYPES = (ROOT / "tests/compat/prototypes.cc").read_text()
# Some hooks are of calls that are newer than the installed toolkit may be.
NEWEST = CACHE / "cuda-13.3/nvidia/cu13/include"


def compile_cxx(source, *includes):
    flags = [f"-isystem{directory}" for directory in (NEWEST, *includes, INCLUDE)]
    command = [os.environ.get("CXX", "c++"), "-std=c++17", "-fsyntax-only", f"-I{ROOT}", *flags]
    return subprocess.run([*command, "-xc++", "-"], input=source, capture_output=True, text=True)


@pytest.mark.parametrize("cudnn", [INCLUDE, CACHE / "cudnn-8.9/include"], ids=["cudnn9", "cudnn8"])
def test_each_hooks_prototype_fits_the_real_one(cudnn):
    result = compile_cxx(PROTOTYPES, cudnn)
    assert result.returncode == 0, result.stderr


def test_a_wrong_prototype_would_be_caught():
    wrong = ["int(void *, int)", "int(int)", "int(size_t *)", "void(void **)"]
    asserts = "".join(
        f"static_assert(!same_call<{w}, decltype(cudnnCreate)>::value);" for w in wrong
    )
    result = compile_cxx(PROTOTYPES + asserts)
    assert result.returncode == 0, result.stderr


def test_each_driver_hook_has_the_name_and_version_that_nvidia_gives_it():
    source = PROTOTYPES
    for hook in DRIVER_HOOKS:
        form = f"PFN_{hook.name}_v{hook.version}{'_ptsz' if hook.per_thread else ''}"
        source += f"static_assert(std::is_same_v<decltype(&{hook.symbol}), {form}>);\n"
    result = compile_cxx(source)
    assert DRIVER_HOOKS and result.returncode == 0, result.stderr


@pytest.mark.parametrize("version", ["11.8", "12.9"])
def test_an_older_toolkit_builds_a_library_with_every_hook(tmp_path, version):
    home = CACHE / f"cuda-{version}/nvidia/cuda_runtime"
    command = ["make", "V=1", f"BUILD={tmp_path}", f"CUDA_HOME={home}", "CFLAGS=-O0 -Werror"]
    environment = {**os.environ, "MAKEFLAGS": ""}
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert f"-isystem {home}/include " in result.stdout
    symbols = subprocess.check_output(["nm", "-D", tmp_path / "libcuheadroom.so"], text=True)
    assert [name for name in EXPORTS if f" T {name}\n" not in symbols] == []


@pytest.mark.parametrize("version", ["11.8", "12.9"])
def test_an_older_toolkit_compiles_the_programs_of_gpu_check(version):
    flags = [f"-isystem{path}" for path in CACHE.glob(f"cuda-{version}/nvidia/*/include")]
    flags += ["-std=c11", "-D_GNU_SOURCE", "-Wall", "-Werror", "-fsyntax-only", f"-I{ROOT}"]
    sources = [*ROOT.glob("tests/fixtures/jobs/*/*.c"), *ROOT.glob("tests/gpu/*.c")]
    subprocess.run([*shlex.split(os.environ["CC"]), *flags, *sources], check=True)
