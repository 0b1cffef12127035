"""What release 0.1.0 stored as someone's words: other agents' chats, prompts and reminders."""

import asyncio
from collections.abc import Sequence

from node.common.text import count
from node.common.tools import TOOLS
from node.importing.copies import copied_fingerprints, copies_among
from node.operations.context import Context
from node.operations.doctor.findings import Finding


async def stored_copies(node: Context, tools: Sequence[str] = TOOLS) -> list[str]:
    """Return their ids."""
    ids = []
    for tool in tools:
        if said := await node.vault.choose.said_by(tool):
            copies = await asyncio.to_thread(copied_fingerprints, node.histories.environ, tool)
            copies |= await asyncio.to_thread(copies_among, said.values())
            ids += [shard.hex() for shard, content in said.items() if content.fingerprint in copies]
    return ids


async def examine(node: Context) -> list[Finding]:
    """Only Codex's copies can hold what was withdrawn, so no other history is read for this."""
    if not (ids := await stored_copies(node, ["codex"])):
        return []
    why = (
        f"{count(len(ids), 'shard')} (such as {ids[0][:8]}) came from chats that Codex copied from "
        "another agent, and may hold text that was forgotten or secret"
    )
    return [Finding("copies", "fault", why, "memlane doctor --forget-copies")]
