"""Keeps the view up to date on a terminal's second screen, and gives the terminal back."""

from __future__ import annotations

import contextlib
import os
import re
import select
import signal
import termios
import time
import tty
from collections.abc import Iterator

from ..escapes import Span, paint, switch_screen
from . import display, occupancy, view

KEYBOARD = 0
KEY = re.compile(rb"\033[\[O][0-9;]*[A-Z~]|.", re.DOTALL)
# Lines, and then screens, that a key scrolls by.
SCROLLS = {
    **dict.fromkeys([b"\033[A", b"\033OA", b"k"], (-1, 0)),
    **dict.fromkeys([b"\033[B", b"\033OB", b"j"], (1, 0)),
    **dict.fromkeys([b"\033[5~", b"b"], (0, -1)),
    **dict.fromkeys([b"\033[6~", b" "], (0, 1)),
}
# Each is obeyed once the terminal is as it was.
LEAVING = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)


def has_keyboard() -> bool:
    """Not in the background, as under `timeout`, where touching it would stop the process."""
    try:
        return os.tcgetpgrp(KEYBOARD) == os.getpgrp()
    except OSError:
        return False


@contextlib.contextmanager
def whole_screen() -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        if has_keyboard():
            undo.callback(
                termios.tcsetattr, KEYBOARD, termios.TCSADRAIN, termios.tcgetattr(KEYBOARD)
            )
            tty.setcbreak(KEYBOARD, termios.TCSADRAIN)
        undo.callback(switch_screen, alternate=False)
        switch_screen(alternate=True)
        yield


@contextlib.contextmanager
def signals_as_bytes(*numbers: int) -> Iterator[int]:
    """A descriptor from which to read the number of each that comes."""
    reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    with contextlib.ExitStack() as undo:
        for end in reader, writer:
            undo.callback(os.close, end)
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer))
        for number in numbers:
            undo.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        yield reader


def look() -> occupancy.Machine:
    """Ctrl-Z is put off, or it would stop the helper whose answer this is waiting for."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])
    try:
        return occupancy.survey()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def show(machine: occupancy.Machine, top: int, seconds: float) -> tuple[int, int]:
    """Shows the view from about line `top`. Returns the line that it did start at, and the page."""
    screen = display.current()
    lines = view.draw(machine, screen)
    for warning in machine.warnings:
        lines += view.note(warning, screen, view.YELLOW)
    page = max(screen.rows - 1, 1)
    top = max(min(top, len(lines) - page), 0)
    status = f"{time.strftime('%H:%M:%S')}, every {seconds:g}s. q quits."
    if len(lines) > page:
        status += f" Arrows scroll: lines {top + 1}-{top + page} of {len(lines)}."
    footer = display.clip([Span(status, view.DIM)], (screen.columns or 1) - 1, screen.ellipsis)
    paint([*lines[top : top + page], footer], screen.colour, in_place=True)
    return top, page


def follow(seconds: float, signals: int) -> int | None:
    """Until the user quits, or a signal comes to which it must leave: then its number."""
    sources = [signals, KEYBOARD] if has_keyboard() else [signals]
    top = 0
    while True:
        machine = look()
        due = time.monotonic() + seconds
        while True:
            top, page = show(machine, top, seconds)
            ready, _, _ = select.select(sources, [], [], max(due - time.monotonic(), 0))
            if not ready:
                break
            if signals in ready and (number := os.read(signals, 1)[0]) in LEAVING:
                return number
            for key in KEY.findall(os.read(KEYBOARD, 256) or b"q") if KEYBOARD in ready else []:
                if key in b"qQ":
                    return None
                lines, pages = SCROLLS.get(key, (0, 0))
                top += lines + pages * page


def watch(seconds: float) -> None:
    while True:
        with signals_as_bytes(signal.SIGWINCH, *LEAVING) as signals, whole_screen():
            number = follow(seconds, signals)
        if number is None:
            return
        os.kill(os.getpid(), number)  # which returns after Ctrl-Z and `fg`
