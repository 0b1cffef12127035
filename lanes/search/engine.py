"""All of the index that needs numpy. It is imported only once there is a document."""

from lanes.search import briefing, browse, upkeep, vectors, writer
from lanes.search.columns import Columns
from lanes.search.models import Loader
from lanes.search.postings import CommonWords
from lanes.search.ranking import Ranking
from lanes.search.static_model import static_model
from lanes.search.threads import Neighbours
from lanes.search.types import BodyReader, Query, Ranked
from lanes.system.database import Connection


class Engine:
    # The facade reaches these through the engine, so that it need not import them.
    put = staticmethod(writer.put)
    remove = staticmethod(writer.remove)
    remove_some_of = staticmethod(writer.remove_some_of)
    note_access = staticmethod(writer.note_access)
    timeline = staticmethod(browse.timeline)
    activity = staticmethod(browse.activity)
    thread = staticmethod(browse.thread)
    containing = staticmethod(browse.containing)
    counts = staticmethod(browse.counts)
    standings = staticmethod(browse.standings)
    most_useful = staticmethod(briefing.most_useful)
    facets = staticmethod(browse.facets)

    def __init__(self, db: Connection, model: str) -> None:
        self.columns = Columns(db)
        self._neighbours = Neighbours()
        self._common = CommonWords()
        self._loader = Loader(model)

    def embed(self, db: Connection, bodies: BodyReader, limit: int) -> int:
        model = self._loader.model
        return vectors.embed_some(db, self.columns, bodies, model, limit) if model else 0

    def unembedded(self) -> int:
        return vectors.count_missing(self.columns.view, self._loader.model)

    def tidy(self, db: Connection) -> bool:
        if upkeep.tidy(db, self.columns) or not self._loader.finished.wait(vectors.STEP_SECONDS):
            return True
        # The model may have arrived since the last call to `embed`.
        return self._loader.model is not None and self.unembedded() > 0

    def check(self, db: Connection) -> list[str]:
        return upkeep.check(db, self.columns) + [self._loader.problem] * bool(self._loader.problem)

    def rest(self) -> None:
        if static_model.cache_info().currsize:
            static_model().rest()

    def warm(self) -> None:
        self._neighbours.refresh(self.columns)
        static_model()

    def rank(self, db: Connection, bodies: BodyReader, query: Query) -> list[Ranked]:
        view = self._neighbours.refresh(self.columns)
        model = self._loader.model
        return Ranking(db, view, self._neighbours, self._common, model, bodies, query).hits()
