"""Operations between devices: invite, join, sync and typed addresses."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, structs

from lanes.index import views
from lanes.vault import PERSONAL
from node.common import times
from node.operations.context import Caller
from node.operations.merging import plan_join
from node.operations.plans import Confirmable, Plan, Planned, Planner
from node.operations.registry import operation
from node.operations.requests import Request
from node.peers.addresses import Address
from node.peers.catching_up import CatchingUp
from node.peers.pairing.joining import Joined, Joining, Merge
from node.peers.report import Peer, peers_of
from protocol import pairing
from protocol.errors import MemlaneError, NotFound
from protocol.facts import Role

KEEPER_HAS_NO_KEY = (
    "only this device holds the lane's key, and a keeper gets none: run `memlane recovery-key`, "
    "or the keeper cannot give anything back if this device is lost"
)


class Invite(Request, kw_only=True):
    lane: str = PERSONAL
    role: Literal["admin", "writer", "reader", "keeper"] | None = None


class Join(Confirmable, kw_only=True):
    code: str
    at: str | None = None  # HOST:PORT; by default the inviter is found over mDNS
    name: str | None = None
    keep: bool = False  # Keep the shards that either side has and the other had forgotten.


class CancelInvitations(Request, kw_only=True):
    code: str | None = None  # A code, or its first four characters. By default, all are cancelled.
    lane: str | None = None


class OfInvitation(Request, kw_only=True):
    code: str  # A code, or its first four characters.


class AtAddress(Request, kw_only=True):
    address: str


class Invited(Struct):
    code: str
    lane: str
    role: str
    expires: datetime
    addresses: list[str]
    warnings: list[str]


class OpenInvitation(Struct):
    slot: str  # The code's first four characters. The rest is shown only once.
    lane: str
    role: str
    expires: datetime
    tries: int  # wrong guesses that are still allowed


class Invitations(Struct):
    invitations: list[OpenInvitation]


class InvitationState(Struct):
    open: bool
    used_by: str | None  # This is the name of the device that joined with it.


class Stopped(Struct):
    stopped: int


class JoinAnswer(Joined, kw_only=True):
    done: bool
    plan: Plan | None
    warnings: list[str]


class Peers(Struct):
    peers: list[Peer]


@operation("invite")
async def invite(caller: Caller, request: Invite) -> Invited:
    """Make a single-use code with which another device joins a lane."""
    network, lane = caller.node.network, request.lane
    role = request.role or ("admin" if lane == PERSONAL else "writer")
    code = await network.invite(caller.vault.lanes.id_of(lane), Role[role.upper()])
    expires = views.moment(times.now() + int(pairing.LIFETIME * 1e6))
    summaries = (await caller.vault.summary()).lanes if role == "keeper" else []
    warnings = [KEEPER_HAS_NO_KEY for each in summaries if each.name == lane and each.only_key]
    return Invited(pairing.spell_code(code), lane, role, expires, network.own_addresses(), warnings)


@operation("invite/list")
async def list_invitations(caller: Caller, request: Request) -> Invitations:
    """List the codes that still work."""
    return Invitations([*map(_view, caller.node.network.invitations.still_open())])


@operation("invite/show")
async def show_invitation(caller: Caller, request: OfInvitation) -> InvitationState:
    """Say whether a code still works, and which device has used it."""
    invitations, slot = caller.node.network.invitations, pairing.read_slot(request.code)
    is_open = any(each.code.startswith(slot) for each in invitations.still_open())
    return InvitationState(is_open, invitations.used_by.get(slot))


@operation("invite/cancel")
async def cancel_invitations(caller: Caller, request: CancelInvitations) -> Invitations:
    """Make codes stop working, and list them."""
    lane = None if request.lane is None else caller.vault.lanes.id_of(request.lane)
    slot = None if request.code is None else pairing.read_slot(request.code)
    cancelled = caller.node.network.invitations.cancel(lane, slot)
    if slot and not cancelled:
        raise NotFound(f"no open invitation starts with {slot}: see `memlane invite --list`")
    return Invitations([*map(_view, cancelled)])


@operation("join")
async def join(caller: Caller, request: Join) -> JoinAnswer:
    """Pair with the device that made the code, and receive its lane. A merge is asked about."""
    vault, outcome = caller.vault, Planned(done=True)

    async def is_agreed(merge: Merge) -> bool:
        planner = Planner(request)
        await plan_join(vault, planner, merge, request.keep)
        return planner.is_agreed(f"Merge this device's memory with {merge.inviter}'s?", outcome)

    asked = (pairing.read_code(request.code), request.name or vault.settings.device, is_agreed)
    joining = Joining(caller.node.network, *asked, request.keep)
    joined = await joining.run(Address.parse(request.at) if request.at else None)
    if joined.complete and request.keep and joined.own_shards:
        await vault.lanes.rescue_hidden()
        await CatchingUp(caller.node.network).run(dial=False)
    return JoinAnswer(**structs.asdict(joined), **structs.asdict(outcome))


@operation("join/cancel")
async def cancel_join(caller: Caller, request: Request) -> Stopped:
    """Stop each join that has not yet entered its lane, and so has sent no shard."""
    return Stopped(caller.node.network.stop_joins())


@operation("sync")
async def sync(caller: Caller, request: Request) -> Peers:
    """Return when level with every reachable peer, and searchable."""
    network = caller.node.network
    catching_up = CatchingUp(network)
    await caller.node.router.copy_due()
    await catching_up.run_and_settle()
    if caller.node.router.bindings:  # What came may have amended or retracted a routed shard.
        await caller.node.router.copy_due()
        await catching_up.run(dial=False)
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


def _view(invitation: pairing.Invitation) -> OpenInvitation:
    terms, expires = invitation.terms, views.moment(int(invitation.expires * 1e6))
    slot, role = invitation.code[: pairing.SLOT_CHARS], terms.role.name.lower()
    return OpenInvitation(slot, terms.lane_name, role, expires, invitation.tries)
