"""Reading: the index proposes shards, and the log has the last word on each."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import json, structs

from lanes.index.documents import memory_in
from lanes.index.follower import Index, connect_index
from lanes.index.threads import Threads
from lanes.index.views import Events, Hit, Showing, Shown, history, shard_fields
from lanes.intake.facts import session_of
from lanes.log.lane import Lane
from lanes.log.lanes import Log
from lanes.log.reader import LogReader, Trail
from lanes.log.walking import shards_after
from lanes.search import Search
from lanes.search.excerpt import excerpt
from lanes.search.types import Clock, Filters, Query
from lanes.system.database import Connection, release_cache, value
from protocol.entries import Sensitivity
from protocol.errors import InvalidInput, NotFound
from protocol.merge import Shard, merge, tombstones

Row = dict[str, Any]


class Reader:
    """One thread uses this, with connections of its own, so that it never waits for a write."""

    def __init__(self, log_db: Connection, log: Log, index: Index) -> None:
        self.log = LogReader(log_db, log.by_number)
        self.index = index
        self._lanes, self._now = log.lanes, log.world.now
        self._db: Connection = None
        self._threads: tuple[object, Threads] | None = None

    @property
    def db(self) -> Connection:
        if self._db is None:
            self._db = connect_index(self.index.path, self.index.key)
        return self._db

    @property
    def search(self) -> Search:
        return self.index.search

    def close(self) -> None:
        if self._db is not None:
            self._db.close()
        self._db = self._threads = None

    def rest(self) -> None:
        """Free the caches, which SQLite would drop at the next write in any case."""
        self._threads = None
        if self._db is not None:
            release_cache(self._db)
        release_cache(self.log.db)

    def threads(self) -> Threads:
        state = [value(db, "PRAGMA data_version") for db in (self.db, self.log.db)]
        if self._threads is None or self._threads[0] != state:
            self._threads = state, Threads(self.db, self.visible)
        return self._threads[1]

    def session_title(self, session: str, filters: Filters) -> str:
        """A title never comes from a secret, since lists show it to anyone who looks on."""
        lanes = filters.lanes
        if lanes is None:
            lanes = [lane.number for lane in self._lanes.values() if not lane.membership.hidden]
        reveal = min(filters.max_sensitivity, Sensitivity.PRIVATE)
        return self.threads().title(session, reveal, filters.as_of, tuple(lanes))

    def timeline(
        self,
        filters: Filters,
        clock: Clock,
        showing: Showing,
        limit: int,
        offset: int = 0,
        oldest_first: bool = False,
    ) -> list[Hit]:
        numbers = self.search.timeline(self.db, filters, clock, limit, offset, oldest_first)
        return self.hits(numbers, filters, showing)

    def most_useful(self, filters: Filters, showing: Showing, limit: int) -> list[Hit]:
        chosen = self.search.most_useful(self.db, filters, self._now())
        return self.hits(chosen[:limit], filters, showing)

    def show(
        self,
        prefix: str,
        as_of: int | None,
        reveal: int,
        reach: int,
        around: Showing,
        accessed: list[int],
    ) -> Shown:
        """The shard's number is added to `accessed`, the reads that the index has yet to count."""
        trail, shard = self.find_live(prefix, as_of)
        shown = Shown(**structs.asdict(self.hit(trail, shard, Showing(reveal), as_of)))
        number, filters = trail.document, Filters(as_of=as_of)
        if reach and shard.content.thread:
            numbers = self.search.thread(self.db, number, reach, reach, filters)
            at = numbers.index(number) if number in numbers else 0
            shown.before = self.hits(numbers[:at], filters, around)
            shown.after = self.hits(numbers[at + 1 :], filters, around)
        for mark in shard.marks:
            if mark.author == trail.lane.identity.public and not mark.opened.content.origin:
                shown.own_mark = mark.opened.content.body
        accessed.append(number)
        shown.accesses = self.search.accesses(self.db, number) + accessed.count(number)
        return shown

    def history(self, prefix: str, reveal: int) -> Events:
        trail = self.find(prefix)
        shard = merge(trail.entries)
        events = history(trail, show_text=shard is not None and shard.sensitivity <= reveal)
        return Events(trail.id.hex(), trail.lane.name, events)

    def hits(self, numbers: Sequence[int], filters: Filters, showing: Showing) -> list[Hit]:
        return [
            self.hit(*found, showing, filters.as_of) for found in self.visible(numbers, filters)
        ]

    def visible(self, numbers: Sequence[int], filters: Filters) -> list[tuple[Trail, Shard]]:
        """The index may be a moment behind a forget, a retraction or a stricter sensitivity."""
        merged = [(t, merge(t.entries, filters.as_of)) for t in self.log.documents(numbers)]
        return [
            (trail, shard)
            for trail, shard in merged
            if shard
            and shard.sensitivity <= filters.max_sensitivity
            and (filters.retracted or not shard.retraction)
            and trail.lane.id in self._lanes
            and (not filters.sound or _is_sound(shard, self._now()))
            and (filters.as_of is None or _fitted_then(shard, filters))
        ]

    def hit(
        self,
        trail: Trail,
        shard: Shard,
        showing: Showing,
        as_of: int | None,
        query: Query | None = None,
    ) -> Hit:
        now = self._now() if as_of is None else min(as_of, self._now())
        hit = Hit(**shard_fields(trail, shard, now, showing.reveal))
        if shard.content.thread:
            threads, seen = self.threads(), Filters(as_of=as_of, max_sensitivity=showing.reveal)
            hit.session = threads.session_of(shard.content.thread)
            hit.session_short_id = threads.short_id(hit.session)
            hit.session_title = self.session_title(hit.session, seen)
        if showing.excerpt_chars:
            words, prefix = (query.text, query.prefix) if query else ("", False)
            hit.excerpt, hit.matches = excerpt(hit.body, words, showing.excerpt_chars, prefix)
        return hit

    def rows_to_export(self, numbers: Sequence[int], filters: Filters) -> list[Row]:
        return [_exported(*found, self._now()) for found in self.visible(numbers, filters)]

    def name_sessions(self, rows: Sequence[Row], filters: Filters) -> None:
        """Titles come only from the lanes that are exported, or one lane's would reveal others."""
        for thread in {row["thread"] for row in rows} - {""}:
            session = self.threads().session_of(thread)
            names = {"session": session, "session_title": self.session_title(session, filters)}
            for row in rows:
                if row["thread"] == thread:
                    row |= names

    def find(self, prefix: str) -> Trail:
        """Return the shard with this id or unique start of one, even if it is forgotten."""
        prefix = prefix.strip().lower()
        if not re.fullmatch("[0-9a-f]{1,32}", prefix):
            raise InvalidInput(f"{prefix[:40]!r} is not a shard id: ids are hexadecimal")
        low, high = (bytes.fromhex(prefix.ljust(32, digit)) for digit in "0f")
        trails = [t for t in self.log.starting_with(low, high, 8) if t.lane.id in self._lanes]
        if not trails:
            raise NotFound(f"no shard has the id {prefix}: find ids with `memlane recall`")
        if len({trail.id for trail in trails}) > 1:
            raise InvalidInput(f"several shards have ids that start with {prefix}: give more of it")
        # A member of two lanes can sign a shard id of one into the other, where it will not open.
        return max(trails, key=lambda trail: any(entry.plain for entry in trail.entries))

    def find_live(self, prefix: str, as_of: int | None = None) -> tuple[Trail, Shard]:
        trail = self.find(prefix)
        if shard := merge(trail.entries, as_of):
            return trail, shard
        why = "is held, or cannot be opened here"
        if merge(trail.entries):
            why = "had not been learned by then"
        elif tombstones(trail.entries):
            why = "was forgotten"
        raise NotFound(f"shard {trail.id.hex()[:8]} {why}: see `memlane history {prefix}`")


