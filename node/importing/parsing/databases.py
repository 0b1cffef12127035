"""Other programs' SQLite files, read without changing them."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

_BUSY_SECONDS = 2


@contextmanager
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    with path.open("rb") as file:
        uses_wal = file.read(19)[18:] == b"\x02"
    # Without its -wal file nobody has the database open, and SQLite would leave one behind.
    is_closed = uses_wal and not Path(f"{path}-wal").exists()
    uri = f"{path.absolute().as_uri()}?mode=ro{'&immutable=1' if is_closed else ''}"
    with closing(sqlite3.connect(uri, _BUSY_SECONDS, uri=True, check_same_thread=False)) as db:
        db.text_factory = lambda data: data.decode(errors="replace")
        yield db


def tables(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
