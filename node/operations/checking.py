"""Whether the node is sound: doctor looks at everything, health only asks."""

from msgspec import Struct

from node.operations.context import Caller
from node.operations.doctor.findings import Finding, of_problem
from node.operations.health import Health, health_of
from node.operations.registry import operation
from node.operations.requests import Request


class Doctor(Request, kw_only=True):
    rebuild_index: bool = False


class Diagnosis(Struct):
    ok: bool  # no finding is a fault
    findings: list[Finding]


@operation("doctor")
async def doctor(caller: Caller, request: Doctor) -> Diagnosis:
    """Verify the log and the index, and explain why a peer may not be seen."""
    from node.operations.doctor import peers, storage

    node, vault = caller.node, caller.vault
    if request.rebuild_index:
        await vault.rebuild_index()
    findings = await storage.examine(vault)
    problems = (*vault.chores.faults.values(), *node.faults.values())
    findings += [of_problem("node", "fault", problem) for problem in problems]
    findings += await peers.examine(node.network)
    return Diagnosis(all(finding.level != "fault" for finding in findings), findings)


@operation("health")
async def health(caller: Caller, request: Request) -> Health:
    """Say whether the node can do its work."""
    return await health_of(caller.node)
