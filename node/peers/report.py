"""Peers as `status` shows them."""

from msgspec import Struct

from lanes.index.summary import forks_in, left_behind
from node.peers.network import Network


class Peer(Struct, kw_only=True):
    name: str  # empty for a typed address that has not led to a member
    address: str | None
    connected: bool = False
    lanes: list[str] = []
    apart: list[str] = []  # A fork or a removal keeps the two from sharing these lanes now.
    to_send: int = 0  # envelopes that it has not confirmed
    to_receive: int = 0
    bytes_moved: int = 0  # on the present link, both ways
    error: str | None = None


def peers_of(network: Network) -> list[Peer]:
    """A device has a key for each lane, so its keys are gathered by name and address."""
    links, targets = network.links, network.dialler.targets
    peers: dict[tuple[str, str | None], Peer] = {}
    for lane in network.vault.peering.lanes.values():
        name, is_removed = lane.membership.forked_to or lane.name, lane.role_name == "removed"
        parted = set(forks_in(lane))
        if lane.membership.forked_to:
            parted, is_removed = left_behind(lane, network.vault.peering.lanes.values()), False
        linked = {s.member.key: (link, s) for link, s in links.syncing(lane) if s.member}
        members = {m.key: m for m in lane.introduced} | lane.roster.devices
        members |= {key: shared.member for key, (_, shared) in linked.items() if shared.member}
        for key, member in members.items():
            if key == lane.identity.public and key not in linked:  # if linked, it is a clone
                continue
            link, shared = linked.get(key, (None, None))
            seen = link.address if link else next(iter(network.book.seen(key)), None)
            address = str(seen) if seen else None
            peer = peers.setdefault((member.name, address), Peer(name=member.name, address=address))
            peer.lanes.append(lane.name)
            if is_removed or key in parted:
                peer.apart.append(name)
            if link and shared and (channel := shared.channel):
                peer.connected, peer.bytes_moved = True, link.wire.bytes_moved
                peer.to_send += max(lane.end - (channel.giver.confirmed or 0), 0)
                peer.to_receive += max(channel.taker.peer_end - (channel.taker.taken or 0), 0)
            target = targets.get(address or "")
            unreachable = target.error if target and not peer.connected else None
            peer.error = links.errors.get(key) or unreachable
    known = {address for _, address in peers}
    for address in map(str, network.book.saved.typed):
        target = targets.get(address)
        if address not in known and not (target and target.node in links.live):
            peers["", address] = Peer(
                name="", address=address, error=target.error if target else None
            )
    return list(peers.values())


def refusals_of(network: Network) -> list[str]:
    """A device that knows of its removal is told so by its lane's advice instead."""
    lanes, versions = network.vault.peering.lanes, network.links.other_versions
    return [f"cannot sync with {host}: {reason}" for host, reason in versions.items()] + [
        f"the peer at {address} does not count this device as a member of {lanes[lane].name}: "
        "if it was removed, it needs a new invitation"
        for lane, address in network.links.refusals.items()
        if lane in lanes and lanes[lane].role_name != "removed"
        if not network.links.syncing(lanes[lane])
    ]
