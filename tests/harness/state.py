"""The shim's shared state: reading it as the command does, and writing it as a process would."""

import fcntl
import json
import os
import struct

from .paths import CTL, ROOT

CARD_FILE = "v1-c0ffee00000040008000000000000000"
VERSION_1 = ROOT / "tests/unit/state-v1" / CARD_FILE
SLOT = 512


def listed(machine):
    """A dict for each process and card, as `cuheadroom ps` gets them."""
    result = machine.run([CTL, "ps"], shim=False)
    assert result.ok, result
    return json.loads(result.stdout)["processes"]


def total(machine, figure):
    return sum(process[figure] for process in listed(machine))


def _hash(data):
    value = 0xCBF29CE484222325
    for byte in data:
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


def slot(job, command=b"python", pid=1, figure=0):
    """The slot of a process whose figures are all `figure`. Text need not be terminated."""
    body = struct.pack("<15Q32s96s", _hash(job), pid, *[figure] * 13, command, job)
    return 2 * (struct.pack("<Q", _hash(body)) + body)


def occupy(state, content, alive=None, uid=None, name=CARD_FILE):
    """Writes a user's file for a card. The slots in `alive`, or all, count until it is closed."""
    uid = os.geteuid() if uid is None else uid
    directory = state / f"cuheadroom-{uid}"
    directory.mkdir(0o700, exist_ok=True)
    (directory / name).touch(0o600)
    for path in (directory, directory / name):
        os.chown(path, uid, -1)
    file = (directory / name).open("r+b", buffering=0)
    file.write(content)
    for index in range(len(content) // SLOT) if alive is None else alive:
        f_ofd_setlk = 37  # which Python 3.8 does not name
        fcntl.fcntl(file, f_ofd_setlk, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, index * SLOT, 2, 0))
    return file
