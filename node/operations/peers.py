"""Operations between devices: invite, join, sync and typed addresses."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from lanes.index import views
from lanes.vault import PERSONAL
from node.common import times
from node.operations.context import Caller
from node.operations.registry import operation
from node.operations.requests import Request
from node.peers.addresses import Address
from node.peers.catching_up import CatchingUp
from node.peers.pairing.joining import Joined, Joining
from node.peers.report import Peer, peers_of
from protocol import pairing
from protocol.errors import MemlaneError
from protocol.facts import Role


class Invite(Request, kw_only=True):
    lane: str = PERSONAL
    role: Literal["admin", "writer", "reader", "keeper"] | None = None


class Join(Request, kw_only=True):
    code: str
    at: str | None = None  # HOST:PORT; by default the inviter is found over mDNS
    name: str | None = None
    yes: bool = False  # agrees to merge the two personal lanes


class AtAddress(Request, kw_only=True):
    address: str


class Invited(Struct):
    code: str
    lane: str
    role: str
    expires: datetime
    addresses: list[str]


class Peers(Struct):
    peers: list[Peer]


@operation("invite")
async def invite(caller: Caller, request: Invite) -> Invited:
    """Make a single-use code with which another device joins a lane."""
    network, lane = caller.node.network, request.lane
    role = request.role or ("admin" if lane == PERSONAL else "writer")
    code = await network.invite(caller.vault.lanes.id_of(lane), Role[role.upper()])
    expires = views.moment(times.now() + int(pairing.LIFETIME * 1e6))
    return Invited(pairing.spell_code(code), lane, role, expires, network.own_addresses())


@operation("join")
async def join(caller: Caller, request: Join) -> Joined:
    """Pair with the device that made the code, and receive its lane."""
    device = request.name or caller.vault.settings.device
    joining = Joining(caller.node.network, pairing.read_code(request.code), device, request.yes)
    return await joining.run(Address.parse(request.at) if request.at else None)


@operation("sync")
async def sync(caller: Caller, request: Request) -> Peers:
    """Return when level with every reachable peer, and searchable."""
    network = caller.node.network
    catching_up = CatchingUp(network)
    await catching_up.run_and_settle()
    if catching_up.trouble:
        raise MemlaneError(catching_up.trouble)
    return Peers(peers_of(network))


@operation("peer/add")
async def add_peer(caller: Caller, request: AtAddress) -> Peers:
    """Dial this address from now on."""
    await caller.node.network.add_address(Address.parse(request.address))
    return Peers(peers_of(caller.node.network))


@operation("peer/remove")
async def remove_peer(caller: Caller, request: AtAddress) -> Peers:
    """Stop dialling this address."""
    await caller.node.network.forget_address(Address.parse(request.address))
    return Peers(peers_of(caller.node.network))
