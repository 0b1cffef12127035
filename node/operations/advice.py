"""The states of a lane that need the user, in the words that every front end shows."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct, structs

from lanes.index.summary import LaneSummary
from lanes.vault import PERSONAL
from node.common.text import count
from node.operations.plans import listed

State = Literal[
    "contested",
    "removed",
    "forked",
    "late",
    "held",
    "braked",
    "missing",
    "unreadable",
    "hidden",
    "only_key",
    "recovery",
    "copied",
]
_FAULTS = ("contested", "removed", "late")


class Advice(Struct):
    lane: str
    state: State
    level: Literal["fault", "note"]
    text: str  # This says what is wrong and what to do. Commands stand between backticks.


def advise(lanes: Iterable[LaneSummary]) -> list[Advice]:
    every = list(lanes)
    return [
        Advice(lane.name, state, "fault" if state in _FAULTS else "note", text)
        for lane in every
        for state, text in _states(lane)
    ] + _only_key(every)


def after_copying(lanes: Iterable[LaneSummary]) -> list[str]:
    """Say what is left to do in a home that was restored or copied."""
    return [f"{lane.name}: {text}" for lane in lanes if (text := _copied(lane))]


def _copied(lane: LaneSummary) -> str | None:
    if lane.shares_key and lane.role == "admin":
        return "this device still has its original's key: `memlane lane rekey` gives it its own"
    if lane.shares_key and lane.role in ("keeper", "reader", "writer"):
        invite = f"`memlane invite --lane LANE --role {lane.role}`"
        return (
            "this device has the same key as the one that it was restored or copied from, so a "
            f"revoke of one would remove both. A {lane.role} cannot admit itself: ask an admin for "
            f"{invite}, and run `memlane join CODE` here. If the other was lost or stolen, ask "
            "the admin to revoke it too"
        )
    if lane.original and lane.role == "admin":
        return (
            f"this device has a key of its own, and {lane.original}, from which it was restored or "
            "copied, is still a member. If that one is gone, lost or stolen, run "
            f"{command('lane', 'revoke', lane.name, lane.original)}"
        )
    return None


def only_key_warning(lane: LaneSummary) -> str:
    state = "only this device holds the key, so losing the device loses the memory"
    if lane.members > 1 + bool(lane.original):
        return f"{state}, though a keeper has it sealed: `memlane recovery-key` prevents that"
    return (
        f"{state}: `memlane invite` pairs another, and `memlane backup FILE` saves a copy. With "
        "`memlane recovery-key`, a keeper can give it back too"
    )


def _only_key(lanes: Sequence[LaneSummary]) -> list[Advice]:
    """This is said once, since one recovery key covers every lane. The empty personal lane of a
    server that keeps others' lanes has nothing to lose."""
    exposed = [
        lane
        for lane in lanes
        if lane.only_key and not (lane.hidden or lane.forked_to)
        if lane.entries or lane.members > 1 or len(lanes) == 1
    ]
    first = sorted(exposed, key=lambda lane: lane.name != PERSONAL)[:1]
    return [Advice(lane.name, "only_key", "note", only_key_warning(lane)) for lane in first]


def fork_command(lane: str, without: Iterable[str], as_of: str | None = None) -> str:
    options = [word for member in without for word in ("--without", member)]
    return command("lane", "fork", lane, *options, *(("--as-of", as_of) if as_of else ()))


def rejoining(lane: str, devices: Sequence[str]) -> str:
    """Say how the members that a fork left behind get into the new lane."""
    steps = f"run {command('invite', '--lane', lane)} here and `memlane join CODE` there"
    if lane == PERSONAL:
        steps = "run `memlane invite` here, and follow `memlane status` there"
    return f"To share it with {listed(devices)} again, {steps}"


def command(*words: str) -> str:
    # Words are quoted because other devices chose the names, and users paste these commands.
    return f"`memlane {shlex.join(words)}`"


