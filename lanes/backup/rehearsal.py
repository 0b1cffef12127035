"""What restoring a backup would do, worked out on a scratch copy of it before anything changes."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from lanes.backup import placing
from lanes.backup.forecast import Forecast, LaneForecast
from lanes.backup.records import Manifest, Page
from lanes.log import erasure
from lanes.log.copies import RESTORING
from lanes.log.keys import KeyFile
from lanes.log.lane import Lane
from lanes.log.lanes import PERSONAL, Log
from lanes.log.schema import connect_log
from lanes.shards import reviving
from lanes.shards.choosing import chosen_in
from lanes.storage import Storage
from lanes.system.database import DatabaseThread, batches


class Rehearsal:
    """The backup's lanes in a log of their own, which only `thread` may use."""

    def __init__(self, storage: Storage, thread: DatabaseThread, manifest: Manifest) -> None:
        self._storage, self._thread, self._manifest = storage, thread, manifest
        thread.db.execute("PRAGMA synchronous = OFF")
        self._log = Log(thread.db, KeyFile(None), storage.log.world)
        for membership in manifest.lanes:
            self._log.enter(membership)

    def receive(self, page: Page) -> None:
        kept = page.envelopes
        self._log.lanes[page.lane].receive([k.envelope for k in kept], [k.learned for k in kept])

    async def forecast(self, apart: bool) -> Forecast:
        log, found = self._storage.log, Forecast()
        for saved in self._log.lanes.values():
            here = log.lanes.get(saved.id)
            is_placed = here is not None and not here.name.startswith(RESTORING)
            if saved.id == self._manifest.lanes[0].lane and not is_placed:
                here = log.named(PERSONAL)
                samples = await self._thread.run(placing.oldest_entries, saved)
                asked = (here, saved, samples, self._manifest.time, apart)
                found.direction = await self._storage.on_log(placing.direction, *asked)
                if found.direction == "apart":
                    continue
                source, target = (
                    (here, saved) if found.direction == "into_backup" else (saved, here)
                )
                run = self._storage.on_log if source is here else self._thread.run
                # The device that made the backup may still be running, so it counts too.
                names = [member.name for member in saved.roster.devices.values()]
                found.recipients = names if target is saved else chosen_in(here).devices
                found.copied = await run(erasure.count_unforgotten, source)
            if here:
                found.lanes.append(await self._compare(here, saved))
        return found

    async def revive(self, expected: LaneForecast, lane: Lane) -> None:
        for numbers in batches(expected.forgotten_here, reviving.STEP):
            kept = await self._thread.run(self._log.reader.documents, numbers)
            await self._storage.on_log(reviving.revive, lane, kept)
            await self._storage.keep_pace()

    async def _compare(self, here: Lane, saved: Lane) -> LaneForecast:
        own, theirs = self._storage.log.reader, self._log.reader
        gone_there = await self._thread.run(reviving.forgotten_in, theirs, saved)
        gone_here = await self._storage.on_log(reviving.forgotten_in, own, here)
        return LaneForecast(
            saved.id,
            chosen_in(here, await self._storage.on_log(reviving.live_among, own, here, gone_there)),
            await self._thread.run(reviving.live_among, theirs, saved, gone_here),
            is_same_lane=here.id == saved.id,
        )


@asynccontextmanager
async def rehearsed(
    storage: Storage, manifest: Manifest, pages: Iterator[Page]
) -> AsyncIterator[Rehearsal]:
    path = storage.folder / "rehearsal.db"
    await asyncio.to_thread(_remove, path)  # A node that was killed may have left one.
    thread = DatabaseThread(partial(connect_log, path))
    try:
        await thread
        rehearsal = await thread.run(Rehearsal, storage, thread, manifest)
        while page := await thread.run(next, pages, None):
            await thread.run(rehearsal.receive, page)
            await storage.stand_aside()
        yield rehearsal
    finally:
        await thread.close()
        await asyncio.to_thread(_remove, path)


def _remove(path: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
