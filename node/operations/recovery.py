"""Making a recovery key, and recovering with it."""

from typing import Annotated

from msgspec import Struct

from lanes.vault import PERSONAL
from node.common.settings import about
from node.operations.advice import command
from node.operations.context import Caller
from node.operations.members import catch_up
from node.operations.merging import plan_join
from node.operations.plans import Confirmable, Planned, Planner, listed
from node.operations.registry import operation
from node.peers.addresses import Address
from node.peers.catching_up import CatchingUp
from node.peers.recovering import RecoveredLane, Recovering
from protocol.facts import Role
from protocol.pairing import spell_code
from protocol.recovery import Secret


class MakeKey(Confirmable, kw_only=True):
    pass


class Recover(Confirmable, kw_only=True):
    code: str
    at: Annotated[str, about("A member's HOST:PORT; by default found over mDNS")] | None = None
    keep: Annotated[bool, about("Keep the shards that either side had forgotten")] = False


class MadeKey(Planned, kw_only=True):
    code: str | None = None
    lanes: list[str] = []  # The code covers these now.


class OtherKey(Struct):
    """One of the person's other devices, in one lane. `lane/revoke` takes `lane` and `key`."""

    device: str
    lane: str
    key: str
    role: str
    command: str  # This revokes it.


class Recovered(Planned, kw_only=True):
    lane: str = PERSONAL
    lanes: list[str] = []
    shards: int = 0
    complete: bool = False
    others: list[OtherKey] = []


@operation("recovery-key")
async def make_key(caller: Caller, request: MakeKey) -> MadeKey:
    """Make a code with which a new machine gets every lane back. It replaces any earlier one."""
    vault, planner, answer = caller.vault, Planner(request), MadeKey()
    vault.lanes.require(PERSONAL, Role.ADMIN, "make a recovery key")
    await catch_up(caller, None)  # A device that the old code admitted must not be cut off.
    if old := vault.recovery.current():
        text = "The present recovery code stops working, on each device that hears of this."
        planner.will("replace", text, PERSONAL, exactly=old)
        planner.irreversible.append("Store the new code in its place: it is shown only once.")
    if not planner.is_agreed("Replace the recovery code?", answer):
        return answer
    answer.code = spell_code(await vault.recovery.replace())
    reached = await catch_up(caller, None)
    lanes = [lane for lane in (await vault.summary()).lanes if not (lane.hidden or lane.forked_to)]
    covered = [lane for lane in lanes if lane.role == "admin" and lane.recovery_keys]
    answer.lanes = [lane.name for lane in covered]
    devices = (member for name in answer.lanes for member in vault.members.others_in(name))
    if away := [member.name for member in devices if member.key not in reached]:
        answer.warnings.append(
            f"until the next sync, {listed(away)} will not know the new code"
            + ", and will still take the old one" * bool(old)
        )
    if alone := [lane.name for lane in covered if lane.members == 1]:
        answer.warnings.append(
            f"a code holds no shards, and no other device has {listed(alone)}: "
            "`memlane invite --role keeper` pairs a server to recover from"
        )
    if others := [lane.name for lane in lanes if lane not in covered]:
        answer.warnings.append(f"it does not cover {listed(others)}, where this is no admin")
    return answer


@operation("recover")
async def recover(caller: Caller, request: Recover) -> Recovered:
    """Make this device an admin of each lane that a recovery code covers. It revokes nobody."""
    vault, planner, answer = caller.vault, Planner(request), Recovered()
    recovering = Recovering(caller.node.network, Secret(request.code))
    await recovering.survey(Address.parse(request.at) if request.at else None)
    if merge := await recovering.merge():
        await plan_join(vault, planner, merge, request.keep)
    first = recovering.found[0]
    devices = [member.name for member in vault.members.others_in(PERSONAL)]
    if first.holding.ousted_by and first.name == PERSONAL and devices:
        text = f"Sends all that is recovered of {PERSONAL} to {listed(devices)}."
        planner.will("send", text, PERSONAL, devices=devices, exactly=first.holding.lane)
    if not planner.is_agreed("Merge this device's memory with the recovered one?", answer):
        return answer
    recovered = await recovering.carry_out(request.keep)
    answer.complete = recovering.trouble is None
    if answer.complete and request.keep and merge:
        await vault.lanes.rescue_hidden()
        await CatchingUp(caller.node.network).run(dial=False)
    answer.lanes = [each.lane.name for each in recovered]
    answer.lane, summaries = answer.lanes[0], (await vault.summary()).lanes
    answer.shards = sum(lane.shards for lane in summaries if lane.name in answer.lanes)
    answer.others = [other for each in recovered for other in _others(each)]
    answer.warnings = [*filter(None, [recovering.trouble, *map(_warning, recovered)])]
    if PERSONAL not in answer.lanes:
        answer.warnings.append(f"{PERSONAL} was not there: recover again from a device that has it")
    return answer


def _others(recovered: RecoveredLane) -> list[OtherKey]:
    lane, roster, others = recovered.lane.name, recovered.lane.roster, []
    for key, device in recovered.others.items():
        revoke = command("lane", "revoke", lane, roster.handle_of(key)).strip("`")
        role = roster.members[key].role.name.lower()
        others.append(OtherKey(device, lane, key.hex(), role, revoke))
    return others


def _warning(recovered: RecoveredLane) -> str | None:
    name = recovered.lane.name
    if recovered.ousted_by:
        return (
            f"{recovered.ousted_by} had revoked this code in {name}. What the lane held until then "
            "is copied here, and no device of the old lane gets what you write. Run "
            f"`memlane recovery-key` for a new code, and {command('invite', '--lane', name)} for "
            "each device that you still have"
        )
    if recovered.lane.role_name == "removed":
        return f"this device was put out of {name} at once: see `memlane status`"
    return None