def _states(lane: LaneSummary) -> Iterator[tuple[State, str]]:
    name, is_admin = lane.name, lane.role == "admin"
    if lane.hidden:
        if lane.shards:
            hidden = (
                f"this device is hiding {count(lane.shards, 'shard')} that the other side of a "
                "join or restore had forgotten: `memlane lane rescue personal` undoes that, "
                "`memlane lane erase personal` erases the text"
            )
            yield "hidden", hidden
        return
    if lane.forked_to:
        yield "forked", _after_own_fork(lane, lane.forked_to)
        if lane.pending_forgets and not lane.forgets_wait:
            yield "braked", _braked(structs.replace(lane, harm=None))
        return
    if lane.contested:
        yield "contested", _contested(lane)
    elif lane.role == "removed":
        yield "removed", _removed(lane)
    for fork in lane.forks:
        yield "forked", _after_anothers_fork(lane, fork.device, fork.without)
    for author, member in lane.late_revokes:
        late = (
            f"{author} revoked {member} long after it was removed itself, so that has no effect "
            f"here. If {member} is the stolen one, an admin should run "
            f"{command('lane', 'revoke', name, member)}; if not, "
            f"{command('lane', 'decline', name)}"
        )
        yield "late", late
    if lane.held and not (lane.contested or lane.role == "removed"):
        accept = command("lane", "accept", name) if is_admin else "an admin"
        held = (
            f"holding {count(lane.held, 'envelope')} from a removed member: "
            f"{command('lane', 'held', name)} shows the text, {accept} can let it in, and "
            f"{command('lane', 'decline', name)} ends this notice"
        )
        yield "held", held
    if lane.pending_forgets:
        yield "braked", _braked(lane)
    if copied := _copied(lane):
        yield "copied", copied
    if lane.recovery_revoked and name == PERSONAL and is_admin:
        yield "recovery", "the recovery code was revoked: `memlane recovery-key` makes a new one"
    if lane.missing:
        yield "missing", f"{count(lane.missing, 'missing payload')} will be asked of each peer"
    if lane.unreadable and lane.role != "keeper":
        yield "unreadable", f"this device's keys cannot open {lane.unreadable:,} of its entries"


def _contested(lane: LaneSummary) -> str:
    state = (
        f"contested, since {listed(lane.contested_by)} removed each other. They are out, and "
        "nothing is erased here any more"
    )
    if len(lane.contested_by) < 2:
        state = f"contested by {listed(lane.contested_by)}. Nothing is erased here any more"
    if lane.role == "removed":
        state += ", nor can this device write"
    return f"{state}. {_way_out(lane)}"


def _removed(lane: LaneSummary) -> str:
    if not lane.removed_by:
        state = "this device is no longer a member"
    else:
        state = f"{listed(lane.removed_by)} removed this device"
    own = "" if lane.name == PERSONAL else f", or run {command('lane', 'leave', lane.name)}"
    text = f"{state}, so it neither writes nor syncs there. Ask for a new invitation{own}"
    if len(lane.removed_by) == 1 and lane.was_admin:
        revoke = command("lane", "revoke", lane.name, lane.removed_by[0])
        text += f". If that device was stolen, run {revoke} at once"
    return f"{text}. {_way_out(lane)}" if lane.readable else text


def _way_out(lane: LaneSummary) -> str:
    if not lane.readable:
        return "Fork it on a device that can read it, and invite this one again"
    suspects = lane.harm.suspects if lane.harm else []
    fork = fork_command(lane.name, suspects if len(suspects) == 1 else ["MEMBER"])
    which = "" if len(suspects) == 1 else ", where MEMBER is each stolen device,"
    text = f"{fork}{which} carries the shards into a new lane"
    if lane.harm:
        text += f"; add `--as-of {lane.harm.as_of}` to drop all that it wrote after that moment"
    return text


def _braked(lane: LaneSummary) -> str:
    when = "wait for you to decide" if lane.forgets_wait else "will be erased within seven days"
    text = (
        f"{count(lane.pending_forgets, 'shard')} forgotten elsewhere {when}: "
        f"{command('lane', 'erase', lane.name)}"
    )
    if lane.role == "admin":
        text += f" or {command('lane', 'rescue', lane.name)}"
    if lane.harm and lane.readable and not (lane.contested or lane.role == "removed"):
        fork = fork_command(lane.name, lane.harm.suspects, lane.harm.as_of)
        text += f". After a theft, {fork} also undoes whatever else was done"
    return text


def _after_own_fork(lane: LaneSummary, successor: str) -> str:
    text = f"this is what {successor} was before a fork or a join"
    if lane.left_behind:
        text += (
            f". What this device writes no longer reaches {listed(lane.left_behind)}. "
            f"{rejoining(successor, lane.left_behind)}"
        )
    return f"{text}. {command('lane', 'leave', lane.name)} erases this old copy"


def _after_anothers_fork(lane: LaneSummary, device: str, without: Sequence[str]) -> str:
    steps = (
        "ask it for an invitation, run `memlane join CODE`, and then "
        f"{command('lane', 'leave', lane.name)}"
    )
    if lane.name == PERSONAL and not without:
        steps = f"run `memlane invite` on {device} and `memlane join CODE` here"
    elif lane.name == PERSONAL:
        # A join alone would carry what the suspects did into the new lane.
        steps = (
            f"run {fork_command(PERSONAL, without)} here, then `memlane invite` on {device} and "
            "`memlane join CODE` here"
        )
    state = f"{device} has forked this lane or joined another, so what it writes no longer arrives"
    return f"{state}. To follow, {steps}"
