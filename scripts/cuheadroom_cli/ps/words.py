"""A card and its occupants in words, for `ps` and for a job that found no room."""

from __future__ import annotations

from collections.abc import Iterator

from ..escapes import distinct
from ..terminal import format_duration, format_size
from .occupancy import Card, Occupant

# A message names this many of a card's occupants, the largest first.
MOST_NAMED = 8


def title(card: Card) -> str:
    number = None if card.index is None else f"GPU {card.index}"
    return ", ".join(filter(None, [number, card.name, card.mode and f"in {card.mode} mode"]))


def age(seconds: int) -> str:
    """Two units at most."""
    step = 3600 if seconds >= 86400 else 60 if seconds >= 3600 else 1
    return format_duration(seconds - seconds % step)


def states(occupant: Occupant) -> Iterator[tuple[str, str]]:
    """Each state that it is in, and the words for it."""
    if occupant.waiting_seconds is not None:
        asked = format_size(occupant.asked) if occupant.asked else "room"
        yield "waiting", f"waiting {age(occupant.waiting_seconds)} for {asked}"
    if occupant.idle_seconds is not None:
        yield "idle", f"idle {age(occupant.idle_seconds)}"
    if occupant.claimed:
        more = " more" if occupant.memory else ""
        yield "claiming", f"claims {format_size(occupant.claimed)}{more}"
    if occupant.need is not None:
        place = f"queued #{occupant.place}" if occupant.place else "stopped in queue"
        yield "queued", f"{place} for {format_size(occupant.need)}"


def account(card: Card) -> Iterator[str]:
    """Who has the card, in lines of a message."""
    figures = {"used": card.used, "claimed": card.claimed, "free": card.free}
    known = (f"{format_size(size)} {name}" for name, size in figures.items() if size is not None)
    yield f"{title(card) or card.uuid}: {', '.join(known)}"

    by_room = sorted(card.occupants, key=lambda o: -((o.memory or 0) + o.claimed))
    for occupant in by_room[:MOST_NAMED]:
        name = f" {distinct(occupant.command)}" if occupant.command else ""
        user = f" ({occupant.user})" if occupant.user else ""
        holds = [f"holds {format_size(occupant.memory)}"] if occupant.memory else []
        facts = ", ".join([*holds, *(text for _, text in states(occupant))])
        yield f"  pid {occupant.pid}{name}{user}: {facts or 'its size is not known'}"
    if len(by_room) > MOST_NAMED:
        yield f"  and {len(by_room) - MOST_NAMED} more, which `cuheadroom ps` lists"
    if card.unlisted:
        yield f"  the driver, or processes that cannot be seen here: {format_size(card.unlisted)}"
