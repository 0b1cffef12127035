"""Answering a question: ranking shards, and cutting the passages that are shown."""

from lanes.index.reader import Reader
from lanes.index.views import Hits, Showing
from lanes.search.types import Query


class Recalled(Hits, kw_only=True):
    pass


def recall(reader: Reader, query: Query, showing: Showing) -> Recalled:
    ranked = {r.shard: r for r in reader.search.rank(reader.db, reader.log.bodies, query)}
    hits = []
    for trail, shard in reader.visible(list(ranked), query.filters):
        hit = reader.hit(trail, shard, showing, query.filters.as_of, query)
        hit.score = ranked[trail.document].score
        hit.signals = ranked[trail.document].signals if showing.explain else None
        hits.append(hit)
    return Recalled(hits)
