"""Which session a thread belongs to, and what that session is called."""

from collections.abc import Callable, Sequence
from functools import cache

from lanes.index import prose
from lanes.index.landmarks import TitleSource
from lanes.log.reader import Trail
from lanes.search.schema import listed, select
from lanes.search.types import Filters
from lanes.system.database import Connection, column
from protocol.errors import InvalidInput, NotFound
from protocol.merge import Shard

SHORT_ID_CHARS = 8
_DEEPEST = 16  # Subagents nest a few deep. Another member could write an endless chain.
_LAST_CHARACTER = "\U0010ffff"

Visible = Callable[[Sequence[int], Filters], list[tuple[Trail, Shard]]]


class Threads:
    """It remembers its answers, so it serves only until the log or the index changes."""

    def __init__(self, db: Connection, visible: Visible) -> None:
        self._db, self._visible = db, visible
        self.session_of, self.short_id = cache(self._session_of), cache(self._short_id)
        self.title, self._rows = cache(self._title), cache(self._read_rows)

    def labels(self, thread: str) -> list[int]:
        """Return the thread's numbers in the search index, one for each lane that has it."""
        return [label for label, _ in self._rows(thread)]

    def family(self, session: str) -> list[str]:
        """Return the session's own thread, and then its subagents'."""
        query = "SELECT key ->> 0 FROM subthread CROSS JOIN thread ON id = label WHERE parent = ?"
        found, fresh = {session: None}, [session]
        while fresh:
            children = dict.fromkeys(column(self._db, query, fresh.pop()))
            new = [c for c in children if c not in found and self.session_of(c) == session]
            found |= dict.fromkeys(new)
            fresh += new
        return list(found)

    def find(self, prefix: str) -> str:
        """Return the session whose id, or whose subagent's, is this or starts with it."""
        if not (prefix := prefix.strip()):
            raise InvalidInput("the session's id is empty: find ids with `memlane sessions`")
        threads = self._starting_with(prefix) or self._starting_with(prefix.lower())
        found = {self.session_of(each) for each in ([prefix] if prefix in threads else threads)}
        if not found:
            raise NotFound(f"no session has the id {prefix[:60]}: find ids with `memlane sessions`")
        if len(found) > 1:
            some = ", ".join(self.short_id(each) for each in sorted(found)[:4])
            raise InvalidInput(
                f"{len(found)} sessions have ids that start with {prefix[:60]}, such as {some}: "
                "give more of it"
            )
        return found.pop()

    def _read_rows(self, thread: str) -> list[tuple[int, str | None]]:
        start = listed([thread]).removesuffix("]")  # In a key, a comma and the lane follow this.
        source = "thread LEFT JOIN subthread ON label = id WHERE key > ? AND key < ?"
        return select(self._db, "id, parent", source, f"{start},", f"{start}-")

    def _session_of(self, thread: str) -> str:
        """A parent counts only if every lane with the thread names it. Otherwise a member of a
        shared lane could tie a personal thread to a session that is about to be shared."""
        session = thread
        for _ in range(_DEEPEST):
            parents = {parent for _, parent in self._rows(session)}
            if len(parents) != 1 or not (parent := parents.pop()):
                return session
            session = parent
        return thread

    def _starting_with(self, prefix: str) -> set[str]:
        """A parent is a session even if only its subagents' shards are here."""
        start = listed([prefix]).removesuffix('"]')
        query = """SELECT key ->> 0 FROM thread WHERE key >= ? AND key < ?
            UNION SELECT parent FROM subthread WHERE parent >= ? AND parent < ?"""
        bounds = (start, start + _LAST_CHARACTER, prefix, prefix + _LAST_CHARACTER)
        return set(column(self._db, query, *bounds))

    def _short_id(self, session: str) -> str:
        near = self._starting_with(session[:SHORT_ID_CHARS])
        others = near.difference(self.family(session)) if len(near) > 1 else set()
        size = SHORT_ID_CHARS
        while size < len(session) and (others := {o for o in others if o[:size] == session[:size]}):
            size += 1
        return session[:size]

    def _title(self, session: str, reveal: int, as_of: int | None, lanes: tuple[int, ...]) -> str:
        filters = Filters(as_of=as_of, max_sensitivity=reveal)
        query = f"""SELECT shard, source FROM naming WHERE thread = ?
            AND +lane IN ({",".join(map(str, lanes))})
            ORDER BY source, time, position LIMIT ? OFFSET ?"""
        for thread in self.family(session) if not self._rows(session) else [session]:
            offset = 0
            while sources := dict(self._db.execute(query, (thread, offset + 1, offset)).fetchall()):
                for trail, shard in self._visible(list(sources), filters):
                    if title := _worded(shard.content.body, sources[trail.document]):
                        return title
                offset += len(sources)
        return ""


def _worded(body: str, source: int) -> str:
    if source <= TitleSource.AGENTS:
        return prose.shortened(body, 2 * prose.TITLE_CHARS)
    return prose.title_from(body if source == TitleSource.REQUEST else prose.split_actions(body)[0])
