"""The shim's hooks, as the tests know them."""

import re
from typing import NamedTuple

from harness import ROOT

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
