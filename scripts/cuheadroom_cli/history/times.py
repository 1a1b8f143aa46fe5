"""Times as people type and read them. In records they are milliseconds since 1970."""

from __future__ import annotations

import re
import time
from datetime import datetime

from .. import Error

HOUR, DAY = 3_600_000, 86_400_000
UNITS = {"s": 1000, "m": 60_000, "h": HOUR, "d": DAY, "w": 7 * DAY}
AGE = re.compile(r"([0-9]{1,9}) ?([smhdw])")
DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def parse(option: str, typed: str, now_ms: int, *, end_of_day: bool = False) -> int:
    """An age, or a date with or without a time. It is local unless it has an offset."""
    text = typed.strip()
    age = AGE.fullmatch(text.lower())
    if age:
        return now_ms - int(age[1]) * UNITS[age[2]]
    if end_of_day and DATE.fullmatch(text):
        text += " 23:59:59.999"
    try:
        return round(datetime.fromisoformat(re.sub("[Zz]$", "+00:00", text)).timestamp() * 1000)
    except (ValueError, OverflowError, OSError):
        examples = "an age such as 7d or 12h, or a date such as 2026-03-01 or 2026-03-01T14:00"
        raise Error(f"{option} {typed} is not a time. Use {examples}.", 2) from None


def local(ms: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(ms // 1000))


def utc(ms: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(ms // 1000))
