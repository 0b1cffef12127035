"""One live connection, which moves bytes between a wire and the protocol's session.

Four tasks run until one of them fails. The reader checks a delivery's signatures on a worker
thread, while the feeder gives the message before it to the session, which stores it. The writer
polls the session whenever it is woken or a deadline comes. The fourth sends keepalives.
"""

import asyncio
import time
from collections.abc import Callable

from lanes.system.waiting import is_set_within
from lanes.vault import Vault
from node.peers.addresses import Address
from node.peers.transport import Unreachable, Wire
from protocol import limits
from protocol.envelopes import Verified
from protocol.errors import MemlaneError
from protocol.messages import verify_ahead
from protocol.roster import Member
from protocol.session import Session, SharedLane

BULK_BYTES = 64 * limits.KIB  # A smaller message is not worth the trip to another thread.


class Link:
    """The session lives on the log's thread. `lanes` is a copy for the event loop."""

    def __init__(
        self,
        vault: Vault,
        wire: Wire,
        session: Session,
        address: Address,
        on_step: Callable[["Link"], None],
    ) -> None:
        self.wire, self.session, self.address = wire, session, address
        self.lanes: dict[bytes, SharedLane] = {}
        self.node = b""  # tells running nodes apart, once the peer has proved a membership
        self.noted: set[bytes] = set()  # the members whose address has been remembered
        self.exchanged: dict[
            bytes, object
        ] = {}  # by lane: what its hints were last worked out from
        self._vault, self._on_step = vault, on_step
        self._wake = asyncio.Event()
        self._inbox: asyncio.Queue[tuple[bytes, list[Verified]]] = asyncio.Queue(1)

    @property
    def members(self) -> list[Member]:
        return [shared.member for shared in self.lanes.values() if shared.member]

    def wake(self) -> None:
        self._wake.set()

    def end(self, reason: str) -> None:
        self.session.ended = reason
        self.wake()

    async def run(self) -> None:
        """This always ends by raising the reason why the link ended."""
        work = (self._read(), self._feed(), self._write(), self.wire.keep_alive())
        tasks = [asyncio.create_task(part) for part in work]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            tasks.clear()  # Otherwise their errors keep the wire's buffers alive in a cycle.
            await self._vault.peering.drive(self.session.close)

    async def probe(self) -> None:
        def probe_all() -> None:
            for lane in self.session.lanes.values():
                if lane.channel:
                    lane.channel.probe()

        await self._vault.peering.drive(probe_all)
        self.wake()

    async def _read(self) -> None:
        # This never waits for a send. Two nodes that both did would block each other for good.
        try:
            while True:
                message, verified = await self.wire.receive(), []
                if self.wire.assembler.trusted and len(message) >= BULK_BYTES:
                    await self._vault.peering.stand_aside()
                    verified = await asyncio.to_thread(verify_ahead, message)
                await self._inbox.put((message, verified))
                if not self.wire.assembler.trusted:  # This message may lift the stranger's limits.
                    await self._inbox.join()
        except MemlaneError:
            await self._inbox.join()  # A peer may hang up as soon as it has sent its notices.
            raise

    async def _feed(self) -> None:
        session = self.session
        while True:
            message, verified = await self._inbox.get()
            await self._vault.peering.drive(session.receive, message, time.monotonic(), verified)
            self.wire.assembler.trusted = session.trusted
            self._inbox.task_done()
            self.wake()

    async def _write(self) -> None:
        session = self.session
        while True:
            self._wake.clear()
            messages, deadline, ended, self.lanes = await self._vault.peering.drive(self._poll)
            for message in messages:
                await self.wire.send(message)
            if ended:
                raise Unreachable(ended)
            if session.peer_presence and not self.node and self.members:
                # Clones share keys, and any member could claim another's process: it takes both.
                process = session.peer_presence.process
                self.node = process + min(member.key for member in self.members)
            self._on_step(self)
            await is_set_within(self._wake, deadline and deadline - time.monotonic())

    def _poll(self) -> tuple[list[bytes], float | None, str | None, dict[bytes, SharedLane]]:
        session = self.session
        messages = session.poll(time.monotonic())
        return messages, session.deadline, session.ended, dict(session.lanes)
