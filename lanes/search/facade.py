"""The index as the rest of the node sees it."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from lanes.search import fulltext, schema
from lanes.search.types import FACETS, BodyReader, Clock, Document, Filters, Query, Ranked
from lanes.system.database import Connection

if TYPE_CHECKING:
    from lanes.search.engine import Engine


class Search:
    """State shared by one writer thread and one reader thread, each with its own connection.

    The caller owns transactions. It calls `committed` after each one, and makes a new Search
    after one that failed.
    """

    def __init__(self, model: str = "") -> None:
        self._model = model
        self._engine: Engine | None = None
        self._loading = threading.Lock()

    def _load(self, db: Connection) -> "Engine":
        from lanes.search.engine import Engine

        with self._loading:
            if self._engine is None:
                self._engine = Engine(db, self._model)
            return self._engine

    def engine(self, db: Connection) -> "Engine | None":
        """The engine, unless there is no document: a keeper never pays for numpy."""
        if self._engine is None and db.execute("SELECT 1 FROM origin LIMIT 1").fetchone():
            return self._load(db)
        return self._engine

    # The writer's side.

    def create(self, db: Connection) -> None:
        schema.create(db)

    def put(self, db: Connection, bodies: BodyReader, documents: Sequence[Document]) -> None:
        """Insert or replace by id. A shard comes together with all of its amendments."""
        if documents:
            engine = self._load(db)
            engine.put(db, engine.columns, bodies, documents)

    def remove(self, db: Connection, bodies: BodyReader, shards: Sequence[int]) -> None:
        if shards and (engine := self.engine(db)):
            engine.remove(db, engine.columns, bodies, shards)

    def committed(self) -> None:
        if self._engine:
            self._engine.columns.publish()

    def embed(self, db: Connection, bodies: BodyReader, limit: int) -> int:
        """Embed up to `limit` documents, fewer if time runs out. Returns how many."""
        engine = self.engine(db)
        return engine.embed(db, bodies, limit) if engine else 0

    def tidy(self, db: Connection) -> bool:
        """Take one small step of upkeep, and say whether more remains."""
        engine = self.engine(db)
        return engine.tidy(db) if engine else False

    def scrub(self, db: Connection) -> bool:
        """Some removed shards' words may stay in the file until this is False.

        Each call takes one small step, as `tidy` also does.
        """
        return fulltext.merge(db, fulltext.State.SCRUBBING)

    def rest(self) -> None:
        if self._engine:
            self._engine.rest()

    def note_access(self, db: Connection, shards: Sequence[int]) -> None:
        if engine := self.engine(db):
            engine.note_access(db, engine.columns, shards)

    def remove_some_of(self, db: Connection, bodies: BodyReader, lane: int) -> bool:
        engine = self.engine(db)
        return engine.remove_some_of(db, engine.columns, bodies, lane) if engine else False

    def check(self, db: Connection) -> list[str]:
        engine = self.engine(db)
        return engine.check(db) if engine else []

    # The reader's side.

    def warm(self, db: Connection) -> None:
        if engine := self.engine(db):
            engine.warm()

    def rank(self, db: Connection, bodies: BodyReader, query: Query) -> list[Ranked]:
        engine = self.engine(db)
        return engine.rank(db, bodies, query) if engine else []

    def timeline(
        self,
        db: Connection,
        filters: Filters,
        clock: Clock,
        limit: int,
        offset: int = 0,
        oldest_first: bool = False,
    ) -> list[int]:
        if not (engine := self.engine(db)):
            return []
        view = engine.columns.view
        found = engine.timeline(db, view, filters, clock, offset + limit, oldest_first)
        return found[offset:]

    def activity(
        self, db: Connection, filters: Filters, clock: Clock, buckets: int
    ) -> list[tuple[int, int, int]]:
        """Equal spans from the first shard to the last, as (start, end, count)."""
        if not (engine := self.engine(db)):
            return []
        return engine.activity(db, engine.columns.view, filters, clock, buckets)

    def thread(
        self, db: Connection, shard: int, before: int, after: int, filters: Filters
    ) -> list[int]:
        """The shard, among those of its neighbours that pass the filters."""
        if not (engine := self.engine(db)):
            return [shard]
        return engine.thread(db, engine.columns.view, shard, before, after, filters)

    def containing(
        self, db: Connection, bodies: BodyReader, text: str, filters: Filters
    ) -> list[int]:
        """Every shard that holds exactly this text, ignoring case, even inside a longer word."""
        if not (engine := self.engine(db)):
            return []
        return engine.containing(db, engine.columns.view, bodies, text, filters)

    def most_useful(self, db: Connection, filters: Filters, now: int) -> list[int]:
        engine = self.engine(db)
        return engine.most_useful(db, engine.columns.view, filters, now) if engine else []

    def counts(self, db: Connection) -> dict[int, int]:
        """Unretracted shards in each lane that has any."""
        engine = self.engine(db)
        return engine.counts(engine.columns.view) if engine else {}

    def standings(self, db: Connection) -> bytes:
        """By each shard's number: ABSENT, RETRACTED, or its sensitivity plus one."""
        engine = self.engine(db)
        return engine.standings(engine.columns.view) if engine else b""

    def unembedded(self, db: Connection) -> int:
        engine = self.engine(db)
        return engine.unembedded() if engine else 0

    def facets(self, db: Connection, filters: Filters) -> dict[str, list[tuple[str, int]]]:
        if not (engine := self.engine(db)):
            return {facet: [] for facet in FACETS}
        return engine.facets(db, engine.columns.view, filters)

    def accesses(self, db: Connection, shard: int) -> int:
        row = db.execute("SELECT count FROM access WHERE shard = ?", (shard,)).fetchone()
        return int(row[0]) if row else 0
