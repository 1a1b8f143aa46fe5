"""Finds a limit by trying, as people find their batch size."""


def largest(fits, start=1):
    """The largest number that fits, or 0. It doubles from `start`, then halves the gap."""
    good, bad = 0, start
    while fits(bad):
        good, bad = bad, 2 * bad
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if fits(middle) else (good, middle)
    return good
