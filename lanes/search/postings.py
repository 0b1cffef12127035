"""Where terms and phrases occur, each read from all the parts in one statement."""

from collections.abc import Container, Hashable, Sequence

import numpy as np

from lanes.search.columns import Array, integers
from lanes.search.english import STOP_WORDS
from lanes.search.fulltext import PART_IDS, Kind, table_of
from lanes.search.schema import select
from lanes.search.types import Term
from lanes.system.database import Connection

LAST_CHARACTER = "\U0010ffff"
WORTH_KEEPING = 256  # Postings are cached only if they have this many rows in one part.
# These limit the rows in the cache, which take three bytes each.
KEPT_PER_PART, MOST_KEPT = 1_000_000, 16_000_000

Postings = tuple[Array, Array]  # Postings are ascending ids, and how often each has the term.
_Key = tuple[Kind, int, Hashable]  # A key is a part, and what was looked up in it.
_NOWHERE: Postings = np.zeros(0, np.uint16), np.zeros(0, np.uint8)


class CommonWords:
    """A cache of common words' postings, since reading them is most of a query's time."""

    def __init__(self) -> None:
        self._kept: dict[_Key, tuple[int, Postings]] = {}  # The least recently used come first.
        self._rows = 0

    def take(self, key: _Key, changes: int) -> Postings | None:
        """Remove and return cached postings, or None if there are none or the part has changed."""
        kept_at, found = self._kept.pop(key, (None, _NOWHERE))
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
        times = np.concatenate([_NOWHERE[1], *(times for _, times in found.values())])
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
        found = _joined(dict(zip(parts, self._matching(kind, parts, runs, limit), strict=True)))
        return found if limit < 0 else found[:limit]

    def _read(self, kind: Kind, parts: list[int], term: Term) -> list[Postings]:
        if term.word in STOP_WORDS:  # A stop word occurs too often to count, so it counts once.
            return [*map(_counted, self._matching(kind, parts, [[term.word]], -1))]
        stems = [stem for stem in term.stems if not (term.prefix and stem.startswith(term.prefix))]
        query = "SELECT group_concat(doc) FROM {}_at WHERE "
        found = [self._from_each(kind, parts, query + "term = ?1", stem) for stem in stems]
        if term.prefix:
            bounds = (term.prefix, term.prefix + LAST_CHARACTER)
            found.append(self._from_each(kind, parts, query + "term >= ?1 AND term < ?2", *bounds))
        return [_counted(np.concatenate(forms)) for forms in zip(*found, strict=True)]

    def _matching(
        self, kind: Kind, parts: list[int], runs: Sequence[Sequence[str]], limit: int
    ) -> list[Array]:
        expression = " OR ".join(f'"{" ".join(words)}"' for words in runs)
        query = "SELECT group_concat(rowid) FROM (SELECT rowid FROM {}(?1) LIMIT ?2)"
        return self._from_each(kind, parts, query, expression, limit)

    def _from_each(
        self, kind: Kind, parts: list[int], query: str, *parameters: object
    ) -> list[Array]:
        if not parts:
            return []
        columns = ", ".join(f"({query.format(table_of(kind, part))})" for part in parts)
        [row] = self._db.execute(f"SELECT {columns}", parameters).fetchall()
        return [*map(integers, row)]


def distinct(ids: Array) -> Postings:
    """Do what np.unique with counts does, but quickly for ids that are nearly in order."""
    if not len(ids):
        return ids, ids
    ids = np.sort(ids, kind="stable")
    edges = np.concatenate(([0], np.flatnonzero(ids[1:] != ids[:-1]) + 1, [len(ids)]))
    return ids[edges[:-1]], edges[1:] - edges[:-1]


def _counted(rowids: Array) -> Postings:
    if not len(rowids):
        return _NOWHERE
    ids, times = distinct(rowids)
    return ids.astype(np.uint16), np.minimum(times, 255).astype(np.uint8)


def _joined(by_part: dict[int, Array]) -> Array:
    runs = [rowids + np.intp(part * PART_IDS) for part, rowids in by_part.items() if len(rowids)]
    return np.concatenate([np.zeros(0, np.intp), *runs])
