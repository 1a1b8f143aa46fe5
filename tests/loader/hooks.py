"""The shim's hooks, as the tests know them."""

import json
import re
import sys
from typing import NamedTuple

from harness import LIBRARY, ROOT

EXPORTS = (ROOT / "tests/loader/exports.txt").read_text().split()
TABLE = ROOT / "shim/hooks/table.def"


class DriverHook(NamedTuple):
    symbol: str
    per_thread: bool
    name: str  # what cuGetProcAddress knows it by
    version: int


DRIVER_HOOKS = [
    DriverHook(symbol, home == "PER_THREAD", name, int(version))
    for symbol, home, name, version in re.findall(
        r'^HOOK\((\w+), (DRIVER|PER_THREAD)\("(\w+)", (\d+)\)', TABLE.read_text(), re.MULTILINE
    )
]


def ask_driver(machine, questions, shim):
    """The answers of ask_driver.py, as a program on that machine gets them."""
    command = [sys.executable, ROOT / "tests/loader/ask_driver.py"]
    result = machine.run(command, shim=shim, stdin=json.dumps(questions))
    assert result.ok and not result.messages, result
    return json.loads(result.stdout)


def wrappers(machine):
    """Where in the shim dlsym finds each of the driver's symbols. Wrappers have no names."""
    symbols = [hook.symbol for hook in DRIVER_HOOKS]
    answers = zip(symbols, ask_driver(machine, symbols, shim=True))
    found = {symbol: place for symbol, (_, file, place) in answers if file == LIBRARY.name}
    assert len(set(found.values())) == len(found)
    return found
