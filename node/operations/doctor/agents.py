"""Whether each connected agent has everything that `connect` would register today."""

import asyncio

from node.client.connect.clients import CLIENTS
from node.client.connect.connecting import is_connected, why_outdated
from node.operations.doctor.findings import Finding, of_problem
from protocol.errors import MemlaneError


async def examine() -> list[Finding]:
    """Every finding is at most a note, since the memory itself is sound without any agent."""
    return await asyncio.to_thread(_examine)


def _examine() -> list[Finding]:
    findings, current = [], []
    for agent in CLIENTS:
        try:
            if not is_connected(agent):
                continue
            if reason := why_outdated(agent):
                fix = f"run `memlane connect {agent}`"
                findings.append(Finding("agents", "note", f"{agent} {reason}", fix))
            else:
                current.append(agent)
        except MemlaneError as error:
            findings.append(of_problem("agents", "note", str(error)))
    if current:
        findings.append(Finding("agents", "ok", f"connected to {', '.join(current)}"))
    return findings
