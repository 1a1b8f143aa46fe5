"""`make faults`: each driver call of a program fails in turn, be it the job's or the shim's."""

import pytest

from harness.stress import RandomProgram

OUT_OF_MEMORY = 2  # the shim acts on this one
UNKNOWN = 999


@pytest.mark.parametrize(
    ("setup", "status"),
    [
        ("default", OUT_OF_MEMORY),
        ("default", UNKNOWN),
        ("arena", OUT_OF_MEMORY),
        ("limit", UNKNOWN),
        ("report", OUT_OF_MEMORY),
        ("plain-reserve", UNKNOWN),
    ],
)
def test_no_failing_driver_call_does_lasting_harm(machine, setup, status):
    program = RandomProgram(machine, setup, pressure=1)
    # The shim adds calls of its own to the job's.
    assert program.assert_survives("fail-driver", status=status) > program.calls
