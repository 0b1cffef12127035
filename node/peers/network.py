"""Decides what a node opens, announces and dials, from its lanes and invitations."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from lanes.log.lane import Lane
from lanes.system.waiting import is_set_within
from lanes.vault import Vault
from node.common.settings import Settings
from node.peers import recovery_holder
from node.peers.addresses import Address, AddressBook
from node.peers.breaks import Breaks
from node.peers.dialler import Dialler, Lead
from node.peers.links import Links
from node.peers.listener import Handler
from node.peers.pairing.inviting import Invitations
from node.peers.port import Port
from protocol.errors import MemlaneError
from protocol.facts import Role

if TYPE_CHECKING:
    from node.peers.discovery import Discovery

NETWORK_JOBS = ("peers", "accept", "mdns", "dial", "addresses")
REVIEW_SECONDS = 5.0
FAREWELL_SECONDS = 60.0  # The port outlasts the last other member, to tell it that it is out.


class Network:
    """Nothing is opened, announced or dialled until there is another member or an invitation."""

    def __init__(self, vault: Vault, settings: Settings) -> None:
        self.vault, self.settings, self._supervisor = vault, settings, vault.supervisor
        self.listen = Address.parse(settings.listen, listening=True)
        self.book = AddressBook(vault.folder / "peers.json")
        self.invitations = Invitations(vault)
        self.stoppable_joins: set[asyncio.Timeout] = set()
        self.links: Links = Links(vault, self.book, lambda: self.port.number)
        self.dialler = Dialler(self.links, vault.supervisor)
        handlers: dict[str, Handler] = {
            "/sync": self.links.answer,
            "/pair": self.invitations.answer,
            "/recover": partial(recovery_holder.answer, vault),
        }
        self.port: Port = Port(
            self.listen, self.book, handlers, vault.supervisor, self.invitations.is_any_open
        )
        self._breaks = Breaks(self.links)
        self.discovery: Discovery | None = None
        self._searches = 0
        self._open_until = 0.0
        self._rosters: list[object] = []
        self._members: set[bytes] = set()
        self._review_now = asyncio.Event()
        self.links.on_news.append(self._review_now.set)

    async def __aenter__(self) -> "Network":
        self.vault.peering.listeners.append(self._on_lane_change)
        self._supervisor.start("peers", self._review, self._wait_for_review)
        self._supervisor.start("addresses", self.book.save, self.book.changed.wait)
        return self

    async def __aexit__(self, *_: object) -> None:
        self.vault.peering.listeners.remove(self._on_lane_change)
        await self._supervisor.stop("peers", "addresses")
        await self._withdraw()
        await self.dialler.close()
        with suppress(MemlaneError):  # The addresses are only hints.
            await self.book.save()

    @property
    def listening(self) -> str | None:
        return str(self.listen._replace(port=self.port.number)) if self.port.number else None

    @property
    def faults(self) -> dict[str, str]:
        return {job: text for job, text in self._supervisor.faults.items() if job in NETWORK_JOBS}

    def link_faults(self) -> list[str]:
        """Say which members answer, and yet cannot be synced with."""
        return self._breaks.faults()

    def own_addresses(self) -> list[str]:
        """Return the addresses that a user may type on another device."""
        from node.peers.interfaces import outward, own_addresses

        own = [a.ip for a in outward(own_addresses(self.listen.host))]
        hosts = [str(ip) for ip in own if ip.version == 4 or not ip.is_link_local]
        return [str(Address(host, port)) for host in hosts if (port := self.port.number)]

    def leads(self) -> list[Lead]:
        """List every node that might be a peer: typed, last seen, told of, or discovered."""
        own = {lane.identity.public for lane in self._lanes()}
        hints = self.links.hints.to_dial(self._other_members(), own)
        return [
            *(Lead([address], typed=True) for address in self.book.saved.typed),
            *(Lead(self.book.seen(key), key) for key in sorted(self._other_members())),
            *(Lead([address], key, is_hint=True) for key, address in hints),
            *map(Lead, self.discovery.found.values() if self.discovery else ()),
        ]

    def has_reached_everyone(self, lane: bytes | None = None) -> bool:
        """Whether every other member of this lane, or of all, and every typed address is linked."""
        if not all(each.has_arrived for each in self._lanes(lane)):
            return False
        typed = filter(None, (self.dialler.targets.get(str(a)) for a in self.book.saved.typed))
        linked = self._other_members(lane) <= self.links.members()
        return linked and not any(map(self.dialler.is_needed, typed))

    async def refresh(self) -> None:
        """Open, announce and dial whatever is now called for. A node whose port will not open
        can still dial, so that is left for the review to report."""
        with suppress(MemlaneError):
            await self._open_and_aim()

    async def _open_and_aim(self) -> None:
        try:
            if self._has_peers() or self.invitations:
                await self.port.open()
        finally:
            self._aim()

    def _has_peers(self) -> bool:
        """A lane with no other member may still have a restored copy at a typed address, and
        a removed device that was off has to find someone to tell it. A device that keeps a lane
        for others stays within reach of their recovery code, even if a thief has put them out."""
        if any(lane.roster.recovery_keys and lane.role != Role.ADMIN for lane in self._lanes()):
            return True
        owes_news = any(lane.has_news_for_removed for lane in self._lanes())
        return bool(self._other_members() or self.book.saved.typed or owes_news)

    def _aim(self) -> None:
        if has_peers := self._has_peers():
            self._open_until = time.monotonic() + FAREWELL_SECONDS
        if self.discovery:
            self.discovery.announce(self.port.number)
        elif self.settings.mdns and (has_peers or self.invitations or self._searches):
            from node.peers.discovery import Discovery

            where = (self._supervisor, self.listen.host, self.port.number)
            self.discovery = Discovery(*where, self._on_found, self._is_anyone_missing)
        self.dialler.aim(self.leads() if has_peers else ())

    async def add_address(self, address: Address) -> None:
        self.book.add(address)
        await self.refresh()
        await self.book.save()

    async def forget_address(self, address: Address) -> None:
        self.book.remove(address)
        self._aim()
        self.links.end_dialled(address)
        await self.book.save()

    @contextmanager
    def searching(self) -> Iterator[None]:
        self._searches += 1
        try:
            self._aim()
            if self.discovery:
                self.discovery.ask()
            yield
        finally:
            self._searches -= 1

    def stop_joins(self) -> int:
        """Stop the joins that have not entered their lane yet, and return their number."""
        stopped, self.stoppable_joins = self.stoppable_joins, set()
        for timeout in stopped:
            timeout.reschedule(0)
        return len(stopped)

    async def invite(self, lane_id: bytes, role: Role) -> str:
        lane = self.vault.peering.lanes[lane_id]
        lane.require_in_use(Role.ADMIN, "invite")
        code = await self.invitations.open(lane, role)
        try:
            await self._open_and_aim()
        except MemlaneError:
            self.invitations.withdraw(code)
            raise
        return code

    def _lanes(self, only: bytes | None = None) -> list[Lane]:
        return [lane for lane in self.vault.peering.lanes.values() if only in (None, lane.id)]

    def _other_members(self, lane: bytes | None = None) -> set[bytes]:
        return {
            member.key
            for each in self._lanes(lane)
            for member in (*each.roster.devices.values(), *each.introduced)
            if member.key != each.identity.public
        }

    def _is_anyone_missing(self) -> bool:
        return bool(self._searches or self._other_members() - self.links.members())

    def _on_found(self, addresses: Sequence[Address]) -> None:
        if self.discovery:
            self._aim()
            self.dialler.hurry(addresses)

    def _on_lane_change(self) -> None:
        self.links.wake()
        rosters: list[object] = [lane.roster for lane in self._lanes()]
        if rosters != self._rosters:
            self._rosters = rosters
            self._review_now.set()

    async def _review(self) -> None:
        await asyncio.sleep(0.05)  # The request that started the node goes first.
        self._review_now.clear()
        await self._tell_copies_apart()
        await self._open_and_aim()
        if self._members != (members := self._other_members()):
            self._members = members
            self.dialler.hurry()  # A node that was a stranger may be a member now.
        if time.monotonic() > self._open_until and not (self.invitations or self._searches):
            await self._withdraw()

    async def _tell_copies_apart(self) -> None:
        for lane in self.links.twinned():
            await self.vault.peering.note_twin(lane)
        for lane in self._lanes():
            linked = (shared.member for _, shared in self.links.syncing(lane))
            if any(member and member.key == lane.membership.original for member in linked):
                await self.vault.peering.note_original(lane)

    async def _wait_for_review(self) -> None:
        await is_set_within(self._review_now, REVIEW_SECONDS)

    async def _withdraw(self) -> None:
        discovery, self.discovery = self.discovery, None
        await self.port.close()
        if discovery:
            await discovery.close()
