"""Redacting what is already stored."""

import shlex
from collections.abc import Iterator
from typing import Annotated

from msgspec import Struct

from lanes.vault import DAILY_ALLOWANCE
from node.common.settings import about
from node.operations.context import Caller
from node.operations.doctor.storage import short_ids
from node.operations.registry import operation
from node.operations.requests import Request
from node.peers.catching_up import CatchingUp
from node.peers.network import Network
from node.peers.report import peers_of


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
    vault, network = caller.vault, caller.node.network
    await CatchingUp(network).run()  # A copy made here would outlive a forget that is on its way.
    found = await vault.care.find_credentials()
    chosen = [exposed for exposed in found if exposed.replaceable]
    return Redacted(
        found=len(found),
        replaceable=len(chosen),
        ids=short_ids(chosen),
        warnings=list(_redact_warnings(network, {exposed.lane for exposed in chosen})),
        replaced=await vault.care.redact(chosen) if request.yes else 0,
    )


def _redact_warnings(network: Network, lanes: set[str]) -> Iterator[str]:
    peers = peers_of(network)
    for lane in sorted(lanes):
        members = [peer for peer in peers if lane in peer.lanes]
        if members:
            yield (
                f"other devices erase {DAILY_ALLOWANCE} shards a day at once, and hide the rest "
                f"for seven days, unless `memlane lane erase {shlex.quote(lane)}` is run there"
            )
        if absent := [peer.name for peer in members if not peer.connected]:
            yield (
                f"not connected: {', '.join(absent)}. Whatever was done there to these shards "
                "since the last sync, a forget too, is undone by replacing them"
            )
    if lanes:
        yield "backups and transcripts still hold the old text: change those credentials"
