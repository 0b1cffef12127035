"""Answering a caller that claims to have a recovery code."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress

from lanes.vault import Vault
from node.peers.transport import STEP_SECONDS, THINKING_SECONDS, Wire
from protocol import recovery
from protocol.errors import MemlaneError
from protocol.primitives import encode
from protocol.recovery import Call, Challenge, Claim, Fetch, Holdings, Page

logger = logging.getLogger(__name__)


async def answer(vault: Vault, wire: Wire, host: str, proved: Callable[[], None]) -> None:
    """A wrong code, a retired one and a node with no recovery key all get the same answer."""
    with suppress(MemlaneError):
        call = recovery.read(await wire.receive(STEP_SECONDS), Call)
        challenge = Challenge(recovery.VERSION, os.urandom(32))
        await wire.send(encode(challenge))
        bound = recovery.binding(wire.certificate, call, challenge)
        claim = recovery.read(await wire.receive(STEP_SECONDS), Claim)
        key = recovery.claimant(claim, bound, vault.recovery.known_keys())
        held = await vault.recovery.holdings(key) if key else []
        if held:
            proved()
            wire.assembler.trusted = True
            logger.warning("%s has proved a recovery code", host)
        await wire.send(encode(Holdings(held)))
        if not (key and held):
            return
        request = recovery.read_request(await wire.receive(STEP_SECONDS))
        offered = next((each for each in held if each.lane == request.lane), None)
        if offered is None or (lane := vault.peering.lanes.get(request.lane)) is None:
            return
        if isinstance(request, Fetch):
            async for envelopes in vault.recovery.pages(lane, key):
                await wire.send(encode(Page(envelopes)))
            await wire.send(encode(Page([])))
        elif not offered.ousted_by:
            await wire.send(encode(await vault.recovery.census(lane, request.forgotten)))
        await wire.receive(THINKING_SECONDS)  # The caller hangs up once it has read everything.
