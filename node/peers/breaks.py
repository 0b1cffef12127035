"""Members that can be reached, and still never get in sync. An absent member is no fault."""

import time
from typing import NamedTuple

from node.peers.link import Link
from node.peers.links import Links

BREAKS = 3  # It is a fault once this many links in a row have ended before they were in sync.
ABSENT_SECONDS = 30.0  # A member that has had no link for this long is taken to be away.


class _Run(NamedTuple):
    name: str
    breaks: int
    last_at: float


class Breaks:
    def __init__(self, links: Links) -> None:
        self._links = links
        self._runs: dict[bytes, _Run] = {}  # by member key
        links.on_loss.append(self._note)

    def faults(self) -> list[str]:
        live = [entry for link in self._links.live.values() for entry in _members_of(link)]
        for key, _, is_in_sync in live:
            if is_in_sync:
                self._runs.pop(key, None)
        linked, cutoff = {key for key, *_ in live}, time.monotonic() - ABSENT_SECONDS
        reasons: dict[str, str] = {}  # A device has a key for each lane, and is named once.
        for key, run in self._runs.items():
            if run.breaks >= BREAKS and (key in linked or run.last_at > cutoff):
                unknown = "run `memlane doctor` there, and check the network between them"
                reasons[run.name] = self._links.errors.get(key, unknown)
        return [f"the link to {name} keeps breaking: {why}" for name, why in reasons.items()]

    def _note(self, link: Link) -> None:
        for key, name, is_in_sync in _members_of(link):
            run = self._runs.pop(key, None)
            if not is_in_sync:
                self._runs[key] = _Run(name, run.breaks + 1 if run else 1, time.monotonic())


def _members_of(link: Link) -> list[tuple[bytes, str, bool]]:
    """Return the peer's key and name in each lane, and whether that lane is in sync."""
    return [
        (shared.member.key, shared.member.name, bool(shared.channel and shared.channel.is_in_sync))
        for shared in link.lanes.values()
        if shared.member and not shared.refused_us
    ]
