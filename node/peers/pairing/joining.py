"""The joiner's side of pairing: agree terms, enter the lane, receive it."""

import os
from contextlib import suppress

from msgspec import Struct

from lanes.log import entering
from lanes.log.lanes import check_name
from node.peers.addresses import Address
from node.peers.catching_up import CatchingUp
from node.peers.network import Network
from node.peers.pairing.finding import Search, ask_terms
from node.peers.pairing.inviting import STEP_SECONDS
from node.peers.transport import Unreachable, Wire, dial
from protocol.errors import MemlaneError, Rejected
from protocol.pairing import Joiner, Terms
from protocol.primitives import Identity


class Joined(Struct, kw_only=True):
    lane: str
    joined: bool  # false: the terms alone, because merging needs `yes`
    inviter: str
    address: str
    role: str
    shards: int  # in the inviter's lane
    own_shards: int | None  # how many of this device's are copied into it; null if it stays apart
    complete: bool = False  # all of the lane has arrived
    trouble: str | None = None  # why not, if the link kept breaking


class Joining:
    def __init__(self, network: Network, code: str, device: str, agreed: bool) -> None:
        self._network, self._vault = network, network.vault
        self._code, self._device, self._agreed = code, check_name(device, "device"), agreed

    async def run(self, at: Address | None) -> Joined:
        address = at or await Search(self._network, self._code).run()
        try:
            async with dial(address, "/pair", STEP_SECONDS) as wire:
                if wire.certificate == self._network.port.certificate:
                    raise Unreachable("that is this device: run `join` on the other one")
                joiner, terms = await ask_terms(wire, self._code)
                placement = await self._vault.peering.place(terms)
                joined = await self._describe(terms, placement, address)
                if not joined.joined:
                    return joined
                # This comes first, so that a node killed next still knows where its lane is.
                self._network.book.remember(terms.member, address)
                with suppress(MemlaneError):
                    await self._network.book.save()
                await self._enter(wire, joiner, terms, placement)
        except (Unreachable, Rejected) as error:
            raise Unreachable(f"cannot pair with {address}: {error}") from None
        await self._receive(terms, joined)
        return joined

    async def _describe(
        self, terms: Terms, placement: entering.Placement, address: Address
    ) -> Joined:
        return Joined(
            lane=placement.name,
            joined=self._agreed or not placement.merges,
            inviter=terms.inviter,
            address=str(address),
            role=terms.role.name.lower(),
            shards=terms.shards,
            own_shards=await self._vault.peering.shards_in(placement.merges)
            if placement.merges
            else None,
        )

    async def _enter(
        self, wire: Wire, joiner: Joiner, terms: Terms, placement: entering.Placement
    ) -> None:
        if placement.merges:
            self._network.invitations.cancel(placement.merges.id)
        seed = os.urandom(32)
        try:
            await wire.send(joiner.request(Identity(seed).public, self._device, placement.previous))
            welcome = joiner.read_welcome(await wire.receive(STEP_SECONDS))
        except Unreachable as error:
            again = "nothing here has changed; run `memlane invite` there for a new code"
            raise Unreachable(f"{error}, and {again}") from None
        await self._vault.peering.enter(terms, seed, welcome)

    async def _receive(self, terms: Terms, joined: Joined) -> None:
        lane = self._vault.peering.lanes[terms.lane]
        catching_up = CatchingUp(self._network, lane.id)
        joined.complete = bool(await catching_up.run_and_settle(patient=True))
        joined.trouble = None if joined.complete else catching_up.trouble
        if lane.role is not None:
            joined.role = lane.role_name
