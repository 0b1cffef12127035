"""Reading shards by time, thread, origin and exact phrase: everything but ranking."""

from collections import Counter

import numpy as np

from lanes.search import labels
from lanes.search.columns import Array, View, among
from lanes.search.filters import visible
from lanes.search.postings import Lookup
from lanes.search.schema import select
from lanes.search.threads import in_thread_order
from lanes.search.types import FACETS, RETRACTED, BodyReader, Clock, Filters
from lanes.search.words import UNSPACED, WORD, fold, pairs
from lanes.system.database import Connection

BODIES_AT_ONCE = 256
NARROWING_WORDS = 8


def _shards(db: Connection, view: View, filters: Filters) -> Array:
    return np.flatnonzero(visible(db, view, filters) & view.shards())


def timeline(
    db: Connection, view: View, filters: Filters, clock: Clock, count: int, oldest_first: bool
) -> list[int]:
    shards = _shards(db, view, filters)
    sign = 1 if oldest_first else -1
    times = sign * view[f"{clock}_time"][shards]
    if count < len(shards):
        near = times <= np.partition(times, count)[count]
        shards, times = shards[near], times[near]
    ties = (
        (sign * shards, sign * view["position"][shards]) if clock == "event" else (sign * shards,)
    )
    found: list[int] = shards[np.lexsort((*ties, times))[:count]].tolist()
    return found


def activity(
    db: Connection, view: View, filters: Filters, clock: Clock, buckets: int
) -> list[tuple[int, int, int]]:
    times = view[f"{clock}_time"][_shards(db, view, filters)]
    if not len(times) or buckets < 1:
        return []
    first = int(times.min())
    width = (int(times.max()) - first) // buckets + 1
    counts = np.bincount((times - first) // width, minlength=buckets).tolist()
    return [(first + i * width, first + (i + 1) * width, n) for i, n in enumerate(counts)]


def thread(
    db: Connection, view: View, shard: int, before: int, after: int, filters: Filters
) -> list[int]:
    if not 0 < shard < view.size or not view["thread"][shard]:
        return [shard]
    members = visible(db, view, filters) & (view["thread"] == view["thread"][shard]) & view.shards()
    members[shard] = True
    ids: list[int] = in_thread_order(view, np.flatnonzero(members)).tolist()
    at = ids.index(shard)
    return ids[max(at - before, 0) : at + after + 1]


def counts(view: View) -> dict[int, int]:
    totals = np.bincount(view["lane"][view.shards() & (view["retracted_time"] == 0)])
    return {lane: total for lane, total in enumerate(totals.tolist()) if total}


def standings(view: View) -> bytes:
    standing = np.where(view["retracted_time"] == 0, view["sensitivity"] + 1, np.uint8(RETRACTED))
    return bytes(standing * view.shards())


def facets(db: Connection, view: View, filters: Filters) -> dict[str, list[tuple[str, int]]]:
    totals = np.bincount(view["origin"][_shards(db, view, filters)])
    found: dict[str, Counter[str]] = {facet: Counter() for facet in FACETS}
    for number, origin in labels.lookup(db, "origin", np.flatnonzero(totals).tolist()).items():
        for facet in FACETS:
            if value := origin[labels.ORIGIN_FIELDS.index(facet)]:
                found[facet][value] += int(totals[number])
    return {facet: values.most_common() for facet, values in found.items()}


def containing(
    db: Connection, view: View, bodies: BodyReader, text: str, filters: Filters
) -> list[int]:
    if not text.strip():
        return []
    phrase = text.casefold()
    mask = visible(db, view, filters)
    headings = labels.lookup(db, "heading", [id_ for (id_,) in select(db, "id", "heading")])
    named = [id_ for id_, key in headings.items() if any(phrase in s.casefold() for s in key)]
    found = mask & among(view["heading"], np.array(named, np.int64))
    suspects = np.flatnonzero(mask & ~found & _may_contain(Lookup(db, mask), view, text))
    for start in range(0, len(suspects), BODIES_AT_ONCE):
        ids = suspects[start : start + BODIES_AT_ONCE]
        rows = view["body_row"][ids].tolist()
        opened = bodies(rows)
        found[ids] = [phrase in opened.get(row, "").casefold() for row in rows]
    return sorted(set(view["shard"][found].tolist()) - {0})


def _may_contain(lookup: Lookup, view: View, text: str) -> Array:
    """Narrow by the words that are sure to be whole: the first and last may be cut short."""
    folded = fold(text)
    whole = [pair for run in UNSPACED.findall(folded[1:-1]) for pair in pairs(run)]
    spaced = UNSPACED.sub(" ", folded)
    whole += [w[0] for w in WORD.finditer(spaced) if w.start() > 0 and w.end() < len(spaced)]
    mask: Array = view["length"] > 0
    for word in sorted(whole, key=len)[-NARROWING_WORDS:]:
        mask &= among(np.arange(view.size), lookup.phrases("body", [[word]]))
    return mask
