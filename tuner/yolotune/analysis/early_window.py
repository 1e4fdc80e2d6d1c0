"""Whether scores from an early window choose as full trainings would."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import correlation

FEWEST = 3


@dataclass(frozen=True)
class RankChecks:
    r_squared: float | None
    """None if either side's scores all tie."""
    is_reversed: bool
    """Higher early scores went with lower final ones, which R squared alone would hide."""
    k: int
    top: int
    """How many of the early best k are among the final best k."""
    bottom: int
    regret: float
    """How far the early winner ends below the best."""


def rank_checks(early: Sequence[float], final: Sequence[float], k: int) -> RankChecks | None:
    """None for fewer than FEWEST pairs. `k` is at most half of them, or any ranking would overlap."""
    if len(early) < FEWEST:
        return None
    k = min(k, len(early) // 2)
    first, last = (sorted(range(len(early)), key=scores.__getitem__, reverse=True) for scores in (early, final))
    r = correlation(early, final) if len(set(early)) > 1 and len(set(final)) > 1 else None
    return RankChecks(
        r_squared=None if r is None else r**2,
        is_reversed=r is not None and r < 0,
        k=k,
        top=len({*first[:k]} & {*last[:k]}),
        bottom=len({*first[-k:]} & {*last[-k:]}),
        regret=max(final) - final[first[0]],
    )
