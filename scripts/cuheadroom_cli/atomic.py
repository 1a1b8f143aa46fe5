"""Replaces a file in one step, so that no reader sees half of it."""

from __future__ import annotations

import os
import tempfile


def replace(path: str, content: bytes, mode: int) -> None:
    # The draft's name is one that the node exporter, which reads *.prom, passes over.
    descriptor, draft = tempfile.mkstemp(".tmp", ".cuheadroom-", os.path.dirname(path) or ".")
    try:
        with open(descriptor, "wb") as file:
            os.fchmod(descriptor, mode)
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise
