"""Replacing a damaged log with all that is readable in it. No node may be running.

An envelope is stored only after its parents, so one that is lost strands all that came later. Peers
can fill the gap, so the work has two steps, with a sync between them:

1. `replace_log` stores each envelope whose ancestors are all there.
2. `restate` stores those that the sync has freed, and writes the remaining shards again as copies.
"""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from msgspec import Struct, structs

from lanes.checkup.findings import KEPT_PREFIX, UNFINISHED_SALVAGE
from lanes.checkup.remains import Remains, Signed, read_home, source_in
from lanes.index.bookmarks import BookmarkFile
from lanes.log import members, opening
from lanes.log.keys import KeyFile
from lanes.log.lane import Lane
from lanes.log.lanes import Log
from lanes.log.reader import Trail
from lanes.log.schema import connect_log
from lanes.shards.copying import copy
from lanes.shards.writing import trails_of
from lanes.system.database import DatabaseError, remove_database, transaction
from lanes.system.files import rename_over
from protocol.entries import Kind
from protocol.errors import MemlaneError, Rejected
from protocol.facts import Role
from protocol.limits import MIB
from protocol.merge import Stored, merge

_BATCH_ENVELOPES, _BATCH_BYTES = 512, 3 * MIB


class Salvage(Struct):
    kept: str | None  # This is the folder that has the damaged file, if there was a file.
    unreadable: int  # entries
    needs_peers: bool


def replace_log(folder: Path) -> Salvage:
    keys, remains = read_home(folder)
    path, new, kept = folder / opening.LOG, folder / "log.db.new", None
    with _reporting(folder):
        remove_database(new)
        try:
            with closing(connect_log(new)) as db:
                log = Log(db, KeyFile(folder / opening.KEYS))
                for lane in log.lanes.values():
                    _store_signed(remains, lane)
                    if lane.roster.revokes:
                        _store_signed(remains, lane)
                    if remains.log.is_sole_member(remains.log.lanes[lane.id]):
                        _store_copies(remains, lane)
                with closing(BookmarkFile(folder, keys.index_key, db, lambda _: None)) as bookmarks:
                    bookmarks.drop_those_of_the_log()
            kept = _keep(folder)
            remove_database(folder / "index.db")
            for suffix in ("-wal", "-shm"):
                Path(f"{path}{suffix}").unlink(missing_ok=True)
            rename_over(new, path)
            (folder / opening.RESCUED).unlink(missing_ok=True)
        finally:
            remove_database(new)
    is_shared = not all(map(remains.log.is_sole_member, remains.log.lanes.values()))
    return Salvage(str(kept) if kept else None, remains.unreadable, is_shared)


def restate(folder: Path) -> int:
    """Finish a salvage, and return how many shards are left for other members to supply."""
    marker, waiting = folder / UNFINISHED_SALVAGE, 0
    if not marker.exists():
        return 0
    with _reporting(folder), closing(connect_log(folder / opening.LOG)) as db:
        log = opening.open_log(folder, db, opening.open_keys(folder))
        remains = Remains(folder / marker.read_text() / opening.LOG, log.key_file.keys)
        for lane in log.lanes.values():
            _store_signed(remains, lane)
            waiting += _store_copies(remains, lane)
            _store_signed(remains, lane)
        marker.unlink()
    return waiting


@contextmanager
def _reporting(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, DatabaseError) as error:
        raise MemlaneError(
            f"cannot write in {folder} ({error}): make room for two more copies of {opening.LOG}, "
            "and run `memlane doctor --salvage` again. `memlane export` needs no room there"
        ) from error


def _keep(folder: Path) -> Path | None:
    """The damaged file is copied, so that no crash leaves the home without a log."""
    source = source_in(folder)
    suffixes = [each for each in ("", "-wal") if Path(f"{source}{each}").exists()]
    if not suffixes:
        return None
    kept = Path(mkdtemp(prefix=time.strftime(f"{KEPT_PREFIX}%Y%m%d-"), dir=folder))
    for suffix in suffixes:
        target = kept / f"{opening.LOG}{suffix}"
        try:
            shutil.copy(f"{source}{suffix}", target)
        except OSError:  # The disk cannot read a sector, or has no room: a second name will do.
            target.unlink(missing_ok=True)
            os.link(f"{source}{suffix}", target)
        with target.open("rb+") as file:
            os.fsync(file.fileno())
    (folder / UNFINISHED_SALVAGE).write_text(kept.name)
    return kept


