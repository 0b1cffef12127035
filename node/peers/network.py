"""Decides what a node opens, announces and dials, from its lanes and invitations."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from lanes.log.lane import Lane
from lanes.vault import Vault
from node.common.settings import Settings
from node.peers.addresses import Address, AddressBook
from node.peers.dialler import Dialler, Lead
from node.peers.levelling import Levelling
from node.peers.links import Links
from node.peers.pairing.inviting import Invitations
from node.peers.port import Port
from protocol.errors import MemlaneError
from protocol.facts import Role
from protocol.roster import Member

if TYPE_CHECKING:
    from node.peers.discovery import Discovery

REVIEW_SECONDS = 5.0
FAREWELL_SECONDS = 60.0  # the port outlasts the last other member, to tell it that it is out


class Network:
    """Nothing is opened, announced or dialled until there is another member or an invitation."""

    def __init__(self, vault: Vault, settings: Settings) -> None:
        self.vault, self.settings = vault, settings
        self.listen = Address.parse(settings.listen, listening=True)
        self.book = AddressBook(vault.folder / "peers.json")
        self.invitations = Invitations(vault)
        self.links: Links = Links(vault, self.book, lambda: self.port.number)
        self.dialler = Dialler(self.links)
        handlers = {"/sync": self.links.answer, "/pair": self.invitations.answer}
        self.port: Port = Port(self.listen, vault.folder, self.book, handlers)
        self.discovery: Discovery | None = None
        self._searches = 0
        self._open_until = 0.0
        self._rosters: list[object] = []
        self._review_now = asyncio.Event()

    async def __aenter__(self) -> "Network":
        self.vault.listeners.append(self._on_lane_change)
        self._reviewing = asyncio.create_task(self._review_for_ever())
        return self

    async def __aexit__(self, *_: object) -> None:
        self.vault.listeners.remove(self._on_lane_change)
        self._reviewing.cancel()
        await self._withdraw()
        await self.dialler.close()

    @property
    def listening(self) -> str | None:
        return str(self.listen._replace(port=self.port.number)) if self.port.number else None

    @property
    def faults(self) -> list[str]:
        return [*filter(None, (self.port.fault, self.discovery.fault if self.discovery else None))]

    def own_addresses(self) -> list[str]:
        """What to type on another device."""
        from node.peers.interfaces import own_addresses

        own = [a.ip for a in own_addresses(self.listen.host)]
        hosts = [str(ip) for ip in own if ip.version == 4 or not ip.is_link_local]
        return [str(Address(host, port)) for host in hosts if (port := self.port.number)]

    def leads(self) -> list[Lead]:
        """Every node that might be a peer: typed, last seen as a member, or discovered."""
        return [
            *(Lead([address], typed=True) for address in self.book.saved.typed),
            *(Lead(self.book.seen(key), key) for key in sorted(self._other_members())),
            *map(Lead, self.discovery.found.values() if self.discovery else ()),
        ]

    def has_reached_everyone(self, lane: Lane | None = None) -> bool:
        """Every other member of this lane or of all, and every address that was typed."""
        if not all(each.has_arrived for each in self._lanes(lane)):
            return False
        typed = filter(None, (self.dialler.targets.get(str(a)) for a in self.book.saved.typed))
        linked = self._other_members(lane) <= self.links.members()
        return linked and not any(map(self.dialler.is_needed, typed))

    def refresh(self) -> None:
        """Open, announce and dial whatever is now called for."""
        # A lane alone may still have a clone or a restored copy at a typed address.
        has_peers = bool(self._other_members() or self.book.saved.typed)
        if has_peers:
            self._open_until = time.monotonic() + FAREWELL_SECONDS
        if has_peers or self.invitations:
            self.port.open()
        if self.discovery:
            self.discovery.announce(self.port.number)
        elif self.settings.mdns and (has_peers or self.invitations or self._searches):
            from node.peers.discovery import Discovery

            where = (self.listen.host, self.port.number)
            self.discovery = Discovery(*where, self._on_found, self._is_anyone_missing)
        self.dialler.aim(self.leads() if has_peers else ())

    def forget_address(self, address: Address) -> None:
        self.book.remove(address)
        self.refresh()
        self.links.end_dialled(address)

    @contextmanager
    def searching(self) -> Iterator[None]:
        self._searches += 1
        try:
            self.refresh()
            if self.discovery:
                self.discovery.ask()
            yield
        finally:
            self._searches -= 1

    async def invite(self, lane: Lane, role: Role) -> str:
        lane.require(Role.ADMIN, "invite")
        code = await self.invitations.open(lane, role)
        self.refresh()
        if self.port.fault:
            self.invitations.withdraw(code)
            raise MemlaneError(self.port.fault)
        return code

    async def level(self, lane: Lane | None = None) -> list[Member]:
        """Wait until level with every reachable peer, in one lane or all, and list them."""
        return await Levelling(self, lane).run()

    def _lanes(self, only: Lane | None = None) -> list[Lane]:
        return [only] if only else list(self.vault.log.lanes.values())

    def _other_members(self, lane: Lane | None = None) -> set[bytes]:
        return {
            member.key
            for each in self._lanes(lane)
            for member in (*each.roster.members.values(), *each.introduced)
            if member.key != each.identity.public
        }

    def _is_anyone_missing(self) -> bool:
        return bool(self._searches or self._other_members() - self.links.members())

    def _on_found(self, addresses: Sequence[Address]) -> None:
        if self.discovery:
            self.refresh()
            self.dialler.hurry(addresses)

    def _on_lane_change(self) -> None:
        self.links.wake()
        rosters: list[object] = [lane.roster for lane in self._lanes()]
        if rosters != self._rosters:
            self._rosters = rosters
            self._review_now.set()

    async def _review_for_ever(self) -> None:
        await asyncio.sleep(0.05)  # the request that started the node goes first
        members: set[bytes] = set()
        while True:
            self._review_now.clear()
            self.refresh()
            if members != (members := self._other_members()):
                self.dialler.hurry()  # a stranger may be one no longer
            if time.monotonic() > self._open_until and not (self.invitations or self._searches):
                await self._withdraw()
            with suppress(TimeoutError):
                async with asyncio.timeout(REVIEW_SECONDS):
                    await self._review_now.wait()

    async def _withdraw(self) -> None:
        discovery, self.discovery = self.discovery, None
        await self.port.close()
        if discovery:
            await discovery.close()
