"""One person's memory in one folder: keys, log and index, each worked on its own thread."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from msgspec import Struct

from lanes.chores import Chores
from lanes.index.follower import Index
from lanes.index.reader import Reader
from lanes.indexing import OPENING_ROWS, Indexing
from lanes.intake.drafts import Draft, Prepared
from lanes.intake.prepare import prepare
from lanes.intake.redaction import Redactor
from lanes.log.keys import KeyFile
from lanes.log.lanes import PERSONAL, Log
from lanes.log.schema import connect_log
from lanes.search import StaleIndex
from lanes.shards import writing
from lanes.shards.writing import restore_notes
from lanes.system.database import DatabaseError, DatabaseThread, StorageError, is_disk_fault
from lanes.system.waiting import UnderWay
from protocol.errors import MemlaneError

P = ParamSpec("P")
T = TypeVar("T")
_INLINE_CHARS = 4000  # longer text is redacted off the event loop


class VaultSettings(Struct, frozen=True):
    device: str
    redact_patterns: tuple[str, ...] = ()
    embedding_model: str = ""


class Vault:
    """`async with Vault(folder, settings) as vault`. Each listener is called on the event loop
    whenever a lane changes."""

    log: Log
    index: Index
    reader: Reader

    def __init__(self, folder: Path, settings: VaultSettings) -> None:
        self.folder, self.settings = folder, settings
        self.redactor = Redactor(settings.redact_patterns)
        self.listeners: list[Callable[[], None]] = []
        self.reads, self.writes = UnderWay(), UnderWay()
        self.indexing, self.chores = Indexing(self), Chores(self)
        self._threads = [DatabaseThread(lambda: connect_log(folder / "log.db")) for _ in range(3)]
        self._log_thread, self._index_thread, self._read_thread = self._threads
        self._index_open = asyncio.Event()
        self._rebuilds = 0
        self._seen: object = None

    async def __aenter__(self) -> "Vault":
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        key_path, log_path = self.folder / "keys", self.folder / "log.db"
        if log_path.exists() and log_path.stat().st_size and not key_path.exists():
            raise MemlaneError(
                f"{key_path} is missing, and log.db cannot be read without it: put it back, "
                "or move log.db away and restore a backup"
            )
        keys = KeyFile(key_path)
        try:
            for thread in self._threads:
                await thread
            self.log = await self._log_thread.run(self._open_log, keys)
            where = (self.folder / "index.db", keys.keys.index_key, self._index_thread.db)
            model = self.settings.embedding_model
            self.index = await self._index_thread.run(Index, *where, self.log.by_number, model)
        except BaseException as error:
            for thread in self._threads:
                await thread.close()
            if isinstance(error, DatabaseError):
                raise MemlaneError(
                    f"cannot open the databases in {self.folder}: {error}"
                ) from error
            raise
        self.reader = Reader(self._read_thread.db, self.log, self.index)
        self._index_open.set()
        await self.indexing.open()
        self.chores.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.chores.stop()
        with suppress(StorageError):
            await self._log_thread.run(self.log.flush_cursors)
        await self._read_thread.run(self.reader.close)
        await self._index_thread.run(self.index.close)
        for thread in reversed(self._threads):
            await thread.close()

    async def on_log(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run on the log's thread: the only one that may change lanes or use their connection."""
        loop = asyncio.get_running_loop()

        def run() -> T:
            try:
                return function(*args, **kwargs)
            finally:
                # Compared here, between transactions: another thread could see one half done.
                state = [(lane, lane.end, lane.membership) for lane in self.log.lanes.values()]
                if state != self._seen:
                    self._seen = state
                    loop.call_soon_threadsafe(self._announce)

        with self.writes.one():
            return await self._log_thread.run(run)

    async def on_index(
        self, function: Callable[Concatenate[Index, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._mending(
            self._index_thread, lambda: function(self.index, *args, **kwargs)
        )

    async def read(
        self, function: Callable[Concatenate[Reader, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """It sees whatever was given to `expect`."""
        if self.index.awaited:
            await self.indexing.refresh()
        work = partial(function, self.reader, *args, **kwargs)
        return await self._mending(self._read_thread, work, is_read=True)

    async def prepare(self, draft: Draft) -> list[Prepared]:
        self.indexing.note_request()
        if len(draft.body) > _INLINE_CHARS:
            return await asyncio.to_thread(prepare, draft, self.redactor)
        return prepare(draft, self.redactor)

    async def store(
        self, shards: Sequence[Prepared], lane: str, revive: bool = False
    ) -> list[writing.Captured]:
        """On disk when this returns. The index follows by itself."""

        def write() -> list[writing.Captured]:
            replica = self.log.named(lane)
            outcomes = writing.capture(replica, shards, revive)
            restore_notes(replica, shards)
            return outcomes

        return await self.on_log(write)

    def expect(self, shard: bytes) -> None:
        """Later reads find this shard as it now stands. Its writer need not wait for the index."""
        self.index.awaited.append(shard)

    async def rebuild_index(self, unasked: bool = False) -> None:
        """Start the index afresh. `indexing.catch_up` waits until it is full again. If nobody
        expects it to be empty, a small one is refilled before any other read."""
        while not self._index_open.is_set():
            await self._index_open.wait()
        self._index_open.clear()
        self._rebuilds += 1
        try:
            await self._read_thread.run(self.reader.close)
            await self._index_thread.run(self.index.reset)
            if unasked:
                await self._index_thread.run(self.index.catch_up_if_near, OPENING_ROWS)
        finally:
            self._index_open.set()
            self.indexing.wake()

    async def _mending(
        self, thread: DatabaseThread, work: Callable[[], T], is_read: bool = False
    ) -> T:
        """The index is derived, so damage to it is mended by starting again."""
        await self._index_open.wait()
        rebuilds = self._rebuilds
        try:
            with self.reads.one() if is_read else nullcontext():
                return await thread.run(work)
        except (StaleIndex, DatabaseError, MemoryError) as error:
            if is_disk_fault(error):
                raise StorageError(f"cannot use the index ({error}): is the disk full?") from error
            if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                raise StorageError("another program has locked the databases: close it") from error
        if rebuilds == self._rebuilds:
            await self.rebuild_index(unasked=True)
        await self._index_open.wait()
        if is_read:
            await self.indexing.catch_up()
        return await thread.run(work)

    def _announce(self) -> None:
        for listener in (*self.listeners, self.indexing.wake, self.chores.wake):
            listener()

    def _open_log(self, keys: KeyFile) -> Log:
        # Room for the index by shard, all over which a batch writes. It is freed when idle.
        self._log_thread.db.execute("PRAGMA cache_size = -32000")
        log = Log(self._log_thread.db, keys)
        if not log.has_name(PERSONAL):
            log.create(PERSONAL, self.settings.device)
        return log
