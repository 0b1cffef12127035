"""The inviter's side of pairing."""

import asyncio
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

from lanes.log.lane import Lane
from lanes.vault import Vault
from node.peers.transport import STEP_SECONDS, THINKING_SECONDS, Wire
from protocol import pairing
from protocol.errors import MemlaneError, NotAllowed
from protocol.facts import Role
from protocol.pairing import Compare, Invitation, Inviter, PairingRefused, Terms, Welcome

logger = logging.getLogger(__name__)
LINGER_SECONDS = 300.0  # the port stays open a little longer, to say that a code has expired
OPEN_AT_ONCE = 64


class Invitations:
    """The open codes. They are kept in memory, so none outlives the node that made it."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._by_slot: dict[str, Invitation] = {}
        self.used_by: dict[str, str] = {}  # This names the device that joined, by its code's slot.

    def __bool__(self) -> bool:
        return bool(self._recent())

    def is_any_open(self) -> bool:
        return any(not invitation.refusal(time.time()) for invitation in self._by_slot.values())

    async def open(self, lane: Lane, role: Role) -> str:
        # The key exchange is slow to import, and the joiner should not wait for that.
        await asyncio.to_thread(import_module, "spake2")
        self._by_slot = self._recent()
        self.used_by = {slot: name for slot, name in self.used_by.items() if slot in self._by_slot}
        if len(self.still_open()) >= OPEN_AT_ONCE:
            raise NotAllowed(
                f"{OPEN_AT_ONCE} invitations are open: `memlane invite --cancel` closes them"
            )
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

    def still_open(self) -> list[Invitation]:
        return [each for each in self._by_slot.values() if not each.refusal(time.time())]

    def cancel(self, lane: bytes | None = None, slot: str | None = None) -> list[Invitation]:
        """Close the open invitations to this lane and with this slot, or all, and return them."""
        chosen = [
            each
            for each in self.still_open()
            if lane in (None, each.terms.lane) and each.code.startswith(slot or "")
        ]
        for invitation in chosen:
            invitation.tries = 0
        return chosen

    async def answer(self, wire: Wire, host: str, proved: Callable[[], None]) -> None:
        inviter = Inviter(lambda slot: self._by_slot.get(slot), wire.certificate, os.urandom)
        with suppress(MemlaneError):
            try:
                await self._converse(inviter, wire, proved)
            except PairingRefused as refusal:
                if refusal.reason == "wrong":
                    logger.warning("%s tried a wrong pairing code", host)
                await wire.send(inviter.refusal(refusal))

    def _recent(self) -> dict[str, Invitation]:
        cutoff = time.time() - LINGER_SECONDS
        return {slot: found for slot, found in self._by_slot.items() if found.expires > cutoff}

    async def _converse(self, inviter: Inviter, wire: Wire, proved: Callable[[], None]) -> None:
        await wire.send(inviter.answer(await wire.receive(STEP_SECONDS), time.time()))
        await wire.send(inviter.offer_terms(await wire.receive(STEP_SECONDS), time.time()))
        proved()  # The joiner knows the code, so the limits on strangers no longer apply.
        terms, wire.assembler.trusted = inviter.invitation.terms, True
        slot = inviter.invitation.code[: pairing.SLOT_CHARS]
        while isinstance(
            request := inviter.read_request(await wire.receive(THINKING_SECONDS), time.time()),
            Compare,
        ):
            await wire.send(inviter.reply(await self._vault.peering.compare(terms.lane, request)))
        try:
            lane = self._vault.peering.lanes[terms.lane]
            if request.previous in lane.roster.members:
                self.used_by[slot] = request.device
                await wire.send(inviter.reply(Welcome([], [], [])))
                return
            joiner = (request.member, request.device, terms.role)
            welcome = await self._vault.peering.admit(lane, *joiner)
        except (KeyError, MemlaneError) as error:
            logger.error("could not admit a device: %s", error)
            raise PairingRefused("failed") from None
        self.used_by[slot] = request.device
        logger.info("admitted %s as %s", request.member.hex()[:8], terms.role.name.lower())
        await wire.send(inviter.reply(welcome))
