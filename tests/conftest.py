"""Fixtures for every pytest test. `harness` has the classes behind them."""

import contextlib
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import Machine  # noqa: E402  (imported after asking for its asserts to be rewritten)

# A shell's `&` has SIGINT ignored, and every job that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def machine(tmp_path_factory):
    """Makes simulated machines: `machine(cards=[2048], used=270, context=60)`.

    Each keyword is a CUSIM_ variable of tests/fixtures/sim/README.md. Whatever still runs on a
    machine is killed when the test ends.
    """
    with contextlib.ExitStack() as stack:

        def make(**variables):
            made = Machine(tmp_path_factory.mktemp("machine"), **variables)
            stack.callback(made.close)
            return made

        yield make


@pytest.fixture
def public_machine():
    """The same for `harness.users`, in a directory that other users can reach."""
    with contextlib.ExitStack() as stack:

        def make(**variables):
            made = Machine(Path(stack.enter_context(tempfile.TemporaryDirectory())), **variables)
            stack.callback(made.close)
            return made

        yield make
