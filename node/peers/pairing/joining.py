"""The joiner's side of pairing: agree terms, enter the lane, receive it."""

import os

from msgspec import Struct

from lanes.log import entering
from lanes.log.lanes import check_name
from node.peers.addresses import Address
from node.peers.levelling import Levelling
from node.peers.network import Network
from node.peers.pairing.finding import Search, ask_terms
from node.peers.pairing.inviting import STEP_SECONDS
from node.peers.transport import Unreachable, Wire, dial
from protocol.errors import Rejected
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
                plan = await self._vault.on_log(entering.plan, self._vault.log, terms)
                joined = await self._describe(terms, plan, address)
                if not joined.joined:
                    return joined
                # First, so that a node killed a moment later still knows where its lane is.
                self._network.book.remember(terms.member, address)
                await self._enter(wire, joiner, terms, plan)
        except (Unreachable, Rejected) as error:
            raise Unreachable(f"cannot pair with {address}: {error}") from None
        await self._receive(terms, joined)
        return joined

    async def _describe(self, terms: Terms, plan: entering.Plan, address: Address) -> Joined:
        counts = await self._vault.read(lambda reader: reader.search.counts(reader.db))
        return Joined(
            lane=plan.name,
            joined=self._agreed or not plan.merges,
            inviter=terms.inviter,
            address=str(address),
            role=terms.role.name.lower(),
            shards=terms.shards,
            own_shards=counts.get(plan.merges.number, 0) if plan.merges else None,
        )

    async def _enter(self, wire: Wire, joiner: Joiner, terms: Terms, plan: entering.Plan) -> None:
        if plan.merges:
            self._network.invitations.cancel(plan.merges.id)
        seed = os.urandom(32)
        try:
            await wire.send(joiner.request(Identity(seed).public, self._device, plan.previous))
            welcome = joiner.read_welcome(await wire.receive(STEP_SECONDS))
        except Unreachable as error:
            again = "nothing here has changed; run `memlane invite` there for a new code"
            raise Unreachable(f"{error}, and {again}") from None
        await self._vault.on_log(entering.enter, self._vault.log, terms, seed, welcome)

    async def _receive(self, terms: Terms, joined: Joined) -> None:
        lane, chores = self._vault.log.lanes[terms.lane], self._vault.chores
        levelling = Levelling(self._network, lane)
        await levelling.run(patient=True)
        await chores.finish_moves()
        joined.complete = bool(await levelling.run(dial=False))
        joined.trouble = None if joined.complete else levelling.trouble
        if lane.role is not None:
            joined.role = lane.role.name.lower()
        await chores.erase_due()
        await self._vault.indexing.catch_up()
