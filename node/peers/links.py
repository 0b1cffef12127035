"""The live links, one for each other node, and why earlier ones ended."""

import asyncio
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from lanes.log.lane import Lane
from lanes.system.supervisor import describe
from lanes.system.waiting import is_set_within
from lanes.vault import Vault
from node.peers.addresses import Address, AddressBook
from node.peers.hints import Hints
from node.peers.link import Link
from node.peers.transport import Stranger, Unreachable, Wire
from protocol.errors import MemlaneError, Rejected
from protocol.messages import SYNC_VERSION, Hello, Presence, Whereabouts
from protocol.session import Session, SharedLane, Side

logger = logging.getLogger(__name__)


class Links:
    def __init__(self, vault: Vault, book: AddressBook, own_port: Callable[[], int | None]) -> None:
        self.process = os.urandom(32)
        self.live: dict[bytes, Link] = {}  # by `node`
        self.errors: dict[bytes, str] = {}  # by member key: why its last link broke
        self.refusals: dict[bytes, Address] = {}  # by lane: who denies that this is a member
        self.other_versions: dict[str, str] = {}  # by host: who has to upgrade
        self.on_loss: list[Callable[[Link], None]] = []
        self.on_news: list[Callable[[], None]] = []  # These hear of new hints, and of twins.
        self.hints = Hints(book)
        self._vault, self._book, self._own_port = vault, book, own_port
        self._stepped = asyncio.Event()

    def wake(self) -> None:
        for link in self.live.values():
            link.wake()

    def syncing(self, lane: Lane | None = None) -> list[tuple[Link, SharedLane]]:
        return [
            (link, shared)
            for link in self.live.values()
            for shared in link.lanes.values()
            if shared.is_syncing and (lane is None or shared.replica is lane)
        ]

    def members(self) -> set[bytes]:
        return {shared.member.key for _, shared in self.syncing() if shared.member}

    def receiving(self) -> tuple[int, int] | None:
        """Return the envelopes stored and in all, for the lane that is furthest behind a peer."""
        gaps = [(s.replica.end, s.channel.taker.peer_end) for _, s in self.syncing() if s.channel]
        return max(
            (gap for gap in gaps if gap[0] < gap[1]), key=lambda g: g[1] - g[0], default=None
        )

    def end_dialled(self, address: Address) -> None:
        for link in self.live.values():
            if link.address == address:
                link.end("its address was removed")

    @contextmanager
    def losses(self) -> Iterator[list[Link]]:
        """Gathers the links that end meanwhile."""
        lost: list[Link] = []

        def note(link: Link) -> None:
            lost.append(link)

        self.on_loss.append(note)
        try:
            yield lost
        finally:
            self.on_loss.remove(note)

    async def next_step(self, seconds: float) -> None:
        self._stepped.clear()
        await is_set_within(self._stepped, seconds)

    async def answer(self, wire: Wire, host: str, proved: Callable[[], None]) -> None:
        with suppress(MemlaneError):
            await self.run(wire, Side.LISTENER, Address(host, 0), lambda _: proved())

    async def run(
        self, wire: Wire, side: Side, address: Address, proved: Callable[[bytes], None]
    ) -> None:
        """This always ends by raising the reason. `proved` is given a fellow member's `node`."""

        def on_step(link: Link) -> None:
            if link.node and self.live.get(link.node) is not link and not session.ended:
                proved(link.node)
                self._adopt(link)
            if self.live.get(link.node) is link:
                self._note_members(link)
                self._exchange_hints(link)
            self._note_refusals(link)
            self._stepped.set()

        hello = Hello(SYNC_VERSION, os.urandom(32))
        presence = Presence(self.process, self._own_port() or 0)
        session = Session(side, wire.certificate, hello, self._vault.peering.lanes, presence)
        link = Link(self._vault, wire, session, address, on_step)
        try:
            await link.run()
        except Exception as error:
            raise self._explain(link, error) from None
        finally:
            self._note_refusals(link)
            if self.live.get(link.node) is link:
                del self.live[link.node]
                for listener in self.on_loss:
                    listener(link)
            self._stepped.set()

    def _explain(self, link: Link, error: Exception) -> MemlaneError:
        session = link.session
        if session.peer_presence and session.peer_presence.process == self.process:
            return Stranger("that is this node itself")
        if session.is_stranger:
            return Stranger("it shares no lane with this device")
        if isinstance(error, Unreachable):
            return error
        reason = describe(error)
        if isinstance(error, Rejected) and not session.trusted:
            if error.code == "version" and self._is_a_members_host(link.address.host):
                self.other_versions[link.address.host] = reason
            return Stranger(reason)
        if any(self.errors.get(member.key) != reason for member in link.members):
            logger.warning("the link to %s broke: %s", link.address, reason)
        self.errors.update({member.key: reason for member in link.members})
        return MemlaneError(reason)

    def _is_a_members_host(self, host: str) -> bool:
        """A hello proves nothing, so a stranger's must not put a warning into `status`."""
        keys = (key for lane in self._vault.peering.lanes.values() for key in lane.roster.members)
        return any(address.host == host for key in keys for address in self._book.seen(key))

    def _adopt(self, link: Link) -> None:
        """Two nodes may dial each other at once, or at two addresses. One link is kept."""
        _learn_port(link)
        self.other_versions.pop(link.address.host, None)
        other = self.live.get(link.node)
        if link.node.startswith(self.process):
            link.end("that is this node itself")
        elif other and _precedence(other, self.process) < _precedence(link, self.process):
            link.end("there is a link to it already")
        else:
            self.live[link.node] = link
            if other:
                other.end("a second link took its place")

    def _note_members(self, link: Link) -> None:
        for shared in link.lanes.values():
            if shared.member and shared.channel and shared.is_syncing:
                key = shared.member.key
                if shared.channel.taker.taken is not None:
                    self.errors.pop(key, None)
                if link.address.port and key not in link.noted:
                    link.noted.add(key)
                    self._book.remember(key, link.address)
                    self.wake()  # The other links pass the address on.

    def _exchange_hints(self, link: Link) -> None:
        for lane_id, shared in link.lanes.items():
            lane, peer = self._vault.peering.lanes.get(lane_id), shared.member
            if not (lane and peer and shared.is_syncing):
                continue
            state = (lane.roster, shared.heard, self._book.saved.seen, len(self.live))
            if link.exchanged.get(lane_id) == state:
                continue
            link.exchanged[lane_id] = state
            twins = [
                (peer.key, other.address)
                for other, theirs in self.syncing(lane)
                if other is not link and theirs.member == peer and other.address.port
            ]
            told = self.hints.to_tell(sorted(lane.others.keys() - {peer.key}), twins, link.address)
            shared.to_tell = Whereabouts(shared.own_tag, self._is_named(lane), told)
            link.wake()
            if shared.heard:
                self.hints.hear(peer.key, link.address, shared.heard.members, lane.roster.devices)
                for listener in self.on_news:
                    listener()

    def twinned(self) -> list[Lane]:
        """Return the lanes in which a linked node has this node's own key, and this is the one to
        take another. Both ends work it out alike, so that only one does."""
        return [
            lane
            for lane in self._vault.peering.lanes.values()
            for link, shared in self.syncing(lane)
            if shared.heard and shared.member and shared.member.key == lane.identity.public
            if (self._is_named(lane), self.process) < (shared.heard.is_named, link.node[:32])
        ]

    def _is_named(self, lane: Lane) -> bool:
        return lane.roster.name_of(lane.identity.public) == self._vault.settings.device

    def _note_refusals(self, link: Link) -> None:
        for lane_id, shared in link.lanes.items():
            if shared.is_syncing:
                self.refusals.pop(lane_id, None)
            elif shared.refused_us:
                _learn_port(link)
                self.refusals[lane_id] = link.address


def _learn_port(link: Link) -> None:
    if link.session.side is Side.LISTENER and link.session.peer_presence:
        link.address = link.address._replace(port=link.session.peer_presence.port)


def _precedence(link: Link, own: bytes) -> tuple[bytes, bytes]:
    """This uses only what both ends know, so that both drop the same link."""
    session = link.session
    dialler = own if session.side is Side.DIALLER else link.node[: len(own)]
    return dialler, session.dialler_nonce
