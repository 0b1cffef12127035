"""The plans of `join` and `restore`, which both merge another memory with this one."""

import shlex

from lanes.backup.forecast import Choices, Forecast
from lanes.index.views import Showing
from lanes.shards.results import SAMPLES, Chosen
from lanes.vault import PERSONAL, Vault
from node.common.text import count
from node.operations.plans import Planner, listed
from node.operations.sharing import NO_TAKING_BACK
from node.peers.pairing.joining import Merge

_WAITS_THERE = (
    "There it is only hidden for seven days, and `memlane lane rescue personal` undoes that."
)


async def plan_join(vault: Vault, planner: Planner, merge: Merge, keep: bool) -> None:
    inviter, own = merge.inviter, count(len(merge.own.numbers), "shard")
    text = (
        f"Sends this device's {own}, and all that it stores from now on, "
        f"to {listed(merge.devices)}. It gets the {count(merge.shards, 'shard')} of {inviter}."
    )
    samples = await vault.samples(merge.own.numbers[:SAMPLES], Showing())
    exactly = (merge.lane, sorted(merge.own.numbers))
    planner.will("send", text, PERSONAL, len(merge.own.numbers), merge.devices, samples, exactly)
    planner.irreversible.append(NO_TAKING_BACK)
    if left := merge.own.devices:
        text = (
            f"Stops syncing {PERSONAL} with {listed(left)}, until each follows: "
            "run `memlane invite` here afterwards, and `memlane join` there."
        )
        planner.will("part", text, PERSONAL, devices=left)
    await _plan_own_forgotten(vault, planner, merge.forgotten_there, inviter, keep)
    theirs = count(merge.forgotten_here, "shard")
    if merge.forgotten_here and keep:
        text = f"Brings back here {theirs} that this device had forgotten, and {inviter} has."
        planner.will("revive", text, PERSONAL, merge.forgotten_here)
    elif merge.forgotten_here:
        text = (
            f"Erases {theirs} on {listed(merge.devices)}, because this device had forgotten them."
        )
        planner.notes.append(_WAITS_THERE)
        planner.will("erase", text, PERSONAL, merge.forgotten_here, merge.devices)
        if not merge.forgotten_there.numbers:
            planner.offer("keep", f"keep those {theirs}, on every device")


async def plan_restore(
    vault: Vault, planner: Planner, forecast: Forecast, choices: Choices
) -> None:
    recipients, is_own = forecast.recipients, forecast.direction == "into_backup"
    if recipients and forecast.copied:
        whose = "this device's" if is_own else "the backup's"
        text = f"Sends {whose} {count(forecast.copied, 'shard')} to {listed(recipients)}"
        text += ", and all that it stores from now on." if is_own else "."
        own = await vault.choose.newest_in(PERSONAL) if is_own else []
        samples = await vault.samples(own[:SAMPLES], Showing())
        planner.will("send", text, PERSONAL, forecast.copied, recipients, samples, own)
        planner.irreversible.append(NO_TAKING_BACK)
        planner.offer("apart", "restore the backup as a lane of its own, and send nothing")
        planner.notes.append(
            f"What only one side has forgotten is forgotten on {listed(recipients)} too, even if "
            f"neither this device nor the backup has it. {_WAITS_THERE}"
        )
    for lane in forecast.lanes:
        here, gone = lane.forgotten_there, len(lane.forgotten_here)
        await _plan_own_forgotten(
            vault, planner, here, "the backup", choices.keep, lane.is_same_lane
        )
        devices = here.devices if lane.is_same_lane else recipients
        shards = f"{count(gone, 'shard')} of the backup that this device had forgotten"
        if gone and choices.revive and devices:
            text = f"Brings back {shards}, here and on {listed(devices)}."
            planner.will("revive", text, here.lane, gone, devices, exactly=lane.forgotten_here)
        elif gone and not choices.revive:
            if is_own and recipients and not lane.is_same_lane:
                text = f"Erases on {listed(recipients)} the {shards}."
                planner.will("erase", text, here.lane, gone, devices, exactly=lane.forgotten_here)
            planner.offer("revive", f"also bring back {shards} in {here.lane}")


async def _plan_own_forgotten(
    vault: Vault, planner: Planner, own: Chosen, by: str, keep: bool, is_braked: bool = False
) -> None:
    """Plan for this device's shards that the other side has forgotten."""
    if not own.numbers:
        return
    shards = f"{len(own.numbers):,} of this device's shards"
    samples = await vault.samples(own.numbers[:SAMPLES], Showing())
    facts = (own.lane, len(own.numbers), (), samples, own.numbers)
    if keep:
        planner.will("revive", f"Keeps {shards} that {by} had forgotten, on every device.", *facts)
        return
    planner.will("hide", f"Hides {shards}, because {by} had forgotten them.", *facts)
    until = "for seven days, and then erased" if is_braked else "until you erase them"
    rescue = f"`memlane lane rescue {shlex.quote(own.lane)}`"
    planner.notes.append(f"What {by} forgot is hidden here {until}: {rescue} undoes that.")
    planner.offer("keep", f"keep what {by} had forgotten, on every device")
