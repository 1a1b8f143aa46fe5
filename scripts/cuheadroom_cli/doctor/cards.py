"""The driver and its cards, seen without the library."""

from __future__ import annotations

import contextlib
import os
import pwd
from collections.abc import Iterator
from typing import NamedTuple

from .. import ctl
from ..terminal import format_size, join
from . import child, setup
from .finding import Finding, Status, cuda_version

CUDA_ERROR_NO_DEVICE = 100
CU_COMPUTEMODE_DEFAULT, CU_COMPUTEMODE_PROHIBITED = 0, 2  # any other is exclusive

# It holds a card in exclusive mode for all its clients. The kernel keeps 15 bytes of a name.
MPS_SERVER = "nvidia-cuda-mps"

# What to do about the statuses that cuInit is known for.
ADVICE = {
    34: "This is the toolkit's stub, which is only for linking: take its directory off "
    "LD_LIBRARY_PATH.",
    802: "On a machine with NVSwitch, the fabric manager must be running.",
    803: "The library does not match the kernel module: reboot after a driver update.",
    804: "This forward-compatibility driver does not support the card: take its directory off "
    "the library path.",
}


class Card(NamedTuple):
    ordinal: int
    name: str
    total: int
    free: int | None
    integrated: bool
    mode: int
    processes: list[int]

    @property
    def is_closed(self) -> bool:
        """Whether its compute mode would refuse a new process."""
        if self.mode in (CU_COMPUTEMODE_DEFAULT, CU_COMPUTEMODE_PROHIBITED):
            return self.mode == CU_COMPUTEMODE_PROHIBITED
        return bool(self.processes) and not any(MPS_SERVER in name(p) for p in self.processes)


def name(pid: int) -> str:
    """In a container NVML may give the host's ids, which are not to be found."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/comm", "rb") as file:
        command, user = os.fsdecode(file.read()[:-1]), str(os.fstat(file.fileno()).st_uid)
        with contextlib.suppress(KeyError):
            user = pwd.getpwuid(int(user)).pw_name
        return f"process {pid} ({command}, of {user})"
    return f"process {pid}"


def mode_finding(card: Card, all_prohibited: bool) -> Finding:
    topic = f"card {card.ordinal}"
    closed = Status.FAIL if all_prohibited else Status.WARN
    to_open = "An administrator can open it with `nvidia-smi -c DEFAULT`."
    if card.mode == CU_COMPUTEMODE_PROHIBITED:
        return Finding(
            closed, topic, f"Its compute mode is prohibited: no job can use it. {to_open}"
        )
    text = "Its compute mode is exclusive: one process at a time can use it"
    if card.is_closed:
        holders = join([name(pid) for pid in card.processes])
        text += f", and {holders} has it. Wait for that to end, or use another card."
        return Finding(Status.WARN, topic, text)
    if card.processes:
        return Finding(Status.NOTE, topic, f"{text}. That is an MPS server, which jobs can share.")
    return Finding(Status.NOTE, topic, f"{text}, so a job's second process would fail on it.")


class Driver:
    def __init__(self) -> None:
        self._answer = child.ask(["driver"], child.environment(shim=False))
        self.version: int | None = self._answer.facts.get("version")
        self.cards = [Card(**card) for card in self._answer.facts.get("cards", [])]

    def emptiest(self) -> Card | None:
        """One that others can use meanwhile, if there is one."""

        def rank(card: Card) -> tuple[bool, int]:
            is_shared = card.mode == CU_COMPUTEMODE_DEFAULT
            return is_shared, card.total if card.free is None else card.free

        usable = [card for card in self.cards if not card.is_closed]
        return max(usable, key=rank) if usable else None

    def findings(self, configuration: ctl.Configuration) -> Iterator[Finding]:
        facts, trouble, *_ = self._answer
        status = facts.get("status")
        if facts.get("absent"):
            yield Finding(
                Status.FAIL,
                "driver",
                "no GPU driver: libcuda.so.1 is not found. Run this on a node with an NVIDIA GPU, "
                "or in a container that was given one.",
            )
        elif trouble and status != CUDA_ERROR_NO_DEVICE:
            text = f"{facts.get('path', 'libcuda.so.1')}: {trouble}. {ADVICE.get(status or 0, '')}"
            yield Finding(Status.FAIL, "driver", text)
        else:
            version = f"for CUDA {cuda_version(self.version)} " if self.version else ""
            yield Finding(Status.OK, "driver", f"{version}at {facts['path']}")
            yield from self._card_findings(configuration)

    def _card_findings(self, configuration: ctl.Configuration) -> Iterator[Finding]:
        if not self.cards:
            visible = os.environ.get("CUDA_VISIBLE_DEVICES")
            hint = "" if visible is None else f" CUDA_VISIBLE_DEVICES is '{visible}'."
            yield Finding(Status.FAIL, "cards", f"no GPU is visible.{hint}")
        all_prohibited = all(card.mode == CU_COMPUTEMODE_PROHIBITED for card in self.cards)
        for card in self.cards:
            free = "" if card.free is None else f", {format_size(card.free)} free"
            text = f"{card.name}, {format_size(card.total)}{free}"
            yield Finding(Status.OK, f"card {card.ordinal}", text)
            own = ctl.card_configuration(card.name, card.total)
            differing = [s for s in own.settings.values() if s != configuration.settings[s.name]]
            for text in setup.by_origin(differing, own):
                yield Finding(Status.OK, f"card {card.ordinal}", text)
            if card.mode != CU_COMPUTEMODE_DEFAULT:
                yield mode_finding(card, all_prohibited)

        spills = any(card.integrated for card in self.cards) or os.path.exists("/dev/dxg")
        if spills and configuration.settings["RESERVE"].value is None:
            yield Finding(
                Status.NOTE,
                "cards",
                "An integrated GPU, or any under WSL2, spills into host memory, so it gets no "
                "reserve unless CUHEADROOM_RESERVE is set.",
            )
