"""Writing to the FTS5 tables, which hold postings and no text.

Bodies and headings each have one table, or part, for every 65,536 ids. So no merge or deletion
grows with the memory, and what a reader has kept of the older parts stays true.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import groupby
from typing import Literal

from lanes.search.schema import LISTED, TOKENIZER, listed, select
from lanes.search.words import stems
from lanes.system.database import Connection, insert_rows, value

Kind = Literal["body", "heading"]
Row = tuple[int, str]

PART_IDS = 1 << 16
# Secure deletion costs milliseconds a row. Past this many, rewriting the part is quicker.
BULK = 256
SECURED_AT_ONCE = 8
MERGE_PAGES = 96
_FILLER = [(PART_IDS, "x")]
_SETTINGS = [
    ("secure-delete", 1),
    ("hashsize", 8 << 20),
    ("automerge", 16),
    ("crisismerge", 24),
    ("usermerge", 2),  # With a higher value, FTS5 leaves a merge of fewer segments unfinished.
]


class State(IntEnum):
    """What a part still needs, by urgency."""

    MERGED = 0
    GROWN = 1
    SCRUBBING = 2
    UNSCRUBBED = 3  # A deletion has left words in the file.


def table_of(kind: Kind, part: int) -> str:
    """Return the name of a part's table, whose rowids count from the start of the part."""
    return f"{kind}_words{part}"


def add(db: Connection, kind: Kind, rows: Sequence[Row]) -> None:
    """Index these texts, which must come by ascending id."""
    for part, run in _by_part(rows):
        if not _note_change(db, kind, part, State.GROWN):
            _create(db, kind, part)
        _drop_packed(db, kind, part, run)
        insert_rows(db, f"INSERT INTO {table_of(kind, part)} (rowid, text)", run)


def delete(db: Connection, kind: Kind, rows: Sequence[Row]) -> None:
    """Remove these texts, which must come by ascending id.

    Each text must be exactly what was added, or the table is corrupted.
    """
    for part, run in _by_part(rows):
        table, needs = table_of(kind, part), State.UNSCRUBBED
        if len(run) >= BULK:
            _mark_deleted(db, table, run)
        else:
            _delete(db, table, run)
            # Adding a segment makes the scrub rewrite the old ones.
            if _has_keys_of(db, table, run):
                insert_rows(db, f"INSERT INTO {table} (rowid, text)", _FILLER)
                _mark_deleted(db, table, _FILLER)
            else:
                needs = State.MERGED
        _note_change(db, kind, part, needs)
        _drop_packed(db, kind, part, run)


def deletion_steps(ids: list[int]) -> list[list[int]]:
    """Split ascending ids into runs that `delete` is quick with: a few, or just enough for bulk."""
    steps: list[list[int]] = []
    for _, grouped in groupby(ids, lambda id_: id_ // PART_IDS):
        run = list(grouped)
        count = len(run) // BULK or -(-len(run) // SECURED_AT_ONCE)
        steps += (run[n * len(run) // count : (n + 1) * len(run) // count] for n in range(count))
    return steps


def clear(db: Connection, kind: Kind, part: int) -> None:
    """A part has no table if none of its texts had anything to index."""
    if _note_change(db, kind, part, State.MERGED):
        _command(db, table_of(kind, part), "delete-all", None)
        _drop_packed(db, kind, part, None)


def merge(db: Connection, urgency: State) -> bool:
    """Take one step of merging a part that is at least this urgent. Return False if none is."""
    query = "SELECT kind, number, state FROM part WHERE state >= ? ORDER BY state DESC LIMIT 1"
    for kind, part, state in db.execute(query, (int(urgency),)).fetchall():
        before, starts = db.total_changes, state == State.UNSCRUBBED
        # A negative count starts a merge of all segments.
        _command(db, table_of(kind, part), "merge", -MERGE_PAGES if starts else MERGE_PAGES)
        if starts or db.total_changes - before <= 1:  # The command itself counts as one change.
            after = int(State.SCRUBBING if starts else State.MERGED)
            query = "UPDATE part SET state = ? WHERE kind = ? AND number = ?"
            db.execute(query, (after, kind, part))
        return True
    return False


def _delete(db: Connection, table: str, rows: Sequence[Row]) -> None:
    insert_rows(db, f"INSERT INTO {table} ({table}, rowid, text)", [("delete", *r) for r in rows])


def _mark_deleted(db: Connection, table: str, rows: Sequence[Row]) -> None:
    _command(db, table, "secure-delete", 0)
    _delete(db, table, rows)
    _command(db, table, "secure-delete", 1)


def _has_keys_of(db: Connection, table: str, deleted: Sequence[Row]) -> bool:
    """Return whether a deleted word lives on as the key of a page.

    Secure deletion leaves each page's key in place, and a key is the start of a word or all of it.
    """
    terms = sorted(term.encode().hex().upper() for term in _terms_in(deleted))
    query = f"""SELECT 1 FROM {table}_at
        WHERE term >= CAST(?1 AS TEXT) AND term < CAST(?1 || x'ff' AS TEXT) LIMIT 1"""
    return any(
        not value(db, query, bytes.fromhex(key))
        for (key,) in select(db, "hex(substr(term, 2))", f"{table}_idx WHERE length(term) > 1")
        if (at := bisect_left(terms, key)) < len(terms) and terms[at].startswith(key)
    )


def _drop_packed(db: Connection, kind: Kind, part: int, changed: Sequence[Row] | None) -> None:
    """Delete the packed postings that these texts are in, or belong in. None stands for all."""
    if kind != "body" or not value(db, "SELECT 1 FROM packed WHERE part = ? LIMIT 1", part):
        return
    if changed is None or len(changed) >= BULK:
        db.execute("DELETE FROM packed WHERE part = ?", (part,))
    else:
        query = f"DELETE FROM packed WHERE part = ? AND term IN {LISTED}"
        db.execute(query, (part, listed(_terms_in(changed))))


def _terms_in(rows: Sequence[Row]) -> list[str]:
    return stems.terms_in(" ".join(text for _, text in rows))


def _by_part(rows: Sequence[Row]) -> Iterator[tuple[int, list[Row]]]:
    for part, run in groupby(rows, lambda row: row[0] // PART_IDS):
        yield part, [(id_ % PART_IDS, text) for id_, text in run]


def _note_change(db: Connection, kind: Kind, part: int, needs: State) -> bool:
    """Record that a part has changed. Return False if there is no such part yet."""
    query = """UPDATE part SET changes = changes + 1, state = max(state, ?), packed_to = ''
        WHERE kind = ? AND number = ?"""
    return bool(db.execute(query, (int(needs), kind, part)).rowcount)


def _create(db: Connection, kind: Kind, part: int) -> None:
    table = table_of(kind, part)
    options = f"content='', columnsize=0, tokenize='{TOKENIZER}'"
    db.execute(f"CREATE VIRTUAL TABLE {table} USING fts5(text, {options})")
    db.execute(f"CREATE VIRTUAL TABLE {table}_at USING fts5vocab({table}, instance)")
    db.execute(f"CREATE VIRTUAL TABLE {table}_terms USING fts5vocab({table}, row)")
    insert_rows(db, f"INSERT INTO {table} ({table}, rank)", _SETTINGS)
    db.execute("INSERT INTO part VALUES (?, ?, 0, ?, '')", (kind, part, int(State.GROWN)))


def _command(db: Connection, table: str, name: str, argument: int | None) -> None:
    db.execute(f"INSERT INTO {table} ({table}, rank) VALUES (?, ?)", (name, argument))
