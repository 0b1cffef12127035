"""Whether the node is sound: doctor looks at everything, health only asks."""

from typing import Literal

from msgspec import Struct

from node.operations.context import Caller
from node.operations.doctor import peers, storage
from node.operations.doctor.findings import Finding, of_problem
from node.operations.registry import operation
from node.operations.requests import Request
from node.peers.network import NETWORK_JOBS

# Restarting the node would not mend these, so they do not count against its health.
_NOT_VITAL = ("watch", "consolidation", "consolidate_url", *NETWORK_JOBS)


class Health(Struct):
    status: Literal["ok", "failing"]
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
    problems = [fault for job, fault in vault.supervisor.faults.items() if job not in NETWORK_JOBS]
    findings += [of_problem("node", "fault", problem) for problem in problems]
    findings += await peers.examine(node.network)
    return Diagnosis(all(finding.level != "fault" for finding in findings), findings)


@operation("health")
async def health(caller: Caller, request: Request) -> Health:
    """Say whether the node can do its work."""
    failing = {job for job in caller.vault.supervisor.faults if job not in _NOT_VITAL}
    if not await caller.vault.care.is_log_answering():
        failing.add("log")
    return Health("failing" if failing else "ok", sorted(failing))
