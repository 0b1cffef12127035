"""Other agents' chats that Codex copied into its own history, and that release 0.1.0 stored."""

import asyncio

from node.common.text import count
from node.importing.copies import copied_fingerprints, copies_among
from node.operations.context import Context
from node.operations.doctor.findings import Finding


async def stored_copies(node: Context) -> list[str]:
    """Return their ids."""
    said = await node.vault.choose.said_by("codex")

    def find() -> set[bytes]:
        return copies_among(said.values()) | copied_fingerprints(node.histories.environ)

    copies = await asyncio.to_thread(find) if said else set()
    return [shard.hex() for shard, content in said.items() if content.fingerprint in copies]


async def examine(node: Context) -> list[Finding]:
    if not (ids := await stored_copies(node)):
        return []
    why = (
        f"{count(len(ids), 'shard')} (such as {ids[0][:8]}) came from chats that Codex copied from "
        "another agent, and may hold text that was forgotten or secret"
    )
    return [Finding("copies", "fault", why, "memlane doctor --forget-copies")]
