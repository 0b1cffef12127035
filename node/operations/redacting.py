"""Redacting what is already stored: by today's rules, or one text that the user gives."""

import hmac
import secrets
from typing import Annotated

from msgspec import Meta

from node.common.settings import about
from node.common.text import count
from node.operations.context import Caller
from node.operations.doctor.storage import short_ids
from node.operations.forgetting import brake_note, unsearched
from node.operations.plans import Confirmable, Planned, Planner, listed
from node.operations.registry import operation
from node.peers.catching_up import CatchingUp
from node.peers.report import peers_of
from protocol.errors import InvalidInput

SHORTEST_TEXT = 4
# A plan's id depends on the text, under this key so that the id cannot confirm a guess at it.
_PLAN_KEY = secrets.token_bytes()


class Redact(Confirmable, kw_only=True):
    text: (
        Annotated[str, Meta(max_length=16_384), about("By default, what today's rules find")] | None
    ) = None


class Redacted(Planned, kw_only=True):
    found: int
    replaceable: int  # by this device
    redacted: int = 0
    replaced: int = 0  # the same number
    ids: list[str]  # the first few that are replaceable


@operation("redact")
async def redact(caller: Caller, request: Redact) -> Redacted:
    """Replace the shards that hold a credential with redacted copies, on every device."""
    text = None if request.text is None else request.text.strip()
    if text is not None and len(text) < SHORTEST_TEXT:
        raise InvalidInput(f"the text to redact needs at least {SHORTEST_TEXT} characters")
    vault, network, planner = caller.vault, caller.node.network, Planner(request)
    await CatchingUp(network).run()  # A copy made here would outlive a forget that is on its way.
    found = await vault.choose.exposed(text)
    chosen = [exposed for exposed in found if exposed.replaceable]
    keyed = hmac.digest(_PLAN_KEY, (text or "").encode(), "sha256")
    planner.notes += await unsearched(caller)
    for lane in sorted({exposed.lane for exposed in chosen}):
        ids = [exposed.id for exposed in chosen if exposed.lane == lane]
        peers = [peer for peer in peers_of(network) if lane in peer.lanes]
        devices = [peer.name for peer in peers]
        where = f"here and on {listed(devices)}" if devices else "on this device"
        said = f"Replaces {count(len(ids), 'shard')} in {lane} with redacted copies, {where}."
        samples = await vault.choose.redacted_samples(ids, text)
        planner.will("replace", said, lane, len(ids), devices, samples, (ids, keyed))
        if await vault.choose.would_brake_peers(lane, len(ids)):
            planner.notes.append(brake_note(lane))
        if absent := [peer.name for peer in peers if not peer.connected]:
            planner.notes.append(
                f"Not connected: {listed(absent)}. Whatever was done there to these shards since "
                "the last sync, a forget too, is undone by replacing them."
            )
    result = Redacted(found=len(found), replaceable=len(chosen), ids=short_ids(chosen))
    if beyond := [exposed for exposed in found if not exposed.replaceable]:
        result.warnings.append(
            f"{count(len(beyond), 'shard')} in {listed(each.lane for each in beyond)} cannot be "
            "replaced from this device: ask an admin, or fork a contested lane"
        )
    if chosen:
        planner.irreversible.append("The old text is erased for good.")
        planner.notes.append("Backups and transcripts still hold it, so change that credential.")
    if planner.is_agreed(f"Redact {count(len(chosen), 'shard')}?", result):
        result.redacted = result.replaced = await vault.redact(chosen, text)
    return result
