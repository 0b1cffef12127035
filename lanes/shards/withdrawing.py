"""What has been withdrawn from any lane: forgotten, retracted, redacted, or made private or secret.

Importing must add nothing that could repeat such a shard.
"""

from collections.abc import Sequence

from lanes.index.documents import RULES
from lanes.intake.facts import session_keys
from lanes.log.lanes import Log
from lanes.log.reader import Trail
from lanes.log.schema import last_row
from lanes.shards.writing import id_in
from lanes.system.database import batches, column, marks
from protocol.entries import Kind

_STEP_ROWS = 5000


class Withdrawn:
    """It only grows, so a shard that was revived still counts. The log's thread fills it."""

    def __init__(self) -> None:
        self.fingerprints: set[bytes] = set()
        # These are from `session_key`. A tombstone of release 0.1.0 names no session.
        self.sessions: set[bytes] = set()
        # This rises with each withdrawal, and with whatever another device wrote.
        self.news = 0
        self._row = 0
        self._keys: dict[int, int] = {}
        self._unopened: list[int] = []  # rows whose payloads have yet to arrive

    def read_some(self, log: Log) -> bool:
        """Read on in the log, and say whether more remains."""
        keys = {lane.number: len(lane.keys) for lane in log.lanes.values() if lane.id_key}
        if keys != self._keys:
            self._row, self._keys, self._unopened = 0, keys, []
        end = last_row(log.db)
        last = min(end, self._row + _STEP_ROWS)
        query = f"""SELECT row FROM entry WHERE row > ? AND row <= ?
            AND (kind IN ({Kind.RETRACT:d}, {Kind.FORGET:d}) OR sensitivity)"""
        rows = [*self._unopened, *column(log.db, query, self._row, last)]
        trails = log.reader.touched_by(rows) if rows else []
        self._unopened = [t.entries[0].row for t in trails if t.lane.id_key and not self._note(t)]
        self.news += len(rows) - len(self._unopened) + _are_from_others(log, self._row, last)
        self._row = last
        return last < end

    def _note(self, trail: Trail) -> bool:
        opened = [entry for entry in trail.entries if entry.plain]
        if any(entry.opened.content.kind == RULES for entry in opened):
            return True  # A person's rules are sealed as a secret, and come from no session.
        for entry in opened:
            content = entry.opened.content
            self.fingerprints.add(content.fingerprint)
            if entry.kind == Kind.FORGET and content.target:
                self.sessions.add(content.target)
            elif entry.kind == Kind.CAPTURE:
                self.sessions.update(session_keys(content))
        return bool(opened)


def _are_from_others(log: Log, after: int, last: int) -> bool:
    query = """SELECT DISTINCT author FROM envelope
        WHERE number IN (SELECT envelope FROM entry WHERE row > ? AND row <= ?)"""
    own = {lane.identity.public for lane in log.lanes.values()}
    return not own.issuperset(column(log.db, query, after, last))


def ever_stored(log: Log, fingerprints: Sequence[bytes]) -> set[bytes]:
    """Return those of which any lane has an entry, if only a tombstone."""
    lanes = [lane for lane in log.lanes.values() if lane.id_key]
    ids = {id_in(lane, fingerprint): fingerprint for lane in lanes for fingerprint in fingerprints}
    return {
        ids[identifier]
        for batch in batches(list(ids), 1024)
        for identifier in column(
            log.db, f"SELECT shard FROM entry WHERE shard IN ({marks(batch)})", *batch
        )
    }
