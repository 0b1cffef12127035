"""Redacting what is already stored."""

import shlex
from collections.abc import Iterator
from typing import Annotated

from msgspec import Struct

from lanes.checkup import credentials
from lanes.log import erasure
from lanes.system.database import batches
from node.common.settings import about
from node.operations.context import Caller
from node.operations.registry import operation
from node.operations.requests import Request
from node.peers.network import Network
from node.peers.report import peers_of

_STEP = 100


class Redact(Request, kw_only=True):
    yes: Annotated[bool, about("Without it, only a preview")] = False


class Redacted(Struct, kw_only=True):
    found: int
    replaceable: int  # by this device
    replaced: int = 0
    ids: list[str]  # the first few that are replaceable
    warnings: list[str]


@operation("redact")
async def redact(caller: Caller, request: Redact) -> Redacted:
    """Replace the shards that today's redaction rules would change, on every device."""
    from node.operations.doctor.storage import short_ids

    vault, network = caller.vault, caller.node.network
    await network.level()  # a copy made here would outlive a forget that has not arrived yet
    await vault.chores.finish_moves()
    found = await credentials.find(vault)
    chosen = [exposed for exposed in found if exposed.replaceable]
    by_lane: dict[bytes, list[bytes]] = {}
    for exposed in chosen:
        by_lane.setdefault(exposed.lane, []).append(exposed.id)
    warnings = list(_redact_warnings(network, by_lane))
    result = Redacted(
        found=len(found), replaceable=len(chosen), ids=short_ids(chosen), warnings=warnings
    )
    if request.yes:
        for lane, ids in by_lane.items():
            for batch in batches(ids, _STEP):
                work = (vault.log, lane, batch, vault.redactor)
                result.replaced += await vault.on_log(credentials.replace, *work)
        await vault.chores.erase_due()
        await vault.indexing.catch_up()
    return result


def _redact_warnings(network: Network, by_lane: dict[bytes, list[bytes]]) -> Iterator[str]:
    peers = peers_of(network)
    for lane in [lane for lane in list(network.vault.log.lanes.values()) if lane.id in by_lane]:
        members = [peer for peer in peers if lane.name in peer.lanes]
        if members:
            yield (
                f"other devices erase {erasure.DAILY_ALLOWANCE} shards a day at once, and hide "
                f"the rest for seven days, unless "
                f"`memlane lane erase {shlex.quote(lane.name)}` is run there"
            )
        if absent := [peer.name for peer in members if not peer.connected]:
            yield (
                f"not connected: {', '.join(absent)}. Whatever was done there to these shards "
                "since the last sync, a forget too, is undone by replacing them"
            )
    if by_lane:
        yield "backups and transcripts still hold the old text: change those credentials"