def _store_signed(remains: Remains, lane: Lane) -> None:
    """Store each envelope that has its parents, as it was signed and with its times.

    A held envelope waits until the lane knows of its author's revoke. If that revoke is stranded
    and has to be signed again, it would otherwise follow the envelope, and so let it count.
    """
    held = remains.held(remains.log.lanes[lane.id])
    found = [
        each
        for each in remains.envelopes[lane.id]
        if each.id not in held or each.header.author in lane.roster.revokes
    ]
    absent = {*lane.absent([i for each in found for i in (each.id, *each.header.parents)])}
    batch: list[Signed] = []
    size = 0
    for each in found:
        if absent.isdisjoint(each.header.parents):
            absent.discard(each.id)
            batch.append(each)
            size += sum(entry.size for entry in each.header.entries) << 10
        if len(batch) == _BATCH_ENVELOPES or size >= _BATCH_BYTES:
            _receive(remains, lane, batch)
            batch, size = [], 0
    _receive(remains, lane, batch)


def _receive(remains: Remains, lane: Lane, batch: list[Signed]) -> None:
    loaded = [remains.load(each) for each in batch]
    try:
        lane.receive([envelope for envelope, _ in loaded], [learned for _, learned in loaded])
    except Rejected:  # An envelope that the lane refuses must not keep out those after it.
        for envelope, learned in loaded:
            with suppress(Rejected):
                lane.receive([envelope], [learned])
    with transaction(lane.db):
        times = [(each.arrived, each.id) for each in batch]
        lane.db.executemany("UPDATE envelope SET learned = min(learned, ?) WHERE id = ?", times)


def _store_copies(remains: Remains, lane: Lane) -> int:
    """Write the stranded shards again. Return how many this device may not write."""
    old, me = remains.log.lanes[lane.id], lane.identity.public
    stranded = {*lane.absent([each.id for each in remains.envelopes[lane.id]]), *remains.adopted}
    if lane.role == Role.ADMIN and not old.roster.contested:
        # This comes first, so that the copies are sealed under a key that those members lack.
        for member in old.roster.revokes.keys() & lane.roster.members.keys() - {me}:
            members.revoke(lane, member)
    # A copy is this device's own, which a writer's later forget would not reach. So a writer's
    # shards are left for it to supply, and so are those whose author is unknown and may be one.
    writers = {k for k, member in old.roster.members.items() if member.role == Role.WRITER} - {me}
    may_write = lane.id_key and lane.role in (Role.WRITER, Role.ADMIN)

    def may_copy(entry: Stored) -> bool:
        if entry.rank[1] in remains.adopted:
            return lane.role == Role.ADMIN and not writers
        return entry.author == me or (lane.role == Role.ADMIN and entry.author not in writers)

    waiting: set[bytes] = set()
    for trails in remains.trails(old) if stranded and old.id_key else ():
        chosen = []
        for trail in trails:
            if any(entry.rank[1] in stranded for entry in trail.entries) and not _is_braked(trail):
                own = structs.replace(trail, entries=[*filter(may_copy, trail.entries)])
                is_live, stays_live = (merge(each.entries) is not None for each in (trail, own))
                if may_write and is_live == stays_live:
                    chosen.append(own)
                elif is_live:
                    waiting.add(trail.id)
        if chosen:
            copy(chosen, lane)
    present = trails_of(lane, [*waiting]).values()
    return len(waiting) - sum(merge(trail.entries) is not None for trail in present)


def _is_braked(trail: Trail) -> bool:
    """A copy of another device's tombstone would erase at once what the brake has kept."""
    me = trail.lane.identity.public
    is_kept = any(entry.kind == Kind.CAPTURE and entry.plain for entry in trail.entries)
    is_foreign = any(entry.kind == Kind.FORGET and entry.author != me for entry in trail.entries)
    return is_kept and is_foreign and merge(trail.entries) is None
