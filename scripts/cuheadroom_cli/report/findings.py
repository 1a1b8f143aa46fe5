"""What a card's figures mean, in plain words. Each rule yields its finding or nothing."""

from __future__ import annotations

from collections.abc import Iterator

from ..escapes import printable
from ..terminal import GIB, MIB, format_size, join
from .model import Card, Report
from .words import PARTS, duration, plural

# A suggested reserve is a multiple of this, and has an eighth to spare for another run's kernels.
RESERVE_STEP = 64 * MIB
RESERVE_MARGIN = 8

NEED_STEP = 128 * MIB

# Kernels that load unseen take up to this. If the rest grew by more, it was something else.
UNSEEN_MAX = 800 * MIB

# A model's layers may rise in size too, but seldom this often, and usually by doubling, which
# keeps their sum under twice the last.
GROWTH_LENGTH = 8
GROWTH_RATIO = 3

# With fewer allocations than this, a hit rate is not worth a line.
POOL_REQUESTS = 100


def spell(size: int) -> str:
    return f"{size // GIB}G" if size % GIB == 0 else f"{size // MIB}M"


def rest_growth(card: Card) -> int:
    """A library's cost is part of the rest until its call returns, and must not count twice."""
    if not card.timeline:
        return 0
    highest = max(sample.usage.rest + sample.usage.libraries for sample in card.timeline)
    return max(highest - card.libraries_peak - card.timeline[0].usage.rest, 0)


def difference(card: Card) -> Iterator[str]:
    usage = card.at_peak
    others = sorted((part for part in PARTS if part.key != "live"), key=lambda p: -p.of(usage))
    parts = [f"{format_size(p.of(usage))} {p.phrase}" for p in others if p.of(usage)]
    if parts:
        yield (
            f"At its peak the job itself held {format_size(usage.live)}, while the card had "
            f"{format_size(usage.used)} in use. The difference is {join(parts)}."
        )


def caches(card: Card) -> Iterator[str]:
    for cache in card.caches:
        if card.peaked_after(cache.ms):
            more = f" After that the job grew to {format_size(card.at_peak.live)}."
        elif cache.most_in_use > cache.in_use:
            more = f" Its use had been as high as {format_size(cache.most_in_use)}."
        else:
            more = ""
        yield (
            f"When it was last asked, at {duration(cache.ms)}, {printable(cache.framework)} had "
            f"{format_size(cache.in_use)} in use and {format_size(cache.cached)} merely cached."
            + more
        )


def growth(card: Card) -> Iterator[str]:
    run = card.growth
    if run.length >= GROWTH_LENGTH and run.sum >= max(GROWTH_RATIO * run.last, card.peak // 2):
        yield (
            f"The job made {run.length} ever larger allocations, from {format_size(run.first)} to "
            f"{format_size(run.last)}, and never freed one in between: {format_size(run.sum)} in "
            "all. A framework's own cache does that when it keeps blocks that it has outgrown. "
            "Run the largest input first or pad inputs to a few sizes. In Theano with libgpuarray, "
            "gpuarray.preallocate=-1 turns the cache off."
        )


def sufficient_reserve(card: Card) -> Iterator[str]:
    """A loan hides how much was needed."""
    if card.lent or not card.libraries_peak:
        return
    need = card.libraries_peak + min(rest_growth(card), UNSEEN_MAX)
    enough = -(-(need + need // RESERVE_MARGIN) // RESERVE_STEP) * RESERVE_STEP
    took = f"Libraries and kernels took up to {format_size(need)}"
    # PyTorch and JAX do not pay for the default reserve in full, but would for one that is set.
    is_paid_for = (card.limit or card.total) - card.shown_total >= card.reserve
    if enough < card.reserve and not is_paid_for:
        return
    if enough < card.reserve:
        yield (
            f"{took}, so CUHEADROOM_RESERVE={spell(enough)} would have sufficed, and given the job "
            f"{format_size(card.reserve - enough)} more."
        )
    elif need <= card.reserve:
        yield f"{took} of a reserve of {format_size(card.reserve)}: do not lower it."
    elif enough <= (card.limit or card.total) // 2:
        yield (
            f"{took}, more than the reserve of {format_size(card.reserve)}. If the job ever fills "
            f"the card before they start, it will need CUHEADROOM_RESERVE={spell(enough)}."
        )


def neighbours(card: Card) -> Iterator[str]:
    if rest_growth(card) > UNSEEN_MAX:
        yield (
            f"The rest grew by {format_size(rest_growth(card))} during the run, more than kernels "
            "explain. Another process came onto the card, or the job uses managed memory."
        )


def rescues(card: Card) -> Iterator[str]:
    if card.counter("rescued"):
        yield f"The reserve made room for {plural(card.counter('rescued'), 'call')} on a full card."


def refusals(card: Card) -> Iterator[str]:
    if card.counter("refusals"):
        bound = f"its limit of {format_size(card.limit)}" if card.limit else "the card"
        yield (
            f"The job was refused {plural(card.counter('refusals'), 'time')}, for more than "
            f"{bound} had room for. A framework that then empties its cache or asks for less "
            "comes to no harm."
        )


def loans(card: Card) -> Iterator[str]:
    if card.lent:
        yield (
            f"The job could go on only by borrowing {format_size(card.lent)} of the reserve. It is "
            "close to the most that fits, and a library that starts late may find no room."
        )


def pool(card: Card) -> Iterator[str]:
    hits = card.counter("hits")
    requests = hits + card.counter("misses")
    if hits and requests >= POOL_REQUESTS:
        yield (
            f"The {'arena' if card.arena else 'pool'} served {100 * hits // requests}% of "
            f"{plural(requests, 'allocation')} without the driver."
        )


def waits(card: Card) -> Iterator[str]:
    if card.counter("waits"):
        yield (
            f"The job waited {plural(card.counter('waits'), 'time')} for other processes to free "
            f"memory, {duration(card.counter('waited_ms'))} in all."
        )


def room_to_claim(card: Card) -> Iterator[str]:
    if card.need:
        enough = -(-(card.need + min(rest_growth(card), UNSEEN_MAX)) // NEED_STEP) * NEED_STEP
        yield (
            "To start it only where all of it fits, with its context and reserve, use "
            f"`cuheadroom run --need {spell(min(enough, card.total))}`."
        )


RULES = (
    difference,
    caches,
    growth,
    sufficient_reserve,
    loans,
    neighbours,
    rescues,
    refusals,
    waits,
    pool,
    room_to_claim,
)
# These take the run to have gone well. After a failure, the library's diagnosis is the only advice.
HOPEFUL_RULES = (sufficient_reserve, refusals, room_to_claim)


def findings(report: Report, card: Card) -> list[str]:
    failed = card.counter("failures") or any(f.card == card.ordinal for f in report.failures)
    rules = (rule for rule in RULES if not (failed and rule in HOPEFUL_RULES))
    return [finding for rule in rules for finding in rule(card)]
