"""Text that many documents share, stored once and known by a number.

An origin is who wrote where, a heading is a title with its tags, and a thread is a name in a lane.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from msgspec import json

from lanes.search import fulltext
from lanes.search.schema import LISTED, listed, select
from lanes.search.words import searchable
from lanes.system.database import Connection, insert_rows

LABEL_TABLES = ("origin", "heading", "thread")
ORIGIN_FIELDS = ("kind", "domain", "project", "agent", "user", "machine", "role", "branch")
origin_of = attrgetter(*ORIGIN_FIELDS)

Key = tuple[Any, ...]


def intern(db: Connection, table: str, keys: Sequence[Key]) -> list[int]:
    """Return each key's number, and store the keys that are new. An empty key's number is 0."""
    texts = {listed(key): key for key in dict.fromkeys(keys) if key}
    if not texts:
        return [0] * len(keys)
    source = f"{table} WHERE key IN {LISTED}"
    numbers = {texts[text]: id_ for text, id_ in select(db, "key, id", source, listed([*texts]))}
    if missing := [(text, key) for text, key in texts.items() if key not in numbers]:
        (last,) = db.execute(f"SELECT coalesce(max(id), 0) FROM {table}").fetchone()
        new = list(enumerate(missing, last + 1))
        insert_rows(db, f"INSERT INTO {table}", [(id_, text) for id_, (text, _) in new])
        numbers.update((key, id_) for id_, (_, key) in new)
        if table == "heading":
            _index_headings(db, {id_: key for id_, (_, key) in new})
    return [numbers.get(key, 0) for key in keys]


def lookup(db: Connection, table: str, ids: Sequence[int]) -> dict[int, Key]:
    rows = select(db, "id, key", f"{table} WHERE id IN {LISTED}", listed(ids))
    return {id_: tuple(json.decode(key)) for id_, key in rows}


def drop(db: Connection, table: str, ids: Sequence[int]) -> None:
    if table == "heading":
        headings = lookup(db, table, ids)
        fulltext.delete(db, "heading", _heading_words(headings))
        db.execute(
            "DELETE FROM tag WHERE (name, heading) IN"
            " (SELECT value ->> 0, value ->> 1 FROM json_each(?))",
            (listed(_tags(headings)),),
        )
    db.execute(f"DELETE FROM {table} WHERE id IN {LISTED}", (listed(ids),))


def _index_headings(db: Connection, headings: dict[int, Key]) -> None:
    fulltext.add(db, "heading", _heading_words(headings))
    insert_rows(db, "INSERT OR IGNORE INTO tag", _tags(headings))


def _heading_words(headings: dict[int, Key]) -> list[tuple[int, str]]:
    return [(id_, searchable("\n".join(key))) for id_, key in sorted(headings.items())]


def _tags(headings: dict[int, Key]) -> list[tuple[str, int]]:
    return [(tag, id_) for id_, (_, *tags) in headings.items() for tag in tags]
