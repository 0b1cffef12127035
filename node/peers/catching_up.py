"""Waiting until this node and each peer that it can reach hold the same envelopes."""

import time

from node.peers.link import Link
from node.peers.network import Network
from node.peers.transport import CONNECT_SECONDS
from protocol.errors import MemlaneError
from protocol.roster import Member
from protocol.session import SharedLane

ROUNDS = 3
DIAL_SECONDS = 2 * CONNECT_SECONDS  # This allows for a try that was under way, and a new one.
PATIENCE_SECONDS = 15.0
STALL_SECONDS = 30.0


class CatchingUp:
    """One wait, for one lane or for all. It dials every member, probes each link, and waits until
    each end has all that the other had. If a link breaks it starts again, up to three times."""

    def __init__(self, network: Network, lane: bytes | None = None) -> None:
        self.trouble: str | None = None  # why a peer that answers is not in sync
        self._network, self._links, self._lane = network, network.links, lane

    async def run(self, dial: bool = True, patient: bool = False) -> list[Member]:
        """Return the members that are in sync. `patient` waits for at least one to be reached."""
        for _ in range(ROUNDS):
            with self._links.losses() as lost:
                if dial:
                    await self._reach_everyone(PATIENCE_SECONDS if patient else 0)
                await self._wait_until_in_sync()
            lost = [link for link in lost if self._was_cut_short(link)]
            if not lost:
                break
            dial, patient = True, False
        else:
            self.trouble = self._explain(lost[-1])
        return [shared.member for shared in self._shared() if shared.member]

    async def run_and_settle(self, patient: bool = False) -> list[Member]:
        """Return once what came is copied, passed on to the other peers, and searchable."""
        await self.run(patient=patient)
        await self._network.vault.lanes.finish_copies()
        in_sync = await self.run(dial=False)
        await self._network.vault.settle()
        return in_sync

    def _shared(self, link: Link | None = None) -> list[SharedLane]:
        """A link may still speak of a lane under the key that a new invitation has replaced."""
        lanes = self._network.vault.peering.lanes
        return [
            shared
            for each in ([link] if link else self._links.live.values())
            for shared in each.lanes.values()
            if shared.member and (shared.is_syncing or not shared.refused_us)
            if self._lane in (None, shared.replica.id)
            if lanes.get(shared.replica.id) is shared.replica
        ]

    def _was_cut_short(self, link: Link) -> bool:
        return link.node not in self._links.live and bool(self._shared(link))

    def _explain(self, link: Link) -> str:
        member, errors = link.members[0], self._links.errors
        reason = errors.get(member.key, "it keeps hanging up; see `memlane status` there")
        return f"cannot get level with {member.name}: {reason}"

    async def _reach_everyone(self, patience: float) -> None:
        network, started = self._network, time.monotonic()
        await network.refresh()
        network.dialler.hurry()
        while not network.has_reached_everyone(self._lane):
            waited = time.monotonic() - started
            is_late = waited > (patience or DIAL_SECONDS)
            if is_late and not network.dialler.is_being_answered(started):
                return
            if self._shared() if patience else not self._is_still_looking(started):
                return
            await self._links.next_step(0.02)

    def _is_still_looking(self, since: float) -> bool:
        dialler, discovery = self._network.dialler, self._network.discovery
        if discovery and time.monotonic() < discovery.answered_by:
            return True
        return any(t.tried_at < since and dialler.is_needed(t) for t in dialler.targets.values())

    async def _wait_until_in_sync(self) -> None:
        """A link that replaces another while this waits is probed in its turn."""
        live, probed = self._links.live, set[Link]()
        busy_until = time.monotonic()
        while True:
            while unprobed := [link for link in live.values() if link not in probed]:
                probed.add(unprobed[0])
                await unprobed[0].probe()
            behind = [s for s in self._shared() if not (s.channel and s.channel.is_in_sync)]
            if not behind:
                return
            busy_until = max(busy_until, *(link.wire.busy_until for link in live.values()))
            if time.monotonic() > busy_until + STALL_SECONDS:
                who = ", ".join({shared.member.name for shared in behind if shared.member})
                raise MemlaneError(f"{who} is connected but has stopped syncing: restart it")
            await self._links.next_step(1)
