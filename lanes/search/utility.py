"""How useful a shard is likely to be, whatever the query."""

from typing import Any

import numpy as np

from lanes.search.columns import Array, View

NEUTRAL_PRIOR = 0.5
YEAR = 365 * 86_400 * 1_000_000
FRESHNESS = 0.1


def merit(prior: float | None, useful: int, wrong: int) -> float:
    """Return zero for a shard that nobody has judged. Each further mark counts for less."""
    stated = 0.0 if prior is None else prior - NEUTRAL_PRIOR
    return stated + (useful - 2 * wrong) / (useful + 2 * wrong + 2)


def freshness(age: Any) -> Any:
    """Return the bonus for an age, or an array of ages. It is half as much after a year."""
    return FRESHNESS * YEAR / (age + YEAR)


def utility(view: View, shards: Array, now: int) -> Array:
    """Return each shard's merit, plus a little for being recent or recently verified."""
    fresh = np.maximum(view["verified_time"].take(shards), view["event_time"].take(shards))
    age = np.maximum(now - fresh, 0).astype(np.float32)
    total: Array = view["merit"].take(shards) + freshness(age)
    return total
