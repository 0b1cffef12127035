"""Shards in bulk: scan, import and export."""

import os
from collections.abc import AsyncIterator

import msgspec

from lanes.index.views import shard_fields
from lanes.log.reader import LogReader
from lanes.log.walking import shards_after, side_thread
from lanes.system.database import Connection
from node.common import times
from node.importing import Report, ToolSummary
from node.operations.context import Caller
from node.operations.registry import operation
from node.operations.requests import Export, Import, Request, Scan
from protocol.entries import Sensitivity
from protocol.errors import InvalidInput, NotAllowed
from protocol.facts import Role
from protocol.merge import merge

_encode_lines = msgspec.json.Encoder().encode_lines


class Sources(msgspec.Struct):
    sources: dict[str, ToolSummary]
    scanned: bool
    watching: bool


@operation("scan")
async def scan(caller: Caller, request: Scan) -> Report:
    """Import what is new in the agents' histories. Returns when it is searchable by keyword."""
    report = await caller.node.histories.scan(request.tools, request.dry_run, request.variables)
    if not request.dry_run:
        await caller.vault.indexing.catch_up()
    return report


@operation("sources")
async def sources(caller: Caller, request: Request) -> Sources:
    """Say what was found in each agent's history."""
    scanned = await caller.importer.has_scanned()
    return Sources(await caller.importer.summary(), scanned, scanned and caller.node.settings.watch)


@operation("import", for_tenants=True)
async def import_(caller: Caller, request: Import) -> Report:
    """Import JSON Lines, a chat export, Markdown or a video's captions."""
    caller.vault.log.named(request.lane).require(Role.WRITER, "import")
    if request.path is None and request.lines is not None:
        report = await caller.importer.import_lines(request.lines, request.lane, request.first_line)
    elif request.path is None or request.lines is not None:
        raise InvalidInput("give either a path or lines to import")
    elif caller.owner_of is None:
        raise NotAllowed("a tenant cannot read the server's files: send `lines`")
    elif "://" in request.path or os.path.isabs(request.path):
        report = await caller.importer.import_path(request.path, request.lane)
    else:
        raise InvalidInput("the path to import must be absolute")
    await caller.vault.indexing.catch_up()
    return report


@operation("export", for_tenants=True)
async def export(caller: Caller, request: Export) -> AsyncIterator[bytes]:
    """Give every live shard, as JSON Lines that `import` reads back."""
    log = caller.vault.log
    await caller.vault.chores.finish_moves()
    lanes = [log.named(request.lane)] if request.lane is not None else list(log.lanes.values())

    readable = {lane.number: lane for lane in lanes if lane.id_key}

    def page(db: Connection, after: int) -> tuple[int | None, bytes]:
        last, trails = shards_after(LogReader(db, readable), after)
        rows, now = [], times.now()
        for trail in trails:
            if (shard := merge(trail.entries)) and not shard.retraction:
                fields = shard_fields(trail, shard, now, Sensitivity.SECRET)
                rows.append(fields | {"utility": shard.content.utility})  # the prior, undecayed
        return last, _encode_lines(rows)

    async def pages() -> AsyncIterator[bytes]:
        after: int | None = 0
        async with side_thread(caller.vault) as thread:
            while after is not None:
                await caller.vault.indexing.stand_aside()
                after, lines = await thread.run(page, thread.db, after)
                yield lines

    return pages()
