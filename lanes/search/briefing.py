"""Choosing what an agent is told, unasked, when a session starts."""

from collections import Counter

import numpy as np
from msgspec import structs

from lanes.search import graph
from lanes.search.columns import Array, View
from lanes.search.filters import visible
from lanes.search.manner import Manner
from lanes.search.ordering import expired
from lanes.search.types import Filters
from lanes.search.utility import utility
from lanes.system.database import Connection

_CANDIDATES = 200
_PER_THREAD = 2
_LEAST_CHARS = 20  # A turn as short as "yes, go on" says nothing about the project.
_DECISION = 0.15  # This bonus is more than freshness can add.


def most_useful(db: Connection, view: View, ids: Array, filters: Filters, now: int) -> list[int]:
    """Order these shards for a briefing, and leave out the expired and the superseded.

    Notes and whatever was marked useful come first, by utility. The last turns of recent
    conversations follow, but not those of agents' sessions, which a briefing sums up instead.
    """
    ids = ids[~expired(view, ids, now)]

    def of_kind(kind: str) -> Array:
        found: Array = visible(db, view, structs.replace(filters, kind=kind))[ids]
        return found

    is_plain = view["manner"][ids] == Manner.PLAIN
    of_session = ~is_plain & ~of_kind("note") & ~of_kind("decision")
    chatter = (of_kind("import") | of_session) & (view["merit"][ids] <= 0)
    worth = utility(view, ids, now) + _DECISION * of_kind("decision")
    notes = ids[~chatter]
    notes = notes[np.lexsort((view["event_time"][notes], worth[~chatter]))[::-1][:_CANDIDATES]]
    candidates = [*notes.tolist(), *_last_words(view, ids[chatter & is_plain])]
    unretracted = visible(db, view, Filters())
    ties = graph.links(db, view, unretracted, np.array(candidates, np.int64), None)
    superseded = {shard for shard, _, replaced in ties if replaced}
    return [shard for shard in candidates if shard not in superseded]


def _last_words(view: View, ids: Array) -> list[int]:
    ids = ids[view["length"][ids] >= _LEAST_CHARS]
    newest = ids[np.lexsort((view["position"][ids], view["event_time"][ids]))[::-1]]
    taken: Counter[int] = Counter()
    chosen = []
    for shard in newest[: 10 * _CANDIDATES].tolist():
        thread = int(view["thread"][shard]) or -shard
        taken[thread] += 1
        if taken[thread] <= _PER_THREAD:
            chosen.append(shard)
    return chosen[:_CANDIDATES]
