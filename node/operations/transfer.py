"""Shards in bulk: scan, import and export."""

import os
from collections.abc import AsyncIterator
from typing import Annotated

import msgspec
from msgspec import Meta

from lanes.vault import PERSONAL
from node.common.settings import about
from node.common.tools import TOOLS
from node.importing import Report, ToolSummary
from node.operations.context import Caller
from node.operations.finding import Reading, filters_of
from node.operations.registry import operation
from node.operations.requests import Request
from protocol.errors import InvalidInput, NotAllowed
from protocol.facts import Role


class Scan(Request, kw_only=True):
    tools: list[str] = []
    dry_run: bool = False
    variables: Annotated[dict[str, str], about("Those that move a history, like CODEX_HOME")] = {}


class Import(Request, kw_only=True):
    path: Annotated[str, about("An absolute path on the node's machine, or a URL")] | None = None
    lines: Annotated[str, about("JSON Lines, in place of a path")] | None = None
    first_line: Annotated[int, Meta(ge=1, le=2**40)] = 1
    lane: str = PERSONAL
    revive: Annotated[bool, about("Also bring back what was forgotten")] = False


class Export(Reading, kw_only=True):
    pass


class Sources(msgspec.Struct):
    sources: dict[str, ToolSummary]
    scanned: bool
    watching: bool
    stored: dict[str, int]  # These are the personal lane's shards by tool, whatever files remain.
    excluded: list[str]  # The settings keep these tools out.


@operation("scan")
async def scan(caller: Caller, request: Scan) -> Report:
    """Import what is new in the agents' histories. Returns when it is searchable by keyword."""
    report = await caller.node.histories.scan(request.tools, request.dry_run, request.variables)
    if not request.dry_run:
        await caller.node.router.copy_due()
        await caller.vault.settle()
    return report


@operation("sources")
async def sources(caller: Caller, request: Request) -> Sources:
    """Say what was found in each agent's history."""
    scanned = await caller.importer.has_scanned()
    settings, everything = caller.node.settings, Reading(lane=PERSONAL, retracted=True)
    agents = (await caller.vault.facets(await filters_of(caller, everything)))["agent"]
    return Sources(
        await caller.importer.summary(),
        scanned,
        scanned and settings.watch,
        {agent: shards for agent, shards in agents if agent in TOOLS},
        list(settings.exclude_tools),
    )


@operation("import", for_tenants=True)
async def import_(caller: Caller, request: Import) -> Report:
    """Import JSON Lines, a chat export, Markdown or a video's captions."""
    if request.revive and caller.is_agent:
        raise NotAllowed("only the user can bring back what was forgotten")
    caller.vault.lanes.require(request.lane, Role.WRITER, "import")
    if request.path is None and request.lines is not None:
        report = await caller.importer.import_lines(
            request.lines, request.lane, request.first_line, request.revive
        )
    elif request.path is None or request.lines is not None:
        raise InvalidInput("give either a path or lines to import")
    elif caller.owner_of is None:
        raise NotAllowed("a tenant cannot read the server's files: send `lines`")
    elif "://" in request.path or os.path.isabs(request.path):
        report = await caller.importer.import_path(request.path, request.lane, request.revive)
    else:
        raise InvalidInput("the path to import must be absolute")
    await caller.vault.settle()
    return report


@operation("export", for_tenants=True)
async def export(caller: Caller, request: Export) -> AsyncIterator[bytes]:
    """Give the live shards that pass the filters, as JSON Lines that `import` reads back."""
    is_whole = request == Export(lane=request.lane, cwd=request.cwd)
    filters = None if is_whole else await filters_of(caller, request)
    return await caller.vault.export(request.lane, filters)
