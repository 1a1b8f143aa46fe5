"""One card's figures, from its part of the report."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Dict, NoReturn


@dataclass(frozen=True)
class Figures:
    """One card, as this process finds it. Sizes are bytes.

    `live`, `idle`, `held`, `libraries`, `rest` and `free` add up to `total`.
    """

    name: str
    uuid: str
    total: int
    free: int
    """As the driver counts it. The reserve may keep a part of it from the job."""
    live: int
    """What the job has allocated, with its framework's cache."""
    idle: int
    """Freed blocks that cuheadroom's pool keeps for reuse."""
    held: int
    """The part of the reserve that is really allocated."""
    libraries: int
    """What cuDNN, cuBLAS and the other libraries have taken."""
    rest: int
    """The context, and other processes."""
    peak: int
    """The most that `live` has been."""
    in_use: int | None
    """The part of `live` that PyTorch's and CuPy's tensors use; None if neither has answered."""
    cached: int | None
    """The part of `live` that those two merely cache; None if neither has answered."""
    reserve: int
    """The reserve's whole size."""
    limit: int | None
    """What CUHEADROOM_LIMIT allows the job on this card; None if there is no limit."""


class ByCard(Dict[int, Figures]):
    """A dict whose KeyError says why a card is not in it."""

    def __missing__(self, ordinal: object) -> NoReturn:
        if self:
            used = ", ".join(map(str, self))
            raise KeyError(f"no figures for GPU {ordinal!r}: this process has used only GPU {used}")
        raise KeyError(
            f"no figures for GPU {ordinal!r}: this process has not used a GPU yet. "
            "Put something on it first, such as a tensor."
        )


def figures_of(card: dict[str, Any]) -> Figures:
    caches = card.get("caches")
    return Figures(
        **{name: card[name] for name in ("name", "uuid", "total", "free", "peak")},
        **{name: card["usage"][name] for name in ("live", "idle", "held", "libraries", "rest")},
        in_use=sum(cache["in_use"] for cache in caches) if caches else None,
        cached=sum(cache["cached"] for cache in caches) if caches else None,
        reserve=card["reserve"]["size"],
        limit=card["limit"] and card["limit"]["size"],
    )
