"""Whether the node is sound: doctor looks at everything, health only asks."""

import re
from typing import Literal

from msgspec import Struct

from lanes.index.views import moment
from node.common import times
from node.operations.advice import advise
from node.operations.context import Caller
from node.operations.doctor import agents, copies, folders, model, peers, storage
from node.operations.doctor.findings import Finding, of_problem
from node.operations.forgetting import Forget, Forgotten, forget
from node.operations.plans import Confirmable
from node.operations.problems import problems_of
from node.operations.registry import operation
from node.operations.requests import Request
from node.peers.network import NETWORK_JOBS

# Without one of these the node cannot keep or find memories, or lacks a port that it was told to
# open. Any other part only degrades it, since a restart by its supervisor would mend nothing.
_VITAL = {"log", "index", "copy", "peers", "accept", "metrics_listen", "tenant_listen"}


class Health(Struct):
    status: Literal["ok", "degraded", "failing"]
    failing: list[str]  # the names of parts, and never paths, lanes or text


class Doctor(Request, kw_only=True):
    rebuild_index: bool = False


class Diagnosis(Struct):
    ok: bool  # no finding is a fault
    findings: list[Finding]


@operation("doctor")
async def doctor(caller: Caller, request: Doctor) -> Diagnosis:
    """Verify the log and the index, and explain why a peer may not be seen."""
    node, vault = caller.node, caller.vault
    if request.rebuild_index:
        await vault.care.rebuild_index()
    findings = await storage.examine(vault)
    if not any(each.check == "database" and each.level == "fault" for each in findings):
        findings += await copies.examine(node)
    findings += await model.examine(vault)
    of_peers = await peers.examine(node.network)  # It dials, and so may bring problems to light.
    for part, text in problems_of(caller):
        check = "network" if part in NETWORK_JOBS else "peers" if part == "sync" else "node"
        findings.append(of_problem(check, "note" if part == "mdns" else "fault", text))
    for advice in advise((await vault.summary()).lanes):
        # The cause ends at the first sentence or command, and the rest says what to do.
        cause, step = re.split(r"(?<=\w)\. |: (?=`)|$", advice.text, maxsplit=1)
        step = step or "`memlane sync`, with the other devices awake"
        findings.append(Finding("lanes", advice.level, f"{advice.lane}: {cause}", step))
    findings += of_peers
    findings += await agents.examine()
    findings += await folders.examine(caller)
    return Diagnosis(all(finding.level != "fault" for finding in findings), findings)


@operation("forget/copies")
async def forget_copies(caller: Caller, request: Confirmable) -> Forgotten:
    """Erase what release 0.1.0 mistook for someone's words, once the plan is confirmed."""
    if ids := await copies.stored_copies(caller.node):
        return await forget(caller, Forget(ids=ids, yes=request.yes, plan=request.plan))
    return Forgotten(done=True, as_of=moment(times.now()))


@operation("health")
async def health(caller: Caller, request: Request) -> Health:
    """Say whether the node can do its work."""
    failing = {problem.part for problem in problems_of(caller)}
    if not await caller.vault.care.is_log_answering():
        failing.add("log")
    elif any(each.level == "fault" for each in advise((await caller.vault.summary()).lanes)):
        failing.add("lanes")
    if failing & _VITAL:
        return Health("failing", sorted(failing))
    return Health("degraded" if failing else "ok", sorted(failing))
