"""Keeps trying each known address, for as long as the node behind it is not linked.

Each address is a target, which is in one of these states:

- Resting: its node is linked, by this address or another. The loss of any link wakes it.
- Pausing: the last try failed, and the pause depends on how. `hurry` ends the pause.
- Trying: it is dialling, or running the link that it made.
"""

import asyncio
import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from lanes.system.supervisor import Supervisor, describe
from lanes.system.waiting import is_set_within
from node.peers.addresses import Address
from node.peers.links import Links
from node.peers.metering import Meter
from node.peers.transport import Stranger, Unreachable, dial
from protocol.session import Side

# From the start of one try to the start of the next.
RETRY_SECONDS = 1.0
LATER_RETRY_SECONDS = 2.5  # after EAGER_TRIES in vain
FAILED_RETRY_SECONDS = 4.0  # after a link broke on bad data or a full disk
STRANGER_RETRY_SECONDS = 60.0
HINT_RETRY_SECONDS = 30.0  # for an address that only another member vouches for
EAGER_TRIES = 10
STAGGER_SECONDS = 0.25  # the head start that each address of a node has over the next


class Lead(NamedTuple):
    """Addresses that should all reach one node, the likeliest first."""

    addresses: Sequence[Address]
    member: bytes | None = None  # who was seen there
    typed: bool = False
    is_hint: bool = False


class Target:
    def __init__(self, address: Address) -> None:
        self.address = address
        self.leads: list[Lead] = []
        self.node = b""  # the `node` of the link that it last led to
        self.error: str | None = None
        self.meter: Meter | None = None  # of the try that is under way
        self.tried_at = 0.0  # when the last finished try began
        self.failures = 0
        self.not_before = 0.0
        self.wake = asyncio.Event()


class Dialler:
    def __init__(self, links: Links, supervisor: Supervisor) -> None:
        self.targets: dict[str, Target] = {}  # by address
        self._links, self._supervisor = links, supervisor
        links.on_loss.append(lambda _: self._wake_all())

    def aim(self, leads: Iterable[Lead]) -> None:
        """A target that is no longer wanted is dropped once its link, if any, has ended."""
        wanted: dict[Address, list[Lead]] = {}
        for lead in leads:
            for address in lead.addresses:
                wanted.setdefault(address, []).append(lead)
        for name in self.targets.keys() - set(map(str, wanted)):
            self.targets.pop(name).wake.set()
        for address, its_leads in wanted.items():
            if (target := self.targets.get(str(address))) is None:
                target = self.targets[str(address)] = Target(address)
                self._supervisor.start("dial", partial(self._keep_trying, target))
            if target.leads != its_leads:
                target.leads = its_leads
                target.wake.set()

    def hurry(self, addresses: Sequence[Address] | None = None) -> None:
        """Cut short the pause of these targets, or of all."""
        for target in self.targets.values():
            if addresses is None or target.address in addresses:
                target.not_before, target.failures = 0.0, 0
                target.wake.set()

    def is_needed(self, target: Target) -> bool:
        if target.node in self._links.live:
            return False
        return any(lead.typed or not self._is_linked(lead) for lead in target.leads)

    def is_being_answered(self, since: float) -> bool:
        """Whether the first try of some address since then is in a handshake, which a slow link
        draws out. Every handshake has a time limit."""
        return any(
            target.meter and target.meter.heard_at and not target.node and target.tried_at < since
            for target in self.targets.values()
            if self.is_needed(target)
        )

    async def close(self) -> None:
        self.targets.clear()
        await self._supervisor.stop("dial")

    def _is_linked(self, lead: Lead) -> bool:
        if lead.member:
            return any(m.key == lead.member for k in self._links.live.values() for m in k.members)
        targets = filter(None, (self.targets.get(str(address)) for address in lead.addresses))
        return any(target.node in self._links.live for target in targets) or any(
            link.address in lead.addresses for link in self._links.live.values()
        )

    def _wake_all(self) -> None:
        for target in self.targets.values():
            target.wake.set()

    async def _keep_trying(self, target: Target) -> None:
        while self.targets.get(str(target.address)) is target:
            target.wake.clear()
            pause = target.not_before - time.monotonic() if self.is_needed(target) else None
            if pause is None or pause > 0:
                await is_set_within(target.wake, pause)
                continue
            rank = min(lead.addresses.index(target.address) for lead in target.leads)
            await asyncio.sleep(rank * STAGGER_SECONDS)
            if self.is_needed(target):
                await self._try(target)

    async def _try(self, target: Target) -> None:
        def proved(node: bytes) -> None:
            target.node, target.error, target.failures = node, None, 0

        started, target.node = time.monotonic(), b""
        target.meter = Meter()
        target.failures += 1
        target.not_before = started + RETRY_SECONDS
        try:
            async with dial(target.address, "/sync", meter=target.meter) as wire:
                await self._links.run(wire, Side.DIALLER, target.address, proved)
        except Exception as error:
            target.error, target.tried_at = describe(error), started
            if target.not_before:  # It is zero if the target was hurried meanwhile.
                least = HINT_RETRY_SECONDS if all(lead.is_hint for lead in target.leads) else 0
                target.not_before = started + max(_pause(error, target.failures), least)
        finally:
            target.meter = None


def _pause(error: Exception, failures: int) -> float:
    if isinstance(error, Stranger):
        return STRANGER_RETRY_SECONDS
    if not isinstance(error, Unreachable):
        return FAILED_RETRY_SECONDS
    return RETRY_SECONDS if failures <= EAGER_TRIES else LATER_RETRY_SECONDS
