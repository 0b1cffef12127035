"""Comparing the columns in memory with the file, a span of ids at a time."""

import numpy as np

from lanes.search.columns import ALL_IDS, CHUNK, NAMES, Array, Columns, View, integers
from lanes.search.labels import LABEL_TABLES
from lanes.system.database import Connection, value

SPAN_IDS = 8 * CHUNK


def spans(view: View) -> list[range]:
    """Cover all ids with spans that are each quick to check."""
    starts = range(0, view.size, SPAN_IDS)
    return [*map(range, starts, [*starts[1:], ALL_IDS.stop])]


def problems(db: Connection, view: View, ids: range) -> list[str]:
    """The labels belong to no span, and are checked with the first."""
    found, saved, span = [], Columns(db, ids).view, slice(ids.start, ids.stop)
    loaded = slice(ids.start, min(saved.size, ids.stop))
    differs = any(view[name][loaded].tobytes() != saved[name][loaded].tobytes() for name in NAMES)
    if differs or view["shard"][max(saved.size, ids.start) : ids.stop].any():
        found.append("the saved columns differ from those in use")
    found += _strays(db, "vector", ids, ids.start + np.flatnonzero(view["model"][span]))
    for table in () if ids.start else LABEL_TABLES:
        found += _strays(db, table, ALL_IDS, np.flatnonzero(np.bincount(view[table])[1:]) + 1)
    return found


def _strays(db: Connection, table: str, ids: range, expected: Array) -> list[str]:
    query = f"SELECT group_concat(id) FROM {table} WHERE id >= ? AND id < ?"
    if np.array_equal(np.sort(integers(value(db, query, ids.start, ids.stop))), expected):
        return []
    return [f"{table}: rows are missing or belong to no document"]
