"""The driver and its cards, seen without the library."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from .. import ctl
from ..terminal import format_size
from . import child
from .finding import Finding, Status, cuda_version

CUDA_ERROR_NO_DEVICE = 100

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


class Driver:
    def __init__(self) -> None:
        self._answer = child.ask(["driver"], child.environment(shim=False))
        self.version: int | None = self._answer.facts.get("version")
        self.cards = [Card(**card) for card in self._answer.facts.get("cards", [])]

    def emptiest(self) -> Card:
        return max(self.cards, key=lambda card: card.total if card.free is None else card.free)

    def findings(self, configuration: ctl.Configuration) -> Iterator[Finding]:
        facts, trouble, _ = self._answer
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
        for card in self.cards:
            free = "" if card.free is None else f", {format_size(card.free)} free"
            text = f"{card.name}, {format_size(card.total)}{free}"
            yield Finding(Status.OK, f"card {card.ordinal}", text)

        spills = any(card.integrated for card in self.cards) or os.path.exists("/dev/dxg")
        if spills and configuration.settings["RESERVE"].value is None:
            yield Finding(
                Status.NOTE,
                "cards",
                "An integrated GPU, or any under WSL2, spills into host memory, so it gets no "
                "reserve unless CUHEADROOM_RESERVE is set.",
            )
