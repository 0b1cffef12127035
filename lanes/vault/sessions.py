"""Sessions. Text above the filters' `max_sensitivity` takes no part in any answer."""

from msgspec import structs

from lanes.index.prose import split_actions
from lanes.index.reader import Reader
from lanes.index.sessions import handoff, listing
from lanes.index.sessions.questions import Asked, sessions_asked
from lanes.index.sessions.transcript import transcript
from lanes.index.views import Blamed, Brief, Handoff, Session, Transcript
from lanes.search.types import Filters
from lanes.storage import Storage

__all__ = ["Asked", "Sessions", "sessions_asked", "split_actions"]
# Asking for more than this, as an export does, is long work.
_FEW_SESSIONS, _FEW_SHARDS = 100, 500


class Sessions:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    async def threads(self, prefix: str) -> list[str]:
        """Return the id of the one session that the prefix names, then its subagents' threads."""

        def find(reader: Reader) -> list[str]:
            threads = reader.threads()
            return threads.family(threads.find(prefix))

        return await self._storage.read(find)

    async def turns_that_changed(self, path: str, reveal: int) -> list[int]:
        filters = Filters(max_sensitivity=reveal, retracted=True)
        return await self._storage.read(listing.turns_that_changed, path, filters)

    async def newest(self, filters: Filters, limit: int, offset: int = 0) -> list[Session]:
        ask = self._storage.read if limit <= _FEW_SESSIONS else self._storage.survey
        return await ask(listing.sessions, filters, limit, offset)

    async def blame(self, path: str, filters: Filters, limit: int, offset: int = 0) -> list[Blamed]:
        return await self._storage.read(listing.blame, path, filters, limit, offset)

    async def transcript(
        self, session: str, filters: Filters, reveal: int, page: tuple[int, int, str]
    ) -> Transcript:
        ask = self._storage.read if page[0] <= _FEW_SHARDS else self._storage.survey
        return await ask(transcript, session, filters, reveal, page)

    async def handoff(self, session: str, filters: Filters) -> Handoff:
        """`session` is a whole id, as `threads` gives it."""
        return await self._storage.read(handoff.handoff, session, filters)

    async def so_far(self, session: str, filters: Filters) -> Handoff | None:
        return await self._storage.read(handoff.so_far, session, filters)

    async def briefs(self, filters: Filters, branch: str, limit: int) -> list[Brief]:
        return await self._storage.read(handoff.briefs, filters, branch, limit)

    async def family(self, session: str) -> list[str]:
        """Like `threads`, for a whole id, which need not have been imported yet."""
        return await self._storage.read(lambda reader: reader.threads().family(session))

    async def latest_handoff(self, filters: Filters, live: str = "") -> Handoff | None:
        """`live` is the caller's own session, if it is known."""
        now = self._storage.log.world.now()
        return await self._storage.read(handoff.latest, filters, live, now)

    async def answering(
        self, asked: Asked, filters: Filters, limit: int, live: str = ""
    ) -> list[Session]:
        now = self._storage.log.world.now()
        after = max((t for t in (asked.after, filters.after) if t is not None), default=None)
        before = min((t for t in (asked.before, filters.before) if t is not None), default=None)
        when = structs.replace(filters, after=after, before=before)
        return await self._storage.read(
            lambda reader: [o.session() for o in handoff.earlier(reader, when, limit, live, now)]
        )
