"""The log and the index of one memory: their threads, and the work that keeps them in step.

Only `lanes` uses this. Everything above it calls the vault's verbs, which know when to wait.

- A write is acknowledged once the log has it on disk. The index follows by itself.
- Reads go before the index's steps and before long work, since all share the interpreter's lock.
- Long work reads the index on a thread of its own, so no request queues behind it.
- Embedding and tidying wait for a quiet moment.
- Erasing takes the words out of the index first, because that needs the text in the log.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from msgspec import Struct

from lanes.index.follower import Index
from lanes.index.reader import Reader
from lanes.intake.redaction import Redactor
from lanes.log import copies, opening, recovery
from lanes.log.keys import KeyFile
from lanes.log.lane import Lane
from lanes.log.lanes import PERSONAL, Log
from lanes.log.reader import LogReader
from lanes.log.threads import LogFile, LogThread
from lanes.log.walking import Visitor, shards_after
from lanes.search import StaleIndex
from lanes.search.models import Loader
from lanes.shards import absorbing
from lanes.system import allocator, precedence
from lanes.system.database import (
    DatabaseError,
    DatabaseThread,
    StorageError,
    integrity,
    is_corruption,
    is_disk_fault,
    is_locked,
    release_cache,
    truncate_journal,
)
from lanes.system.supervisor import Supervisor
from lanes.system.waiting import UnderWay, is_set_within
from protocol.errors import MemlaneError

logger = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

# Times are in seconds.
GATHERING = 0.02  # The index waits this long, so that a run of captures shares one commit.
QUIET = 0.05  # After this long without a request, embedding may take the index's thread.
LONGEST_DEFERRAL = 0.5  # Under constant requests, embedding still takes a step this often.
SETTLED = 2.0  # After this long without work, caches are freed.
WRITE_PRIORITY = 0.004  # A request waits this long for an arrival, or for a push to peers.
READ_PRIORITY = 0.2  # Other work waits this long for a read.
HOUSEKEEPING = 5.0
OPENING_ROWS = 20_000  # A backlog this short is worth waiting for, to give whole answers.
PACE_ENTRIES = 2000
ERASED_AT_ONCE = 500
TRUNCATE_TRIES = 10  # Each try waits briefly for readers. Housekeeping tries again after that.
NOTICE_SECONDS = 86_400  # The user is told of a repair for this long.
UNCLEARED = (
    "forgotten text may still be in log.db-wal or index.db-wal, because another program is reading "
    "those databases: close it, and the node clears them within seconds"
)


class VaultSettings(Struct, frozen=True):
    device: str
    redact_patterns: tuple[str, ...] = ()
    embedding_model: str = ""
    model_folder: Path | None = None  # This keeps the built-in model, if its package is absent.


class Storage:
    """Open it with `async with`. Each listener is called on the event loop when a lane changes."""

    log: Log
    index: Index
    reader: Reader
    _surveyor: Reader

    def __init__(self, folder: Path, settings: VaultSettings) -> None:
        self.folder, self.settings = folder, settings
        self.redactor = Redactor(settings.redact_patterns)
        self.models = Loader(settings.embedding_model, settings.model_folder)
        self.supervisor = Supervisor()
        self.listeners: list[Callable[[], None]] = [self._wake_index, self._wake_chores]
        self.accessed: list[int] = []  # documents that were read, and are not counted yet
        self.copied: tuple[int, int] | None = None  # entries done, and in all
        self._notices: dict[str, float] = {}
        self._file = LogFile(folder / opening.LOG, partial(self.supervisor.failed, opening.LOG))
        self._log_thread = LogThread(self._file)
        others = [DatabaseThread(self._file.connect) for _ in range(3)]
        self._index_thread, self._read_thread, self._survey_thread = others
        self._threads = [self._log_thread, *others]
        self._reads, self._writes = UnderWay(), UnderWay()
        self._index_open, self._index_wake, self._log_wake, self._copy_wake = (
            asyncio.Event() for _ in range(4)
        )
        self._stepping, self._erasing, self._copying = (asyncio.Lock() for _ in range(3))
        self._active_at = self._asked_at = self._long_work_at = 0.0
        self._is_indexing = self._is_behind = True
        self._journals_dirty = True  # An earlier run may have died before it truncated them.
        self._rested_after: float | None = None
        self._rebuilds = 0
        self._innocent_of: tuple[int, str] | None = None
        self._announced: object = None
        self._tended: object = None

    async def __aenter__(self) -> "Storage":
        keys = await asyncio.to_thread(self._open_keys)
        try:
            for thread in self._threads:
                await thread
            self.log = await self._log_thread.run(self._open_log, keys)
            where = (self.folder / "index.db", keys.keys.index_key, self._index_thread.db)
            self.index = await self._index_thread.run(
                Index, *where, self.log.by_number, self.models, self._tell
            )
        except BaseException as error:
            for thread in self._threads:
                await thread.close()
            if isinstance(error, DatabaseError):
                if not (is_disk_fault(error) or is_locked(error)):
                    raise opening.DamagedLog(self._file.path, error) from error
                reason = f"cannot open the databases in {self.folder}: {error}"
                raise MemlaneError(reason) from error
            raise
        self.reader = Reader(self._read_thread.db, self.log, self.index)
        self._surveyor = Reader(self._survey_thread.db, self.log, self.index)
        self._index_open.set()
        with suppress(MemlaneError):  # The index's own job reports it.
            await self.on_index(Index.catch_up_if_near, OPENING_ROWS)
        start = self.supervisor.start
        start("index", self._index_until_done, self._wait_for_index_work)
        start("log", self._keep_house, partial(is_set_within, self._log_wake, HOUSEKEEPING))
        start("copy", self.finish_copies, self._copy_wake.wait)
        start("memory", self._rest_if_idle, partial(asyncio.sleep, SETTLED))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.supervisor.stop()
        with suppress(StorageError):
            await self._log_thread.run(self.log.flush_cursors)
        await self._read_thread.run(self._file.rescue_if_deleted, self._read_thread.db)
        await self._close_readers()
        await self._index_thread.run(self.index.close)
        for thread in reversed(self._threads):
            await thread.close()

    # The threads.

    async def on_log(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run on the log's thread, which alone may change lanes or use their connection."""
        loop = asyncio.get_running_loop()

        def run() -> T:
            try:
                return function(*args, **kwargs)
            finally:
                # This is compared between transactions. Another thread could see one half done.
                state = [(lane, lane.end, lane.membership) for lane in self.log.lanes.values()]
                if state != self._announced:
                    self._announced = state
                    for listener in self.listeners:
                        loop.call_soon_threadsafe(listener)

        with self._writes.one():
            return await self._log_thread.run(run)

    async def on_index(
        self, function: Callable[Concatenate[Index, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        work = partial(function, self.index, *args, **kwargs)
        return await self._repairing(self._index_thread, work)

    async def read(
        self, function: Callable[Concatenate[Reader, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run a query on the reader's thread, once the index has every acknowledged write and
        whatever has just arrived. It never waits for a long backlog."""
        await self.let_writes_finish()
        await self._index_arrivals()
        return await self.peek(function, *args, **kwargs)

    async def peek(
        self, function: Callable[Concatenate[Reader, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Read without counting as a request, so that polling does not hold up embedding."""
        if self.index.awaited:
            await self._refresh_index()
        work = partial(function, self.reader, *args, **kwargs)
        return await self._repairing(self._read_thread, work)

    async def survey(
        self, function: Callable[Concatenate[Reader, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Like `read`, for one that may take long. It has a reader of its own, and must not
        rank, since the caches for ranking belong to the other one."""
        await self._index_arrivals()
        if self.index.awaited:
            await self._refresh_index()
        await self.stand_aside()
        work = partial(function, self._surveyor, *args, **kwargs)
        return await self._repairing(self._survey_thread, work)

    @asynccontextmanager
    async def side_thread(self) -> AsyncIterator[DatabaseThread]:
        """A thread for one long pass over the log, behind which no capture or recall queues."""
        thread = LogThread(self._file)
        try:
            await thread
            yield thread
        finally:
            await thread.close()

    async def require_sound_log(self) -> None:
        """This reads the whole file, so it is for work that must not succeed past a bad page."""
        async with self.side_thread() as thread:
            if problems := await thread.run(integrity, thread.db):
                raise self._file.damaged(problems[0])

    async def visit_shards(self, *visitors: Visitor, only: str | None = None) -> None:
        """Show each shard that this device can read to the visitors, on a side thread. With `only`,
        which names a lane, the others' shards are not even opened."""
        readable = (lane for lane in self.log.lanes.values() if lane.id_key)
        lanes = {lane.number: lane for lane in readable if only in (None, lane.name)}

        def step(after: int) -> int | None:
            last, trails = shards_after(LogReader(thread.db, lanes), after, past_damage=True)
            for trail, visit in product(trails, visitors):
                visit(trail)
            return last

        row: int | None = 0
        async with self.side_thread() as thread:
            while row is not None:
                await self.stand_aside()
                row = await thread.run(step, row)

    # The waits.

    @property
    def is_index_failing(self) -> bool:
        return "index" in self.supervisor.faults

    @property
    def notices(self) -> list[str]:
        """What was mended lately without being asked for. These are not faults any more."""
        since = time.time() - NOTICE_SECONDS
        return [said for said, when in self._notices.copy().items() if when > since]

    @property
    def has_uncleared_journals(self) -> bool:
        return "journals" in self.supervisor.faults

    def expect(self, shard: bytes) -> None:
        """Make later reads find this shard as it now stands, even ahead of a long backlog."""
        self.index.awaited.append(shard)

    def note_request(self) -> None:
        self._active_at = self._asked_at = time.monotonic()

    async def let_writes_finish(self) -> None:
        self.note_request()
        await self._writes.wait(WRITE_PRIORITY)

    async def catch_up(self) -> None:
        """Return when all that the log holds now is searchable."""
        goal = await self.peek(lambda reader: reader.index.goal(reader.log.db))
        while not self.index.has_reached(goal) and await self._step():
            pass

    async def settle(self) -> None:
        """Return when all copying and erasing is done, and the result is searchable."""
        await self.finish_copies()
        await self._tend_lanes()
        await self.finish_copies()
        await self.erase_due()
        await self.catch_up()

    async def stand_aside(self) -> None:
        """Call between the steps of long work. Reads pass, and embedding is kept for later."""
        self._long_work_at = time.monotonic()
        await self._reads.wait(READ_PRIORITY)

    async def keep_pace(self) -> None:
        """Call between long writes. The index takes what was just sealed while it is in memory."""
        await self.stand_aside()
        lanes = self.log.lanes.values()
        while any(len(lane.just_sealed) > PACE_ENTRIES for lane in lanes):
            if not await self._step():
                for lane in lanes:
                    lane.just_sealed.clear()

    # The background work. A verb calls these too, when it must not return before they are done.

    async def erase_due(self) -> None:
        async with self._erasing:
            self._log_wake.clear()
            for lane in self.log.lanes.values():
                lane.has_doomed = False
            while rows := await self.on_log(self.log.due_rows, ERASED_AT_ONCE):
                self._journals_dirty = True
                while await self.on_index(Index.purge, rows):
                    await self.stand_aside()
                await self.on_log(self.log.erase, rows)
            await self._clear_journals()

    async def finish_copies(self) -> None:
        """Return when no lane that has arrived is still being copied into, or erased."""
        async with self._copying:
            self._copy_wake.clear()
            for lane in self.log.lanes.values():
                await self._copy_into(lane)
            for lane in self.log.by_number.values():
                if lane.membership.erasing:
                    await self._erase_lane(lane)

    async def take_own_keys(self) -> None:
        """A lane that takes a new key is a new object, so no copy may be under way."""
        async with self._copying:
            await self.on_log(copies.take_own_keys, self.log, self.settings.device)

    async def rebuild_index(self, why: str = "") -> None:
        """Start the index afresh. `catch_up` waits until it is full again. `why` is given if
        nobody asked for this, and a small index is then refilled before any other read."""
        while not self._index_open.is_set():
            await self._index_open.wait()
        self._index_open.clear()
        self._rebuilds += 1
        try:
            await self._close_readers()
            await self._index_thread.run(self.index.reset, why)
            if why:
                await self._index_thread.run(self.index.catch_up_if_near, OPENING_ROWS)
        finally:
            self._index_open.set()
            self._wake_index()

    def embed_anew(self) -> None:
        """Call when a model has arrived, so that embedding starts without waiting for a write."""
        self._index_wake.set()

    async def _close_readers(self) -> None:
        await self._survey_thread.run(self._surveyor.close)
        await self._read_thread.run(self.reader.close)

    def _wake_index(self) -> None:
        self._is_behind, self._active_at = True, time.monotonic()
        self._index_wake.set()

    def _wake_chores(self) -> None:
        lanes = self.log.by_number.values()
        if any(lane.has_doomed for lane in lanes) or self._tended != self._rosters():
            self._log_wake.set()
        if any(lane.membership.absorbs or lane.membership.erasing for lane in lanes):
            self._copy_wake.set()

    async def _index_arrivals(self) -> None:
        if self._is_behind and not self.index.is_busy and not self.index.queued:
            await self._refresh_index()

    async def _refresh_index(self) -> None:
        try:
            await self.on_index(Index.refresh)
        except MemlaneError as error:  # What is indexed already can still be read.
            self.supervisor.failed("index", error)
            self._wake_index()

    async def _step(self) -> bool:
        """Steps are taken one at a time, so that no request waits behind several."""
        async with self._stepping:
            await self._reads.wait(READ_PRIORITY)
            if self.index.awaited:
                await self.on_index(Index.refresh)
            stepped = await self.on_index(Index.step)
            self.supervisor.recovered("index")
            return stepped

    async def _index_until_done(self) -> None:
        """Keywords come first. Embedding and tidying fill the gaps between requests."""
        wake, stepped_at, self._is_indexing = self._index_wake, time.monotonic(), True
        wake.set()
        while self._is_indexing:
            if wake.is_set():
                if time.monotonic() < self._asked_at + GATHERING:
                    await asyncio.sleep(GATHERING)
                wake.clear()
                while await self._step():
                    stepped_at = time.monotonic()
                self._is_behind = wake.is_set()
            now = time.monotonic()
            is_quiet = now > max(self._active_at + QUIET, self._long_work_at + LONGEST_DEFERRAL)
            if not is_quiet and now - stepped_at < LONGEST_DEFERRAL:
                await is_set_within(wake, QUIET)
                continue
            await self._reads.wait(READ_PRIORITY)
            accessed, self.accessed = self.accessed, []
            self._is_indexing = await self.on_index(Index.improve, accessed)
            stepped_at = time.monotonic()

    async def _wait_for_index_work(self) -> None:
        if not await is_set_within(self._index_wake, SETTLED):
            await self.on_index(Index.truncate_journal)  # It may hold what became secret.
            while not await is_set_within(self._index_wake, 60) and not self.accessed:
                pass

    async def _copy_into(self, lane: Lane) -> None:
        row: int | None = 0
        while lane.membership.absorbs and lane.role is not None and row is not None:
            source = self.log.lanes.get(lane.membership.absorbs.lane)
            done = (self.copied[0] + absorbing.STEP_ROWS) if self.copied else 0
            self.copied = (done, max(source.entries if source else 0, done))
            row = await self.on_log(absorbing.absorb_some, self.log, lane, row)
            await self.keep_pace()
        self.copied = None

    async def _erase_lane(self, lane: Lane) -> None:
        while await self.on_index(Index.purge_some_of, lane):
            await self.stand_aside()
        while await self.on_log(self.log.erase_some_of, lane):
            await self.stand_aside()
        self._journals_dirty = True
        await self.on_index(Index.save_progress)
        await self._clear_journals()

    def _rosters(self) -> object:
        return [(lane.roster, lane.membership) for lane in self.log.lanes.values()]

    async def _tend_lanes(self) -> None:
        """Do what follows from a change of members, or of this device's lanes."""

        def tend() -> None:
            if self._tended != (rosters := self._rosters()):
                recovery.cover(self.log)
                absorbing.clear_deserted(self.log)
                self._tended = rosters

        await self.on_log(tend)

    async def _keep_house(self) -> None:
        await self.erase_due()
        await self._tend_lanes()
        await self.on_log(self.log.flush_cursors)
        await self.on_log(self.log.keep_keys)

    async def _rest_if_idle(self) -> None:
        """Give memory back, once after each burst of work."""
        is_idle = not self._is_indexing and time.monotonic() > self._active_at + SETTLED
        if is_idle and self._rested_after != self._active_at:
            self._rested_after = self._active_at
            await self.on_log(release_cache, self.log.db)
            await self.on_index(Index.rest)
            await self.peek(Reader.rest)
            await self._survey_thread.run(self._surveyor.rest)
            allocator.give_back()

    async def _clear_journals(self) -> None:
        while self._journals_dirty and await self.on_index(Index.scrub):
            await self.stand_aside()
        for _ in range(1 if self.has_uncleared_journals else TRUNCATE_TRIES):
            if self._journals_dirty:
                index_done = await self.on_index(Index.truncate_journal)
                log_done = await self.on_log(truncate_journal, self.log.db)
                self._journals_dirty = not (index_done and log_done)
        if self._journals_dirty:
            self.supervisor.failed("journals", MemlaneError(UNCLEARED))
        else:
            self.supervisor.recovered("journals")

    async def _repairing(self, thread: DatabaseThread, work: Callable[[], T]) -> T:
        """The index is derived from the log, so damage to it is repaired by starting again."""

        is_read = thread is self._read_thread

        def checked() -> T:
            with precedence.urgent() if is_read else nullcontext():
                self._file.require_in_place()
                return work()

        async def attempt() -> T:
            with self._reads.one() if is_read else nullcontext():
                return await thread.run(checked)

        await self._index_open.wait()
        rebuilds = self._rebuilds
        try:
            return await attempt()
        except StaleIndex:
            why = "no longer matched the log's text"
        except (DatabaseError, MemoryError) as error:
            why = "was damaged"
            if rebuilds == self._rebuilds and not await self._is_index_to_blame(error):
                raise await self._explained(error) from error
        try:
            if rebuilds == self._rebuilds:
                await self.rebuild_index(why)
            await self._index_open.wait()
            if thread is not self._index_thread:
                await self.catch_up()
            return await attempt()
        except (DatabaseError, MemoryError) as error:
            raise await self._explained(error) from error

    async def _is_index_to_blame(self, error: Exception) -> bool:
        """Checking reads the whole file, so an error that keeps coming back is checked once."""
        if self._innocent_of == (self._rebuilds, repr(error)):
            return False
        if await self._index_thread.run(self.index.is_damaged, error):
            return True
        self._innocent_of = (self._rebuilds, repr(error))
        return False

    async def _explained(self, error: Exception) -> MemlaneError:
        """Say why work failed on a sound index. Such work reads the log too."""
        if is_disk_fault(error):
            return StorageError(f"cannot use the index ({error}): is the disk full?")
        if is_locked(error):
            return StorageError("another program has locked the databases: close it")
        if is_corruption(error):
            async with self.side_thread() as thread:
                problems = [] if self._file.is_damaged else await thread.run(integrity, thread.db)
            if problems or self._file.is_damaged:
                return self._file.damaged(error)
        logger.error("an operation on the index failed", exc_info=error)
        return StorageError(
            f"the index failed ({error}), which is a bug in memlane that node.log describes: "
            "`memlane doctor --rebuild-index` may get past it"
        )

    def _tell(self, notice: str) -> None:
        self._notices[notice] = time.time()

    def _open_keys(self) -> KeyFile:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        keys = opening.open_keys(self.folder)
        opening.require_log(self.folder, keys.keys)
        return keys

    def _open_log(self, keys: KeyFile) -> Log:
        # A batch writes all over the log's index by shard, so that needs room. It is freed at rest.
        self._log_thread.db.execute("PRAGMA cache_size = -32000")
        log = opening.open_log(self.folder, self._log_thread.db, keys)
        if not log.has_name(PERSONAL):
            log.create(PERSONAL, self.settings.device)
        if keys.is_from_copy:
            said = f"{keys.path} was damaged, and is mended from its copy: check this disk"
            logger.warning(said)
            self._tell(said)
        with suppress(MemlaneError):  # Housekeeping tries again, and reports a full disk.
            keys.mend()
        with suppress(MemlaneError, DatabaseError):  # On a full disk, the next start does it.
            copies.notice_copy(log, self.folder, self.settings.device)
            copies.take_own_keys(log, self.settings.device)
        return log
