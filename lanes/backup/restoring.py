"""Merging a backup into a running vault. It is safe to interrupt and repeat."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack
from itertools import groupby
from pathlib import Path

from lanes.backup import placing
from lanes.backup.forecast import Choices, Forecast
from lanes.backup.records import Manifest, Page, RestoredLane
from lanes.backup.rehearsal import rehearsed
from lanes.backup.sealed import Damaged, SealedReader
from lanes.backup.target import open_backup
from lanes.log import erasure
from lanes.log.lanes import Log
from lanes.log.schema import last_row
from lanes.shards import reviving
from lanes.storage import Storage
from lanes.system.database import batches, transaction
from protocol.channel import ENVELOPES_AT_ONCE
from protocol.envelopes import envelope_id
from protocol.limits import MIB
from protocol.primitives import decode, decoder_for

# Shard ids are random, so each commit rewrites much of the log's index by shard, and small commits
# are slow. Larger ones than this would keep captures waiting.
COMMIT_BYTES = 3 * MIB

Agreement = Callable[[Forecast], Awaitable[bool]]

_manifest_decoder, _page_decoder = decoder_for(Manifest), decoder_for(Page)


async def restore(
    storage: Storage, path: Path, passphrase: str, choices: Choices, is_agreed: Agreement
) -> tuple[Manifest, list[RestoredLane]]:
    """Nothing changes, and no lane is returned, unless `is_agreed` accepts the forecast."""
    log = storage.log
    async with AsyncExitStack() as stack:
        file = stack.enter_context(await asyncio.to_thread(open_backup, path))
        reader = await asyncio.to_thread(SealedReader, file, passphrase)
        manifest = await asyncio.to_thread(_check, reader)
        await storage.settle()
        rehearsal, forecast = None, Forecast()
        if any(lane.entries or lane.others for lane in log.lanes.values()):
            pages = _joined(_pages(reader))
            rehearsal = await stack.enter_async_context(rehearsed(storage, manifest, pages))
            forecast = await rehearsal.forecast(choices.apart)
        if not await is_agreed(forecast):
            return manifest, []
        before = {lane: lane.entries for lane in log.lanes.values()}
        first_row = await storage.on_log(last_row, log.db) + 1
        await storage.on_log(placing.enter, log, manifest)
        pages = _joined(_pages(reader))
        while page := await asyncio.to_thread(next, pages, None):
            await storage.on_log(_merge, log, page)
            await storage.stand_aside()
        homes = await placing.settle(storage, manifest, choices)
        home_of = {saved.lane: home for saved, home in zip(manifest.lanes, homes, strict=True)}
        for expected in forecast.lanes:
            lane = home_of[expected.id]
            if choices.keep and expected.is_same_lane:
                braked = await storage.on_log(erasure.braked_rows, lane)
                for rows in batches([row for row in braked if row >= first_row], reviving.STEP):
                    await storage.on_log(reviving.rescue, lane, rows)
            if choices.revive and rehearsal:
                await rehearsal.revive(expected, lane)
    await storage.take_own_keys()
    await storage.settle()
    outcomes = (storage.on_log(_outcome, log, lane.id, before.get(lane, 0)) for lane in homes)
    return manifest, [await outcome for outcome in outcomes]


def _check(reader: SealedReader) -> Manifest:
    """Read to the end, so that a bad file changes nothing."""
    manifest: Manifest = decode(_manifest_decoder, reader.read() or b"", "backup")
    lanes = {membership.lane for membership in manifest.lanes}
    if any(page.lane not in lanes for page in _pages(reader)):
        raise Damaged("has a lane without its keys")
    return manifest


def _pages(reader: SealedReader) -> Iterator[Page]:
    reader.rewind()
    reader.read()  # This is the manifest.
    for message in iter(reader.read, None):
        yield decode(_page_decoder, message, "backup")


def _joined(pages: Iterator[Page]) -> Iterator[Page]:
    for lane, run in groupby(pages, lambda page: page.lane):
        batch, size = [], 0
        for kept in (kept for page in run for kept in page.envelopes):
            batch.append(kept)
            size += kept.envelope.size
            if size >= COMMIT_BYTES or len(batch) == ENVELOPES_AT_ONCE:
                yield Page(lane, batch)
                batch, size = [], 0
        if batch:
            yield Page(lane, batch)


def _merge(log: Log, page: Page) -> None:
    """A page is stored as a peer's envelopes are, so tombstones and roles apply to it."""
    lane = placing.lane_of(log, page.lane)
    arrived = {envelope_id(kept.envelope.header): kept.arrived for kept in page.envelopes}
    new = [(arrived[identifier], identifier) for identifier in lane.absent(list(arrived))]
    if lane.id in arrived:  # A lane's founder has stored this one already.
        new.append((arrived[lane.id], lane.id))
    first_row = last_row(log.db) + 1
    lane.receive([k.envelope for k in page.envelopes], [k.learned for k in page.envelopes])
    erasure.brake_from(lane, first_row)  # A restore may hide shards, but never erases them.
    with transaction(log.db):
        log.db.executemany("UPDATE envelope SET learned = min(learned, ?) WHERE id = ?", new)


def _outcome(log: Log, lane_id: bytes, entries_before: int) -> RestoredLane:
    lane = placing.lane_of(log, lane_id)
    waiting = len(erasure.braked_rows(lane))
    added = lane.entries - entries_before
    return RestoredLane(lane.name, added, lane.role_name, waiting, lane.roster.contested)
