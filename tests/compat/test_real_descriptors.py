"""Explanations of BAD_PARAM, with descriptors that NVIDIA's real cuDNN keeps.

With no card there is no handle, so the real workspace query answers BAD_PARAM whatever the
descriptors are. That is enough to have the shim read them back and judge them.
"""

import random
import re
import subprocess

import pytest

from compat.real import CUDNNS, INCLUDE
from harness import ROOT
from harness.telling import cudnn_job, explanation


@pytest.fixture(params=CUDNNS)
def library(request):
    return CUDNNS[request.param]


@pytest.fixture
def run(machine, library):
    m, env = machine(), {"LD_LIBRARY_PATH": library.parent}
    return lambda code, **options: m.run(cudnn_job(code, library), env=env, **options)


@pytest.mark.parametrize("direction", ["Forward", "BackwardData", "BackwardFilter"])
def test_valid_descriptors_break_no_rule_and_the_library_is_named(run, library, direction):
    result = run(f"query('{direction}'); print(cudnn.cudnnGetVersion())")
    message = explanation(result)
    assert "CUDNN_STATUS_BAD_PARAM: this is not memory" in message
    assert "input       (32,300,882,1) float32, strides (264600,882,1,1)" in message
    assert "filter      (300,300,3,1) float32, NCHW" in message
    assert "output      (32,300,880,1) float32, strides (264000,880,1,1)" in message
    assert "No rule is broken" in message
    assert str(library) in message
    major, minor, patch = map(int, re.search(r"cuDNN (\d+)\.(\d+)\.(\d+)", message).groups())
    assert result.stdout.endswith(
        f"{major * (10000 if major > 8 else 1000) + minor * 100 + patch}\n"
    )


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ("w=weights(300, 300, 3, 1, type=2)", "the filter cannot be float16"),
        ("c=convolution(type=1)", "the compute type cannot be float64"),
        ("c=convolution(groups=4)", "channels and groups"),
        ("y=tensor(32, 300, 882, 1)", "it must be (32,300,880,1)"),
        ("x=tensor(32, 300, 882, 1, 1)", "rank: input, filter and output"),
        ("x=tensor(32, 300, 882, 1, strides=[264600, -882, 1, 1])", "is not positive"),
        ("y=descriptor('Tensor')", "the output descriptor was never set"),
        ("c=descriptor('Convolution')", "the convolution descriptor was never set"),
        ("w=None", "the filter descriptor is NULL"),
        ("w=weights(300, 300, 3, 1, format=1)", "No rule is broken"),
    ],
)
def test_the_rule_broken_is_named(run, changes, words):
    assert words in explanation(run(f"query({changes})"))


@pytest.mark.parametrize("seed", range(8))
def test_the_output_shape_asked_for_is_the_one_that_cudnn_works_out(run, seed):
    generator = random.Random(seed)
    rank = 2 + seed % 2
    sizes, window, padding, stride, dilation = (
        [generator.randint(*bounds) for _ in range(rank)]
        for bounds in ((20, 99), (1, 5), (0, 4), (1, 4), (1, 3))
    )
    result = run(
        f"x, w = tensor(2, 12, *{sizes}), weights(6, 4, *{window})\n"
        f"c = convolution({padding}, {stride}, {dilation}, groups=3)\n"
        f"print(*output_shape(x, w, c, {rank + 2}), sep=',')\n"
        f"query(x=x, w=w, c=c, y=tensor(1, 6, *{sizes}))"
    )
    assert f"it must be ({result.stdout.split()[0]})" in explanation(result)


@pytest.mark.parametrize("library", [CUDNNS["9"]])
@pytest.mark.parametrize("changes", ["", "w=None", "y=descriptor('Tensor')"])
def test_cudnns_last_error_is_left_for_the_framework(run, changes):
    code = f"query({changes}); last_error()"
    assert run(code).stdout == run(code, shim=False).stdout


@pytest.mark.parametrize("major", CUDNNS)
def test_each_status_has_the_number_that_nvidias_headers_give_it(major):
    prefixes = {"cusolver_and_cusparse": ["CUSOLVER", "CUSPARSE"]}
    source = "".join(
        f"#include <{name}.h>\n"
        for name in ("cudnn", "cublas_v2", "cusolverDn", "cusparse", "curand")
    )
    tables = (ROOT / "shim/report/status.c").read_text()
    for table, body in re.findall(r"struct entry (cu\w+)\[\] = (.*?);", tables, re.DOTALL):
        for number, name in re.findall(r'\{(\d+), \w+, "(\w+)"\}', body):
            if table != "cudnn" or (int(number) >= 1000) == (major == "9"):
                for prefix in prefixes.get(table, [table.upper()]):
                    source += f"static_assert({prefix}_STATUS_{name} == {number});\n"
    assert source.count("static_assert") > 30

    includes = [f"-isystem{CUDNNS[major].parents[1] / 'include'}", f"-isystem{INCLUDE}"]
    command = ["c++", "-std=c++17", "-fsyntax-only", *includes, "-xc++", "-"]
    result = subprocess.run(command, input=source, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
