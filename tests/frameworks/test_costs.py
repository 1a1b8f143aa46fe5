"""`make costs`, for its quickest kind of job. The other tests run the frameworks' jobs."""

import sys

from clients import HERE

from harness import BUILD, ROOT


def test_a_c_program_loses_the_reserve(machine):
    env = {"PYTHONPATH": ROOT / "tests" / "fixtures", "TEST_BUILD": BUILD}
    command = [sys.executable, "-B", HERE / "costs.py", "--only", "plain"]
    result = machine().run(command, shim=False, env=env)
    assert result.ok, result
    # The card less its context, a cuDNN handle and a convolution; and then less 1 GiB.
    assert result.stdout.endswith("| 16 GiB | 15,850 MiB | 14,826 MiB |\n"), result
