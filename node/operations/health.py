"""Whether a node can do its work. The answer names parts, never paths, lanes or text."""

import asyncio
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from lanes.log.schema import last_row
from lanes.system.database import DatabaseError

if TYPE_CHECKING:
    from node.server.node import Node

ANSWER_SECONDS = 5.0


class Health(Struct):
    status: Literal["ok", "failing"]
    failing: list[str]


async def health_of(node: "Node") -> Health:
    """An absent peer or model is no failure: restarting this node would not bring it back."""
    vault = node.vault
    failing = {*vault.chores.faults, *(name for name in node.faults if name.endswith("_listen"))}
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            await vault.on_log(last_row, vault.log.db)
    except (TimeoutError, DatabaseError):
        failing.add("log")
    return Health("failing" if failing else "ok", sorted(failing))
