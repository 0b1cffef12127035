"""Projects' folders that macOS keeps from the node, as it does Documents until the user agrees."""

import asyncio

from node.common.projects import is_denied
from node.common.text import count
from node.operations.context import Caller
from node.operations.doctor.findings import Finding


async def examine(caller: Caller) -> list[Finding]:
    known = [*await caller.catalogue.importer.folders()]
    if not (denied := await asyncio.to_thread(lambda: sorted(filter(is_denied, known)))):
        return []
    why = (
        f"the system does not let the node read {count(len(denied), 'folder')}, such as "
        f"{denied[0]}, so it cannot see which repositories they are"
    )
    fix = "in System Settings, under Privacy & Security, let Python use those files and folders"
    return [Finding("projects", "fault", why, fix)]
