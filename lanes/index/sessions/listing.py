"""Finding sessions: the newest that pass some filters, and those that changed a file."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from msgspec import structs

from lanes.index import landmarks
from lanes.index.reader import Reader
from lanes.index.sessions.outline import Outline, Scope
from lanes.index.views import Blamed, Session
from lanes.search import labels
from lanes.search.columns import among, integers
from lanes.search.schema import LISTED, listed, select
from lanes.search.types import Filters
from lanes.system.database import batches, value


def newest(reader: Reader, filters: Filters, limit: int, offset: int = 0) -> list[Outline]:
    """Return the sessions of which any shard passes the filters, by when they ended."""
    whole = Scope.around(reader, filters)
    chosen = whole if filters == whole.filters else Scope(reader, filters)
    found = whole.outlines(list(islice(by_end(whole, chosen), offset, offset + limit)))
    return sorted(found, key=lambda each: -whole.view["event_time"][each.numbers[-1]])


def sessions(reader: Reader, filters: Filters, limit: int, offset: int) -> list[Session]:
    return [outline.session() for outline in newest(reader, filters, limit, offset)]


def blame(reader: Reader, path: str, filters: Filters, limit: int, offset: int) -> list[Blamed]:
    edits = _edits(reader, path)
    if filters.shards is not None:
        edits = {number: edits[number] for number in filters.shards if number in edits}
    found = []
    for outline in newest(reader, structs.replace(filters, shards=list(edits)), limit, offset):
        # The log has the last word, in case the index has yet to hear that an edit is withheld.
        for said in outline.read([n for n in outline.place if n in edits][-1:]):
            found.append(
                Blamed(
                    **structs.asdict(outline.session()),
                    prompt=outline.request_before(said.number),
                    path=edits[said.number],
                )
            )
    return found


def turns_that_changed(reader: Reader, path: str, filters: Filters) -> list[int]:
    """Return the shards from each request that led to an edit of the file, up to the next."""
    edits = list(_edits(reader, path))
    view, seen = reader.search.passing(reader.db, structs.replace(filters, shards=edits))
    if not len(seen):
        return []
    numbers = np.flatnonzero(among(view["thread"], view["thread"][seen]) & view.shards())
    keys = [view[name][numbers] for name in ("position", "event_time", "thread")]
    numbers = numbers[np.lexsort(keys)]
    query = f"SELECT group_concat(shard) FROM landmark WHERE marks & ? AND shard IN {LISTED}"
    requests = value(reader.db, query, landmarks.REQUEST, listed(numbers.tolist()))
    starts = among(numbers, integers(requests))
    turns = np.cumsum(starts | (np.diff(view["thread"][numbers], prepend=0) != 0))
    found: list[int] = numbers[among(turns, turns[among(numbers, seen)])].tolist()
    return found


def _edits(reader: Reader, path: str) -> dict[int, str]:
    """Return the shards that edited a file, each with the path that it gave.

    Stored paths start at their repository's root, so either may be the tail of the other. A longer
    path is matched only to its longest stored tail: /w/shop/docs/README.md is not README.md.
    """
    wanted = landmarks.path_parts(path)
    rows = select(reader.db, "shard, path", "edit WHERE name = ?", wanted[-1])
    known = {stored: landmarks.path_parts(stored) for stored in {stored for _, stored in rows}}
    matching = {stored for stored, parts in known.items() if parts[-len(wanted) :] == wanted}
    is_absolute = path.startswith(("/", "\\", "~")) or path[1:2] == ":"
    if is_absolute or not matching:
        least = 1 if is_absolute else 2
        tails = {s: len(p) for s, p in known.items() if least <= len(p) < len(wanted)}
        tails = {s: size for s, size in tails.items() if wanted[-size:] == known[s]}
        matching |= {stored for stored, size in tails.items() if size == max(tails.values())}
    return {number: stored for number, stored in rows if stored in matching}


def by_end(whole: Scope, chosen: Scope) -> Iterator[str]:
    size = int(max(whole.labels.max(initial=0), chosen.labels.max(initial=0))) + 1
    ends = np.full(size, np.iinfo(np.int64).min)
    np.maximum.at(ends, whole.labels, whole.view["event_time"][whole.numbers])
    present = np.flatnonzero(np.bincount(chosen.labels, minlength=1)[1:]) + 1
    seen = set()
    for batch in batches(present[np.lexsort((present, ends[present]))[::-1]].tolist(), 64):
        keys = labels.lookup(whole.reader.db, "thread", batch)
        for label in batch:
            if label in keys and (session := whole.threads.session_of(keys[label][0])) not in seen:
                seen.add(session)
                yield session
