"""The joiner's side of pairing: agree terms, enter the lane, receive it."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec import Struct

from lanes.index.summary import forks_in
from lanes.log import entering
from lanes.log.lane import Lane
from lanes.log.lanes import check_name
from lanes.shards.results import Chosen
from node.peers.addresses import Address
from node.peers.catching_up import CatchingUp
from node.peers.network import Network
from node.peers.pairing.finding import Search, ask_terms
from node.peers.transport import STEP_SECONDS, THINKING_SECONDS, Unreachable, Wire, dial
from protocol.errors import MemlaneError, Rejected
from protocol.pairing import Compare, Joiner, Terms
from protocol.primitives import Identity


class Merge(Struct):
    """What merging this device's personal lane into the inviter's would do."""

    lane: bytes
    inviter: str
    devices: list[str]  # the members of the inviter's lane
    shards: int  # in that lane
    own: Chosen
    forgotten_there: Chosen  # this device's shards that the inviter has forgotten
    forgotten_here: int  # the inviter's shards that this device has forgotten


class Joined(Struct, kw_only=True):
    lane: str
    joined: bool  # False: these are only the terms, because a merge was not agreed to.
    inviter: str
    address: str
    role: str
    shards: int  # in the inviter's lane
    own_shards: int | None = None  # how many of this device's are copied into it, if any are
    complete: bool = False  # All of the lane has arrived.
    trouble: str | None = None  # why not, if the link kept breaking


Agreement = Callable[[Merge], Awaitable[bool]]


def staying_behind(own: Lane, numbers: list[int]) -> Chosen:
    """Return this device's shards, with the devices that have yet to move on from their lane."""
    moved = forks_in(own)
    devices = [member.name for key, member in own.others.items() if key not in moved]
    return Chosen(own.name, numbers, sorted(devices), own.roster.contested)


class Joining:
    def __init__(
        self, network: Network, code: str, device: str, is_agreed: Agreement, keep: bool = False
    ) -> None:
        self._network, self._vault = network, network.vault
        self._code, self._device, self._keep = code, check_name(device, "device"), keep
        self._is_agreed = is_agreed
        self._stop = asyncio.timeout(None)  # `Network.stop_joins` makes it expire.
        self._has_asked = False  # The inviter has been asked to admit this device.

    async def run(self, at: Address | None) -> Joined:
        try:
            async with self._stop:
                self._network.stoppable_joins.add(self._stop)
                return await self._pair(at)
        except TimeoutError:
            if not self._stop.expired():
                raise
            raise self._cancelled() from None
        finally:
            self._network.stoppable_joins.discard(self._stop)

    def _cancelled(self) -> MemlaneError:
        spent = ". The code may be used up, and the inviter may list this device as a member"
        return MemlaneError(
            "the join was cancelled, and no shard was sent" + spent * self._has_asked
        )

    async def _pair(self, at: Address | None) -> Joined:
        address = at or await Search(self._network, self._code).run()
        try:
            async with dial(address, "/pair", STEP_SECONDS) as wire:
                if self._network.port.is_showing(wire.certificate):
                    raise Unreachable("that is this device: run `join` on the other one")
                joiner, terms = await ask_terms(wire, self._code)
                placement = await self._vault.peering.place(terms)
                joined = Joined(
                    lane=placement.name,
                    joined=True,
                    inviter=terms.inviter,
                    address=str(address),
                    role=terms.role.name.lower(),
                    shards=terms.shards,
                )
                if placement.merges:
                    merge = await self._compare(wire, joiner, terms, placement.merges)
                    joined.shards, joined.own_shards = merge.shards, len(merge.own.numbers)
                    joined.joined = await self._is_agreed(merge)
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

    async def _compare(self, wire: Wire, joiner: Joiner, terms: Terms, own: Lane) -> Merge:
        peering, numbers = self._vault.peering, await self._vault.choose.newest_in(own.name)
        wire.assembler.trusted = True  # The inviter has proved that it knows the code.
        await wire.send(joiner.compare(Compare(await peering.forgotten_in(own), bool(numbers))))
        there = joiner.read_comparison(await wire.receive(THINKING_SECONDS))
        lost = await peering.live_among(own, there.forgotten)
        mine = staying_behind(own, numbers)
        return Merge(terms.lane, terms.inviter, there.devices, there.shards, mine, lost, there.live)

    async def _enter(
        self, wire: Wire, joiner: Joiner, terms: Terms, placement: entering.Placement
    ) -> None:
        if placement.merges:
            self._network.invitations.cancel(placement.merges.id)
        seed, self._has_asked = os.urandom(32), True
        try:
            await wire.send(joiner.request(Identity(seed).public, self._device, placement.previous))
            welcome = joiner.read_welcome(await wire.receive(STEP_SECONDS))
        except Unreachable as error:
            again = "nothing here has changed; run `memlane invite` there for a new code"
            raise Unreachable(f"{error}, and {again}") from None
        # Entering the lane starts the sync, so from here on the join cannot be taken back.
        if self._stop not in self._network.stoppable_joins:
            raise self._cancelled()
        self._network.stoppable_joins.remove(self._stop)
        await self._vault.peering.enter(terms, seed, welcome, self._keep)

    async def _receive(self, terms: Terms, joined: Joined) -> None:
        lane = self._vault.peering.lanes[terms.lane]
        catching_up = CatchingUp(self._network, lane.id)
        joined.complete = bool(await catching_up.run_and_settle(patient=True))
        joined.trouble = None if joined.complete else catching_up.trouble
        if lane.role is not None:
            joined.role = lane.role_name
