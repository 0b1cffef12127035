"""The inviter's side of pairing."""

import logging
import os
import time
from contextlib import suppress

from lanes.log.lane import Lane
from lanes.vault import Vault
from node.peers.transport import Wire
from protocol import pairing
from protocol.errors import MemlaneError, NotAllowed
from protocol.facts import Role
from protocol.pairing import Invitation, Inviter, PairingRefused, Terms, Welcome

logger = logging.getLogger(__name__)
STEP_SECONDS = 10.0
LINGER_SECONDS = 300.0  # the port stays open a little longer, to say that a code has expired
OPEN_AT_ONCE = 64


class Invitations:
    """The open codes. They are kept in memory, so none outlives the node that made it."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._by_slot: dict[str, Invitation] = {}

    def __bool__(self) -> bool:
        return bool(self._recent())

    async def open(self, lane: Lane, role: Role) -> str:
        self._by_slot = self._recent()
        if sum(not i.refusal(time.time()) for i in self._by_slot.values()) >= OPEN_AT_ONCE:
            raise NotAllowed(f"{OPEN_AT_ONCE} invitations are open already: let some expire")
        shards = await self._vault.peering.shards_in(lane)
        while (code := pairing.new_code(os.urandom))[: pairing.SLOT_CHARS] in self._by_slot:
            pass
        inviter = lane.roster.name_of(lane.identity.public)
        terms = Terms(inviter, lane.identity.public, lane.id, lane.name, role, shards)
        self._by_slot[code[: pairing.SLOT_CHARS]] = Invitation(
            code, terms, time.time() + pairing.LIFETIME
        )
        return code

    def withdraw(self, code: str) -> None:
        del self._by_slot[code[: pairing.SLOT_CHARS]]

    def cancel(self, lane: bytes) -> None:
        for invitation in self._by_slot.values():
            if invitation.terms.lane == lane:
                invitation.tries = 0

    async def answer(self, wire: Wire, host: str, _: object) -> None:
        inviter = Inviter(lambda slot: self._by_slot.get(slot), wire.certificate, os.urandom)
        with suppress(MemlaneError):
            try:
                await self._converse(inviter, wire)
            except PairingRefused as refusal:
                if refusal.reason == "wrong":
                    logger.warning("%s tried a wrong pairing code", host)
                await wire.send(inviter.refusal(refusal))

    def _recent(self) -> dict[str, Invitation]:
        cutoff = time.time() - LINGER_SECONDS
        return {slot: found for slot, found in self._by_slot.items() if found.expires > cutoff}

    async def _converse(self, inviter: Inviter, wire: Wire) -> None:
        await wire.send(inviter.answer(await wire.receive(STEP_SECONDS), time.time()))
        await wire.send(inviter.offer_terms(await wire.receive(STEP_SECONDS), time.time()))
        request = inviter.read_request(await wire.receive(STEP_SECONDS), time.time())
        terms = inviter.invitation.terms
        try:
            lane = self._vault.peering.lanes[terms.lane]
            if request.previous in lane.roster.members:
                await wire.send(inviter.welcome(Welcome([], [], [])))
                return
            joiner = (request.member, request.device, terms.role)
            welcome = await self._vault.peering.admit(lane, *joiner)
        except (KeyError, MemlaneError) as error:
            logger.error("could not admit a device: %s", error)
            raise PairingRefused("failed") from None
        logger.info("admitted %s as %s", request.member.hex()[:8], terms.role.name.lower())
        await wire.send(inviter.welcome(welcome))
