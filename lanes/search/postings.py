"""Where terms and phrases occur, each read from all the parts in one statement."""

from collections.abc import Container, Hashable, Sequence
from typing import Any

import numpy as np

from lanes.search.columns import Array, integers
from lanes.search.english import STOP_WORDS
from lanes.search.fulltext import PART_IDS, Kind, table_of
from lanes.search.packing import NOWHERE, Postings, counted, unpacked
from lanes.search.schema import select
from lanes.search.types import Term
from lanes.search.words import stems
from lanes.system.database import Connection

LAST_CHARACTER = "\U0010ffff"
WORTH_KEEPING = 256  # Postings are cached only if they have this many rows in one part.
# These limit the rows in the cache, which take three bytes each.
KEPT_PER_PART, MOST_KEPT = 1_000_000, 16_000_000

_PACKED = "SELECT postings FROM packed WHERE part = {part} AND term = ?1"
_Key = tuple[Kind, int, Hashable]  # A key is a part, and what was looked up in it.


class CommonWords:
    """A cache of common words' postings, since reading them is most of a query's time."""

    def __init__(self) -> None:
        self._kept: dict[_Key, tuple[int, Postings]] = {}  # The least recently used come first.
        self._rows = 0

    def take(self, key: _Key, changes: int) -> Postings | None:
        """Remove and return cached postings, or None if there are none or the part has changed."""
        kept_at, found = self._kept.pop(key, (None, NOWHERE))
        self._rows -= len(found[0])
        return found if kept_at == changes else None

    def keep(self, key: _Key, changes: int, found: Postings, room: int) -> None:
        if len(found[0]) >= WORTH_KEEPING:
            self._kept[key] = changes, found
            self._rows += len(found[0])
            while self._rows > room:
                self.take(next(iter(self._kept)), changes)


class Lookup:
    """One query's reads of the word tables. It skips parts in which the mask shows no body."""

    def __init__(self, db: Connection, mask: Array, common: CommonWords | None = None) -> None:
        self._db, self._common = db, common or CommonWords()
        self._changes: dict[Kind, dict[int, int]] = {"body": {}, "heading": {}}
        parts = sorted(select(db, "kind, number, changes", "part"))
        self._room = min(KEPT_PER_PART * sum(kind == "body" for kind, *_ in parts), MOST_KEPT)
        for kind, part, changes in parts:
            if kind == "heading" or mask[part * PART_IDS : (part + 1) * PART_IDS].any():
                self._changes[kind][part] = changes

    def occurrences(self, kind: Kind, term: Term) -> Postings:
        changes = self._changes[kind]
        sought = term.word if term.word in STOP_WORDS else (term.stems, term.prefix)
        keys = {part: (kind, part, sought) for part in changes}
        kept = {part: self._common.take(keys[part], changes[part]) for part in changes}
        unknown = [part for part in changes if kept[part] is None]
        read = dict(zip(unknown, self._read(kind, unknown, term), strict=True))
        found = {part: kept[part] or read[part] for part in changes}
        for part, postings in found.items():
            self._common.keep(keys[part], changes[part], postings, self._room)
        times = np.concatenate([NOWHERE[1], *(times for _, times in found.values())])
        return _joined({part: ids for part, (ids, _) in found.items()}), times

    def phrases(
        self,
        kind: Kind,
        runs: Sequence[Sequence[str]],
        limit: int = -1,
        only: Container[int] | None = None,
    ) -> Array:
        """Return the ids with any of these runs of folded words, in all parts or `only` some."""
        parts = [part for part in self._changes[kind] if only is None or part in only]
        expression = " OR ".join(f'"{" ".join(words)}"' for words in runs)
        query = "SELECT group_concat(rowid) FROM (SELECT rowid FROM {table}(?1) LIMIT ?2)"
        rowids = map(integers, self._from_each(kind, parts, query, expression, limit))
        found = _joined(dict(zip(parts, rowids, strict=True)))
        return found if limit < 0 else found[:limit]

    def _read(self, kind: Kind, parts: list[int], term: Term) -> list[Postings]:
        def read(query: str, *parameters: str) -> list[Postings]:
            found = self._from_each(kind, parts, query, *parameters)
            return [unpacked(f) if isinstance(f, bytes) else counted(integers(f)) for f in found]

        def packed_or(query: str) -> str:
            return f"coalesce(({_PACKED}), ({query}))" if kind == "body" else query

        if term.word in STOP_WORDS:  # A stop word occurs too often to count, so it counts once.
            query = packed_or("SELECT group_concat(rowid) FROM {table}(?2)")
            found = read(query, *stems([term.word]), f'"{term.word}"')
            return [(ids, np.ones_like(times)) for ids, times in found]
        whole = [stem for stem in term.stems if not (term.prefix and stem.startswith(term.prefix))]
        query = "SELECT group_concat(doc) FROM {table}_at WHERE "
        forms = [read(packed_or(query + "term = ?1"), stem) for stem in whole]
        if term.prefix:
            bounds = (term.prefix, term.prefix + LAST_CHARACTER)
            forms.append(read(query + "term >= ?1 AND term < ?2", *bounds))
        return [_summed(in_part) for in_part in zip(*forms, strict=True)]

    def _from_each(self, kind: Kind, parts: list[int], query: str, *parameters: object) -> Any:
        if not parts:
            return []
        columns = (query.format(table=table_of(kind, part), part=part) for part in parts)
        [row] = self._db.execute(f"SELECT ({'), ('.join(columns)})", parameters).fetchall()
        return row


def _summed(forms: Sequence[Postings]) -> Postings:
    """Return the postings of several terms in one part, as if they were one term."""
    present = [form for form in forms if len(form[0])]
    if len(present) < 2:
        return present[0] if present else NOWHERE
    return counted(np.concatenate([ids.repeat(times) for ids, times in present]))


def _joined(by_part: dict[int, Array]) -> Array:
    ids, start = np.concatenate([NOWHERE[0], *by_part.values()], dtype=np.intp), 0
    for part, rowids in by_part.items():
        ids[start : start + len(rowids)] += part * PART_IDS
        start += len(rowids)
    return ids
