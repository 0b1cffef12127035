"""The index's tables, and a way to read many rows in one step.

The sqlite module gives up the GIL for each row, and waits long for it while another thread is
busy. So rows come out as one JSON value.
"""

from collections.abc import Sequence
from typing import Any

from msgspec import json

from lanes.system.database import Connection

# Raise it with any change to these tables, to the columns or to the word rules.
VERSION = 6

# Text is folded before FTS5 sees it, so whatever lies outside ASCII is part of a word.
TOKENIZER = "porter ascii"

# Use this as `WHERE id IN {LISTED}`, with `listed(values)` as the parameter.
LISTED = "(SELECT value FROM json_each(?))"

TABLES = (
    "chunk (number INTEGER PRIMARY KEY, columns BLOB NOT NULL)",
    "unpacked (id INTEGER PRIMARY KEY, record BLOB NOT NULL)",
    "origin (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE)",
    "heading (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE)",
    "thread (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE)",
    "tag (name TEXT, heading INTEGER, PRIMARY KEY (name, heading)) WITHOUT ROWID",
    "link (shard INTEGER, relation TEXT, target INTEGER, learned_time INTEGER,"
    " PRIMARY KEY (shard, relation, target)) WITHOUT ROWID",
    "vector (id INTEGER PRIMARY KEY, model INTEGER NOT NULL, embedding BLOB NOT NULL)",
    "part (kind TEXT, number INTEGER, changes INTEGER NOT NULL, state INTEGER NOT NULL,"
    " packed_to TEXT DEFAULT '', PRIMARY KEY (kind, number)) WITHOUT ROWID",
    "packed (part INTEGER, term TEXT, postings BLOB NOT NULL, UNIQUE (part, term))",
    "access (shard INTEGER PRIMARY KEY, count INTEGER NOT NULL)",
)


def create(db: Connection) -> None:
    if db.execute("SELECT 1 FROM sqlite_schema WHERE name = 'chunk'").fetchone():
        return
    for table in TABLES:
        db.execute(f"CREATE TABLE {table}")
    db.execute("CREATE INDEX link_target ON link (target)")


def listed(values: Sequence[object]) -> str:
    return json.encode(values).decode()


def select(db: Connection, columns: str, source: str, *parameters: object) -> list[Any]:
    """Return the rows of `SELECT columns FROM source`, each as a list."""
    query = f"SELECT json_group_array(json_array({columns})) FROM {source}"
    rows: list[Any] = json.decode(db.execute(query, parameters).fetchone()[0])
    return rows
