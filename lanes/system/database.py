"""SQLite connections, and the threads that own them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import aiosqlite
import sqlcipher3

from lanes.system import precedence
from protocol.errors import MemlaneError

P = ParamSpec("P")
T = TypeVar("T")
Connection = Any  # sqlcipher3 ships no types
DatabaseError = sqlcipher3.DatabaseError
_ROWS_PER_STATEMENT = 2048  # FTS5 starts a new segment with each statement
_BUSY_SECONDS = 10

# Without an adapter, the module searches each blob for one, which takes longer than storing it.
sqlcipher3.register_adapter(bytes, bytes.__bytes__)


class StorageError(MemlaneError):
    """The disk refused a write. The transaction was rolled back."""


class DatabaseThread(aiosqlite.Connection):
    """An aiosqlite connection that runs whole functions, because each await is a thread hop."""

    def __init__(self, connect: Callable[[], Connection]) -> None:
        super().__init__(connect, iter_chunk_size=64)

    @property
    def db(self) -> Connection:
        """The connection, which only functions that run on this thread may use."""
        return self._conn

    async def run(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        def work() -> T:
            with precedence.ordinary():
                return function(*args, **kwargs)

        result: T = await self._execute(work)  # type: ignore[no-untyped-call]
        return result


class _Connection(sqlcipher3.Connection):  # type: ignore[misc]
    """All long work runs statements every few milliseconds, so that is where it can pause."""

    def execute(self, *arguments: object) -> Any:
        precedence.give_way()
        return super().execute(*arguments)


def connect(path: Path | str, *settings: str) -> Connection:
    if isinstance(path, Path):
        path.touch(0o600)  # SQLite gives the journal files the same mode
    db = sqlcipher3.connect(
        path, isolation_level=None, timeout=_BUSY_SECONDS, factory=_Connection, cached_statements=96
    )
    try:
        for setting in (
            *settings,
            "journal_mode = WAL",
            "journal_size_limit = 8388608",
            "secure_delete = ON",
            "temp_store = MEMORY",
        ):
            db.execute(f"PRAGMA {setting}").fetchall()
    except BaseException:
        db.close()
        raise
    return db


def connect_encrypted(path: Path, key: bytes, *settings: str) -> Connection:
    return connect(
        path,
        f"key = \"x'{key.hex()}'\"",
        "cipher_log_level = NONE",
        "cipher_hmac_algorithm = HMAC_SHA256",
        "synchronous = NORMAL",  # The log is the truth, so a lost commit is only done again.
        *settings,
    )


def remove_database(path: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


@contextmanager
def transaction(db: Connection) -> Iterator[None]:
    try:
        db.execute("BEGIN IMMEDIATE")
        yield
        db.execute("COMMIT")
    except BaseException as error:
        if db.in_transaction:
            db.execute("ROLLBACK")
        if is_disk_fault(error):
            raise StorageError(
                f"cannot write ({error}): the disk may be full. Nothing stored was lost; "
                "free some space and try again"
            ) from error
        raise


def is_disk_fault(error: BaseException) -> bool:
    name = getattr(error, "sqlite_errorname", "")
    return name.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY"))


def is_locked(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


def is_corruption(error: BaseException) -> bool:
    """SQLCipher raises MemoryError for a page that it cannot decrypt."""
    name = getattr(error, "sqlite_errorname", "")
    return isinstance(error, MemoryError) or name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


def integrity(db: Connection) -> list[str]:
    """Return the first few things that SQLite finds wrong with the file."""
    try:
        lines = column(db, "PRAGMA integrity_check(5)")
    except (DatabaseError, MemoryError) as error:
        return [str(error) or "a page cannot be decrypted"]
    return [line.splitlines()[-1] for line in lines if line != "ok"]


def insert_rows(db: Connection, statement: str, rows: Sequence[Sequence[object]]) -> None:
    """Insert many rows a statement, since executemany would give up the GIL once for each row."""
    for batch in batches(rows, _ROWS_PER_STATEMENT):
        values = ",".join([f"({marks(batch[0])})"] * len(batch))
        db.execute(f"{statement} VALUES {values}", [*chain.from_iterable(batch)])


def marks(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def column(db: Connection, query: str, *arguments: object) -> list[Any]:
    return [row[0] for row in db.execute(query, arguments).fetchall()]


def value(db: Connection, query: str, *arguments: object) -> Any:
    """Return the first column of the first row, or None."""
    rows = db.execute(query, arguments).fetchall()
    return rows[0][0] if rows else None


def release_cache(db: Connection) -> None:
    db.execute("PRAGMA shrink_memory")


def truncate_journal(db: Connection) -> bool:
    """Erased bytes live on in the write-ahead log until this succeeds."""
    db.execute("PRAGMA busy_timeout = 100")  # writes wait while this waits for a reader
    try:
        return not value(db, "PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        db.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")
