"""Recovering on a new machine: find who holds the person's lanes, enter them, receive them."""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from lanes.log import recovering
from lanes.log.lane import Lane
from lanes.log.recovering import Found
from node.peers.addresses import Address
from node.peers.catching_up import CatchingUp
from node.peers.network import Network
from node.peers.pairing.finding import GRACE_SECONDS, SEARCH_SECONDS
from node.peers.pairing.joining import Merge, staying_behind
from node.peers.transport import STEP_SECONDS, THINKING_SECONDS, Unreachable, Wire, dial
from protocol import recovery
from protocol.errors import MemlaneError, NotAllowed, NotFound, Rejected
from protocol.facts import printable
from protocol.primitives import Record, encode
from protocol.recovery import Call, Census, Challenge, Counts, Fetch, Holdings, Page, Secret

UNKNOWN = (
    "has nothing for this code: it was replaced by a newer one, or that device has not synced "
    "since the code was made, or is not in its lanes"
)


class RecoveredLane(NamedTuple):
    lane: Lane
    ousted_by: str | None
    others: dict[bytes, str]  # These are the person's other devices, by their keys in this lane.


class Recovering:
    """One recovery. Only `carry_out` changes anything."""

    def __init__(self, network: Network, secret: Secret) -> None:
        self.found: list[Found] = []
        self.trouble: str | None = None
        self._network, self._vault, self._secret = network, network.vault, secret
        self._addresses: dict[bytes, Address] = {}  # by the holder's key in each lane

    async def survey(self, at: Address | None) -> None:
        chosen = recovering.choose(await (self._ask(at) if at else self._search()))
        # A lane that the code is out of can only be copied, which is no use to one of its members.
        joined = {lane.id for lane in self._vault.peering.lanes.values() if lane.has_arrived}
        self.found = [f for f in chosen if not (f.holding.ousted_by and f.holding.lane in joined)]
        if not self.found:
            raise NotAllowed(
                "this code was revoked, and this device has its lanes already: see `memlane status`"
            )

    async def merge(self) -> Merge | None:
        """Return what merging the personal lanes would do, if this device has anything at stake."""
        vault, found = self._vault, self.found[0]
        own = None if found.holding.ousted_by else (await vault.peering.place(found.terms)).merges
        if own is None or not (own.entries or len(own.roster.devices) > 1):
            return None
        forgotten = vault.recovery.ids_in(found, await vault.peering.forgotten_in(own))
        async with self._requesting(found, Census(found.holding.lane, forgotten)) as wire:
            there = recovery.read(await wire.receive(THINKING_SECONDS), Counts)
        lost = await vault.recovery.live_among(own, found, there.forgotten)
        mine = staying_behind(own, await vault.choose.newest_in(own.name))
        devices = [printable(name) for _, name, _ in found.holding.devices]
        whose = (found.holding.lane, found.terms.inviter, devices)
        return Merge(*whose, there.shards, mine, lost, there.live)

    async def carry_out(self, keep: bool) -> list[RecoveredLane]:
        network, lanes = self._network, [await self._take(found, keep) for found in self.found]
        with suppress(MemlaneError):
            await network.book.save()
        for found, lane in zip(self.found, lanes, strict=True):
            catching_up = CatchingUp(network, lane.id)
            await catching_up.run_and_settle(found.can_sync and not found.holding.ousted_by)
            if not lane.has_arrived:
                lost = f"the link was lost before all of {lane.name} had come"
                self.trouble = catching_up.trouble or f"{lost}; the rest follows when it is back"
        await CatchingUp(network).run(dial=False)
        ousters = (found.holding.ousted_by for found in self.found)
        return [
            RecoveredLane(lane, printable(by[1]), {})
            if by
            else RecoveredLane(lane, None, recovering.owners(lane, self._secret))
            for lane, by in zip(lanes, ousters, strict=True)
        ]

    async def _take(self, found: Found, keep: bool) -> Lane:
        verbs, holder = self._vault.recovery, found.holding.holder
        if found.holding.ousted_by:
            fetched = await verbs.begin_copy(found)
            await self._fetch(found, fetched)
            return await verbs.finish_copy(found, fetched)
        if merges := (await self._vault.peering.place(found.terms)).merges:
            self._network.invitations.cancel(merges.id)
        self._network.book.remember(holder, self._addresses[holder])
        lane = await verbs.enter(found, self._secret, keep)
        if not found.can_sync:
            await self._fetch(found, lane)
        return lane

    async def _fetch(self, found: Found, lane: Lane) -> None:
        async with self._requesting(found, Fetch(lane.id)) as wire:
            while envelopes := recovery.read(await wire.receive(THINKING_SECONDS), Page).envelopes:
                await self._vault.peering.drive(lane.receive, envelopes)

    async def _search(self) -> list[Found]:
        """Ask every node in sight, since each may hold other lanes, or more of one."""
        network, asking = self._network, dict[Address, asyncio.Task[list[Found]]]()
        deadline = time.monotonic() + (SEARCH_SECONDS if network.settings.mdns else 0)
        found: list[Found] = []
        try:
            with network.searching():
                while True:
                    for address in {a for lead in network.leads() for a in lead.addresses}:
                        if address not in asking:
                            asking[address] = asyncio.create_task(self._ask(address))
                    done = [task for task in asking.values() if task.done()]
                    found = [each for t in done if not t.exception() for each in t.result()]
                    if found:
                        deadline = min(deadline, time.monotonic() + GRACE_SECONDS)
                    waits = STEP_SECONDS if len(done) < len(asking) and not found else 0
                    if time.monotonic() > deadline + waits:
                        break
                    await asyncio.sleep(0.02)
        finally:
            for task in asking.values():
                task.cancel()
        if not found:
            where = "no device on this network knows this code" if network.settings.mdns else ""
            raise Unreachable(
                f"{where or 'mDNS is off'}: add `--at HOST:PORT`, with the address of one of your "
                "devices, and check that the code is the newest"
            )
        return found

    async def _ask(self, address: Address) -> list[Found]:
        async with self._calling(address) as (_, held):
            vouched = (recovering.vouched(each, self._secret) for each in held.lanes)
            found = [each for each in vouched if each]
        if not found:
            raise NotFound(f"the device at {address} {UNKNOWN}")
        self._addresses |= {each.holding.holder: address for each in found}
        return found

    @asynccontextmanager
    async def _requesting(self, found: Found, request: Record) -> AsyncIterator[Wire]:
        async with self._calling(self._addresses[found.holding.holder]) as (wire, _):
            await wire.send(encode(request))
            yield wire

    @asynccontextmanager
    async def _calling(self, address: Address) -> AsyncIterator[tuple[Wire, Holdings]]:
        try:
            async with dial(address, "/recover", STEP_SECONDS) as wire:
                if self._network.port.is_showing(wire.certificate):
                    raise Unreachable("that is this device: give the address of another")
                call = Call(recovery.VERSION, os.urandom(32))
                await wire.send(encode(call))
                challenge = recovery.read(await wire.receive(STEP_SECONDS), Challenge)
                bound = recovery.binding(wire.certificate, call, challenge)
                await wire.send(encode(recovery.claim(self._secret.identity, bound)))
                wire.assembler.trusted = True  # A lane's boxes may pass a stranger's limit.
                async with asyncio.timeout(THINKING_SECONDS):
                    held = recovery.read(await wire.receive(THINKING_SECONDS), Holdings)
                yield wire, held
        except (Unreachable, Rejected, TimeoutError) as error:
            why = str(error) or "it did not finish its answer"
            raise Unreachable(f"cannot recover from {address}: {why}") from None
