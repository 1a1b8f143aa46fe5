"""`make lint` finds calls that go up, or round in a circle, and files opened out of turn."""

import os
import shlex
import subprocess
import sys

import pytest

from harness import ROOT


def check_layers(directory, calls):
    """`calls` maps each source, which defines a function of its own name, to what that calls."""
    for source, callee in calls.items():
        name = source.split("/")[-1]
        code = f"void {name}(void) {{ {f'void {callee}(void); {callee}();' if callee else ''} }}"
        (directory / source).parent.mkdir(parents=True, exist_ok=True)
        compiler = [*shlex.split(os.environ["CC"]), "-w", "-x", "c", "-c", "-"]
        subprocess.run(
            [*compiler, "-o", directory / f"{source}.o"], input=code.encode(), check=True
        )
    command = [sys.executable, ROOT / "mk/layers.py", directory, *calls]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_calls_that_go_down_pass(tmp_path):
    calls = {"shim/hooks/a": "b", "shim/card/b": "c", "shim/card/c": "d", "shim/rules/d": None}
    assert check_layers(tmp_path, calls).returncode == 0


@pytest.mark.parametrize(
    ("calls", "complaint"),
    [
        ({"shim/card/a": "b", "shim/room/b": None}, "which is not below it"),
        ({"shim/card/a": "b", "shim/card/b": "c", "shim/card/c": "a"}, "in a circle"),
        ({"shim/rules/a": "clock_gettime"}, "must be pure"),
        ({"shim/report/a": "getpwuid_r"}, "without descriptors_plug"),
        *(
            ({"shim/report/a": call}, "descriptors are the business of")
            for call in ("open", "__open64_2", "fopen64", "opendir", "close")
        ),
    ],
)
def test_any_other_call_is_named(tmp_path, calls, complaint):
    result = check_layers(tmp_path, calls)
    assert result.returncode == 1
    assert complaint in result.stderr