def export_page(
    db: Connection, lanes: Mapping[int, Lane], after: int, now: int
) -> tuple[int | None, bytes]:
    """Like `export_rows`, as JSON Lines, for when there is no index to name the sessions."""
    last, rows = export_rows(db, lanes, after, now)
    return last, json.Encoder().encode_lines(rows)


def export_rows(
    db: Connection, lanes: Mapping[int, Lane], after: int, now: int
) -> tuple[int | None, list[Row]]:
    """Return the last row read, or None at the end, and the live shards."""
    last, trails = shards_after(LogReader(db, lanes), after)
    shards = ((trail, memory_in(trail)) for trail in trails)
    return last, [_exported(t, shard, now) for t, shard in shards if shard and not shard.retraction]


def _exported(trail: Trail, shard: Shard, now: int) -> Row:
    # An export gives the prior utility, which importing it again should not see decayed.
    return shard_fields(trail, shard, now, Sensitivity.SECRET) | {
        "utility": shard.content.utility,
        "session": session_of(shard.content),
        "session_title": "",
    }


def _is_sound(shard: Shard, now: int) -> bool:
    end = shard.content.valid_until
    return shard.wrong <= shard.useful and (end is None or end > now)


def _fitted_then(shard: Shard, filters: Filters) -> bool:
    """The index knows the present time and tags, which a later capture may have changed."""
    return (
        (filters.after is None or shard.event_time >= filters.after)
        and (filters.before is None or shard.event_time < filters.before)
        and set(filters.tags) <= set(shard.tags)
    )
