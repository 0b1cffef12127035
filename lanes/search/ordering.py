"""Orderings that hold whatever the signals' weights say."""

import numpy as np

from lanes.search.columns import Array, View, best
from lanes.search.graph import Tie
from lanes.search.manner import Manner
from lanes.search.signals import Signals, total
from lanes.search.types import Ranked

SUPERSEDED = 0.3
CONFLICTING = 0.3  # A shard that contradicts a hit may fall no further than this behind it.
JUST_BELOW = 0.001
ANSWERS_AHEAD = 3  # This many statements come before any shard that states nothing.
BORROWED = ("neighbours", "reply", "thread", "graph")


def expired(view: View, ids: Array, now: int) -> Array:
    until = view["valid_until"].take(ids)
    past: Array = (until != 0) & (until <= now)
    return past


def shortlist(view: View, ids: Array, scores: Array, count: int, now: int) -> Array:
    """Return the places of the best shards: live before expired, and identical bodies once."""
    if len(ids) <= count:
        return np.arange(len(ids))
    scores = scores - 1000.0 * expired(view, ids, now)
    pool = 2 * count
    while True:
        places = best(scores, pool)
        kept = _once_each(view, ids, places[np.lexsort((-ids[places], -scores[places]))])
        if len(kept) >= count or pool >= len(ids):
            return kept[:count]
        pool *= 8


def _body_keys(view: View, ids: Array) -> Array:
    """Return keys that are equal for identical bodies. A secret has no body here, and is unique."""
    length = view["length"][ids].astype(np.int64)
    return np.where(length > 0, length << 32 | view["digest"][ids], -ids)


def _once_each(view: View, ids: Array, order: Array) -> Array:
    _, first = np.unique(_body_keys(view, ids[order]), return_index=True)
    kept: Array = order[np.sort(first)]
    return kept


def cap_borrowed_scores(parts: Signals) -> None:
    """Keep a shard that is only near the query's words below the best shard that has them."""
    own = parts["keyword"] + parts["title"] > 0
    if own.any():
        scores = total(parts)
        borrowed = total({name: parts[name] for name in BORROWED})
        excess = np.clip(scores - scores[own].max() + JUST_BELOW, 0, borrowed) * ~own
        kept = 1 - excess / np.maximum(borrowed, 1e-9)
        parts |= {name: parts[name] * kept for name in BORROWED}


def put_answers_first(
    view: View, ids: Array, parts: Signals, related: Array, answers: Array
) -> Array:
    """A question's answer goes before it. Without one, it falls behind what does state something.

    So does a reply that only announces a look. `answers` has each shard's answer, or 0.
    Return a mask of the shards of these two kinds, which tell nothing.
    """
    manners, scores = view["manner"][ids], total(parts)
    places = np.searchsorted(ids, answers).clip(max=len(ids) - 1)
    is_question = manners == Manner.QUESTION
    answered = is_question & (ids[places] == answers)
    placed = scores.copy()
    np.maximum.at(placed, places[answered], scores[answered] + JUST_BELOW)
    related[places[answered & related]] = True
    is_idle: Array = (is_question & ~answered) | (manners == Manner.LOOKING)
    states = related & ~is_question & ~is_idle & (manners != Manner.SILENT)
    if is_idle.any() and states.any():
        ceiling = np.sort(placed[states])[-ANSWERS_AHEAD:][0] - JUST_BELOW
        placed[is_idle] -= max(placed[is_idle].max() - ceiling, 0)
    parts["answer"] = placed - scores
    return is_idle


def follow_links(ids: Array, parts: Signals, related: Array, links: set[Tie]) -> None:
    """A successor takes the place of what it replaced, and a contradiction is shown too."""
    if not links:
        return
    place = {id_: at for at, id_ in enumerate(ids.tolist())}
    ties = [(place[a], place[b], replaced) for a, b, replaced in links if a in place and b in place]
    scores = total(parts)
    lifted, lowered = scores.copy(), np.zeros(len(ids))
    for _ in ties:  # These are enough rounds to reach the end of any chain, and a cycle ends too.
        before = lifted.sum(), lowered.sum(), related.sum()
        for shard, other, replaced in ties:
            if replaced:
                lowered[shard] = max(lowered[shard], SUPERSEDED, lowered[other] + JUST_BELOW)
            if related[shard]:
                floor = lifted[shard] - (0 if replaced else CONFLICTING)
                lifted[other], related[other] = max(lifted[other], floor), True
        if before == (lifted.sum(), lowered.sum(), related.sum()):
            break
    parts["link"], parts["superseded"] = lifted - scores, -lowered


def sink_expired(view: View, ids: Array, parts: Signals, now: int) -> None:
    if (past := expired(view, ids, now)).any():
        scores = total(parts)
        parts["expired"] = past * (scores.min() - scores.max() - JUST_BELOW)


def top(view: View, ids: Array, parts: Signals, related: Array, limit: int) -> list[Ranked]:
    """Return the best related shards, with identical bodies once. A tie goes to the later id."""
    scores = total(parts)
    order = np.lexsort((-ids, -scores))
    order = _once_each(view, ids, order[related[order]])[:limit]
    rows = np.stack([*parts.values()], axis=1)[order].round(6).tolist()
    return [
        Ranked(shard, score, {name: part for name, part in zip(parts, row, strict=True) if part})
        for shard, score, row in zip(ids[order].tolist(), scores[order].tolist(), rows, strict=True)
    ]
