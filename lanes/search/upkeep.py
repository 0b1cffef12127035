"""Work for idle moments, and the checks that `doctor` runs."""

import numpy as np

from lanes.search import fulltext
from lanes.search.columns import NAMES, Columns, integers
from lanes.search.labels import LABEL_TABLES
from lanes.system.database import Connection


def tidy(db: Connection, columns: Columns) -> bool:
    return columns.pack_some(db) or fulltext.merge(db, fulltext.State.GROWN)


def check(db: Connection, columns: Columns) -> list[str]:
    """What SQLite's own check, which covers the word tables, cannot know."""
    problems = []
    view, saved = columns.view, Columns(db).view
    if any(view[n][: saved.size].tobytes() != saved[n].tobytes() for n in NAMES) or (
        view["shard"][saved.size :].any()
    ):
        problems.append("the saved columns differ from those in use")
    expected = {table: np.setdiff1d(view[table], [0]) for table in LABEL_TABLES}
    expected["vector"] = np.flatnonzero(view["model"])
    for table, ids in expected.items():
        stored = integers(db.execute(f"SELECT group_concat(id) FROM {table}").fetchone()[0])
        if strays := len(np.setxor1d(ids, stored)):
            problems.append(f"{table}: {strays} rows are missing or belong to no document")
    return problems
