"""`doctor` on NVIDIA's real wheels: cuSPARSE 12.5 needs more than nvJitLink 12.1 has."""

import os
import re
import shutil

import pytest
from real import CACHE

from harness.doctoring import Environment, pack_wheel

OLD, NEW = CACHE / "nvjitlink-12.1", CACHE / "nvjitlink-12.8"
JIT_LINK = "nvidia/nvjitlink/lib/libnvJitLink.so.12"

JOB = """
import ctypes, site
ctypes.CDLL(site.getsitepackages()[0] + "/nvidia/cusparse/lib/libcusparse.so.12")
"""


@pytest.fixture
def environment(machine):
    made = Environment(machine(cards=[0]))
    # As links, which is how uv can install, since it is 400 MB.
    cusparse = CACHE / "cusparse-12.5"
    shutil.copytree(cusparse, made.site, dirs_exist_ok=True, copy_function=os.symlink)
    yield made
    shutil.rmtree(made.root)
    shutil.rmtree(made.index, ignore_errors=True)


def assert_sound(environment, doctor):
    doctor.expect("ok", "cuSPARSE", "12.5.8 at")
    doctor.expect("ok", "nvJitLink", f"12.8 at {re.escape(str(environment.site / JIT_LINK))}")
    assert not doctor.commands


def test_wheels_that_do_not_belong_together_are_named_and_pip_cures_them(environment):
    shutil.copytree(OLD, environment.site, dirs_exist_ok=True)
    pack_wheel(NEW, environment.index)
    doctor = environment.assert_advice_cures(JOB, "undefined symbol")
    lacking = re.escape(str(environment.site / JIT_LINK))
    pattern = rf"libcusparse.so.12\. .* the symbol __nvJitLink\w+, which {lacking} does not have"
    doctor.expect("WARN", "cuSPARSE", pattern)
    assert_sound(environment, environment.doctor())


def test_an_old_toolkit_on_the_path_is_named_and_taking_it_off_cures_the_job(environment):
    shutil.copytree(NEW, environment.site, dirs_exist_ok=True)
    assert_sound(environment, environment.doctor())
    environment.variables["LD_LIBRARY_PATH"] = (OLD / JIT_LINK).parent
    doctor = environment.assert_advice_cures(JOB, "undefined symbol")
    doctor.expect("WARN", "nvJitLink", f"nvjitlink-12.1/{JIT_LINK} shadows .*/{JIT_LINK}")
    assert doctor.commands == ["unset LD_LIBRARY_PATH"]
