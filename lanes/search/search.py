"""The search index as the rest of the node uses it."""

import threading
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from lanes.search import briefing, checking, fulltext, kin, labels, packing, schema, vectors, writer
from lanes.search.columns import ALL_IDS, Array, Columns, View
from lanes.search.filters import tally_projects, visible
from lanes.search.keywords import Keywords
from lanes.search.models import Loader, Model
from lanes.search.postings import CommonWords, Lookup
from lanes.search.question import parse
from lanes.search.ranking import Ranking
from lanes.search.threads import Neighbours, in_thread_order
from lanes.search.types import (
    FACETS,
    RETRACTED,
    BodyReader,
    Clock,
    Document,
    Filters,
    Findings,
    Query,
    Ranked,
    Tally,
)
from lanes.search.words import WORD, fold, paired
from lanes.system import precedence
from lanes.system.database import Connection, value


class Search:
    """The index's state in memory, shared by a writer thread and a reader thread.

    Each thread passes in its own connection. The caller owns transactions: it calls `committed`
    after each one, and makes a new Search after one that failed. No embedding model is loaded
    until the index has a document, so a keeper never pays for one.
    """

    def __init__(self, loader: Loader | None = None) -> None:
        self._loader = loader or Loader()
        self._neighbours = Neighbours()
        self._common = CommonWords()
        self._loaded: Columns | None = None
        self._loading = threading.Lock()

    def _columns(self, db: Connection) -> Columns:
        """Return the columns. Whichever thread first needs them reads them from the file."""
        with self._loading:
            if not self._loaded:
                with precedence.urgent():  # A read may be waiting for this.
                    self._loaded = Columns(db)
            return self._loaded

    def _model(self, db: Connection) -> Model | None:
        return self._loader.model() if _has_documents(db) else None

    def _shards(self, db: Connection, filters: Filters) -> tuple[View, Array]:
        """Return the present view, and the ids of the shards in it that pass the filters."""
        view = self._columns(db).view
        return view, np.flatnonzero(visible(db, view, filters) & view.shards())

    # The writer thread calls these.

    def create(self, db: Connection) -> None:
        schema.create(db)

    def put(self, db: Connection, bodies: BodyReader, documents: Sequence[Document]) -> None:
        """Insert or replace documents by id. A shard must come with all of its amendments."""
        if documents:
            writer.put(db, self._columns(db), bodies, documents)

    def remove(self, db: Connection, bodies: BodyReader, shards: Sequence[int]) -> None:
        if shards:
            writer.remove(db, self._columns(db), bodies, shards)

    def remove_some_of(self, db: Connection, bodies: BodyReader, lane: int) -> list[int]:
        """Take one short step of removing a lane. Return the documents that went, if any."""
        return writer.remove_some_of(db, self._columns(db), bodies, lane)

    def erasing_steps(self, db: Connection, body_rows: Mapping[int, int]) -> list[list[int]]:
        """Group those shards that are to lose their words, so that each group takes a short time.

        `body_rows` has the row that is to be each shard's body, or 0 for none.
        """
        view = self._columns(db).view
        ids, rows = (np.fromiter(each, np.int64) for each in (body_rows, body_rows.values()))
        indexed = view["body_row"].take(ids, mode="clip") * (ids < view.size)
        return fulltext.deletion_steps(sorted(ids[(indexed != 0) & (indexed != rows)].tolist()))

    def note_access(self, db: Connection, shards: Sequence[int]) -> None:
        writer.note_access(db, self._columns(db), shards)

    def committed(self) -> None:
        if self._loaded:
            self._loaded.publish()

    def embed(self, db: Connection, bodies: BodyReader, limit: int) -> int:
        """Embed up to `limit` documents, or fewer if time runs out, and return how many."""
        model = self._model(db)
        return vectors.embed_some(db, self._columns(db), bodies, model, limit) if model else 0

    def pack(self, db: Connection) -> bool:
        """Take one small step of packing postings. Return False if there was none to take."""
        return packing.pack_some(db)

    def tidy(self, db: Connection) -> bool:
        """Take one small step of upkeep, and return whether more remains."""
        if self._columns(db).pack_some(db) or fulltext.merge(db, fulltext.State.GROWN):
            return True
        if self._model(db) is None and self._loader.is_loading(vectors.STEP_SECONDS):
            return True
        # The model may have finished loading since the last call to `embed`.
        return self._model(db) is not None and self.unembedded(db) > 0

    def scrub(self, db: Connection) -> bool:
        """Take one small step of clearing removed shards' words out of the file.

        Some of those words may remain until this returns False.
        """
        return fulltext.merge(db, fulltext.State.SCRUBBING)

    def rest(self) -> None:
        """Give back memory that an idle node does not need."""
        self._loader.rest()

    def check(self, db: Connection, ids: range = ALL_IDS) -> list[str]:
        """Describe the faults that SQLite's own check, which covers the word tables, cannot see."""
        return checking.problems(db, self._columns(db).view, ids)

    def spans_to_check(self, db: Connection) -> list[range]:
        return checking.spans(self._columns(db).view)

    # The reader thread calls these.

    def passing(self, db: Connection, filters: Filters) -> tuple[View, Array]:
        """Return the columns, and the shards that pass, for those who group shards themselves."""
        return self._shards(db, filters)

    def warm(self, db: Connection) -> None:
        """Load what the first query would otherwise wait for."""
        if _has_documents(db):
            self._loader.model()
            self._neighbours.refresh(self._columns(db))
            self._loader.built_in()

    def rank(self, db: Connection, bodies: BodyReader, query: Query) -> list[Ranked]:
        return self.findings(db, bodies, query).ranked

    def findings(self, db: Connection, bodies: BodyReader, query: Query) -> Findings:
        if not _has_documents(db):
            return Findings()
        view, loader = self._neighbours.refresh(self._columns(db)), self._loader
        return Ranking(db, view, self._neighbours, self._common, loader, bodies, query).findings()

    def naming(self, db: Connection, name: str, filters: Filters) -> tuple[View, Array]:
        """Return the columns, and the shards that pass and have a name's words in its order."""
        view = self._columns(db).view
        mask, words = visible(db, view, filters), WORD.findall(paired(fold(name).lower()))
        if not words or not _has_documents(db):
            return view, np.zeros(0, np.int64)
        lookup, nothing = Lookup(db, mask, self._common), parse("", 0, prefix=False)
        return view, Keywords(lookup, view, mask, nothing, np.zeros(0)).with_phrase(tuple(words))

    def timeline(
        self,
        db: Connection,
        filters: Filters,
        clock: Clock,
        limit: int,
        offset: int = 0,
        oldest_first: bool = False,
    ) -> list[int]:
        view, shards = self._shards(db, filters)
        sign, count = 1 if oldest_first else -1, offset + limit
        times = sign * view[f"{clock}_time"][shards]
        if count < len(shards):
            near = times <= np.partition(times, count)[count]
            shards, times = shards[near], times[near]
        ties = [shards, view["position"][shards]] if clock == "event" else [shards]
        order = np.lexsort([*(sign * tie for tie in ties), times])
        found: list[int] = shards[order[offset:count]].tolist()
        return found

    def activity(
        self, db: Connection, filters: Filters, clock: Clock, buckets: int
    ) -> list[tuple[int, int, int]]:
        """Return (start, end, count) for equal spans of time from the first shard to the last."""
        view, shards = self._shards(db, filters)
        times = view[f"{clock}_time"][shards]
        if not len(times) or buckets < 1:
            return []
        first = int(times.min())
        width = (int(times.max()) - first) // buckets + 1
        counts = np.bincount((times - first) // width, minlength=buckets).tolist()
        return [(first + i * width, first + (i + 1) * width, n) for i, n in enumerate(counts)]

    def thread(
        self, db: Connection, shard: int, before: int, after: int, filters: Filters
    ) -> list[int]:
        """Return the shard between those of its neighbours in its thread that pass the filters."""
        view = self._columns(db).view
        if not 0 < shard < view.size or not (thread := view["thread"][shard]):
            return [shard]
        members = visible(db, view, filters) & (view["thread"] == thread) & view.shards()
        members[shard] = True
        ids: list[int] = in_thread_order(view, np.flatnonzero(members)).tolist()
        at = ids.index(shard)
        return ids[max(at - before, 0) : at + after + 1]

    def same_message(self, db: Connection, shards: Sequence[int], block: int) -> list[list[int]]:
        return kin.same_message(self._columns(db).view, shards, block)

    def around(self, db: Connection, shards: Sequence[int], block: int) -> list[int]:
        return kin.around(self._columns(db).view, shards, block)

    def left_behind(self, db: Connection, block: int) -> list[int]:
        return kin.left_behind(self._columns(db).view, block)

    def same_text(self, db: Connection, shards: Sequence[int]) -> list[int]:
        return kin.same_text(self._columns(db).view, shards)

    def most_useful(self, db: Connection, filters: Filters, now: int) -> list[int]:
        return briefing.most_useful(db, *self._shards(db, filters), filters, now)

    def counts(self, db: Connection) -> dict[int, int]:
        """Return the number of unretracted shards in each lane that has any."""
        view = self._columns(db).view
        totals = np.bincount(view["lane"][view.shards() & (view["retracted_time"] == 0)])
        return {lane: total for lane, total in enumerate(totals.tolist()) if total}

    def shard_states(self, db: Connection) -> bytes:
        """Return a byte for each document id: ABSENT, RETRACTED, or its sensitivity plus one."""
        view = self._columns(db).view
        states = np.where(view["retracted_time"] == 0, view["sensitivity"] + 1, np.uint8(RETRACTED))
        return bytes(states * view.shards())

    def unembedded(self, db: Connection) -> int:
        if self._loader.is_words_only:
            return 0
        return int(np.count_nonzero(vectors.missing(self._columns(db).view, self._model(db))))

    def facets(self, db: Connection, filters: Filters) -> dict[str, list[tuple[str, int]]]:
        """Count the shards by project, agent, machine and kind, with the commonest value first."""
        view, shards = self._shards(db, filters)
        totals = np.bincount(view["origin"][shards])
        found: dict[str, Counter[str]] = {facet: Counter() for facet in FACETS}
        for number, origin in labels.lookup(db, "origin", np.flatnonzero(totals).tolist()).items():
            for facet in FACETS:
                if name := origin[labels.ORIGIN_FIELDS.index(facet)]:
                    found[facet][name] += int(totals[number])
        return {facet: names.most_common() for facet, names in found.items()}

    def projects(self, db: Connection, filters: Filters) -> list[Tally]:
        return tally_projects(db, *self._shards(db, filters))

    def accesses(self, db: Connection, shard: int) -> int:
        return value(db, "SELECT count FROM access WHERE shard = ?", shard) or 0


def _has_documents(db: Connection) -> bool:
    return bool(value(db, "SELECT 1 FROM origin LIMIT 1"))
