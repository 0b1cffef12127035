"""What a node holds, what it is doing, and stopping it."""

from msgspec import Struct, structs

from lanes.index.summary import Summary
from node.importing import Progress, ToolSummary
from node.operations.advice import Advice, advise
from node.operations.context import Caller
from node.operations.problems import problems_of
from node.operations.registry import operation
from node.operations.requests import Request
from node.peers.report import Peer, peers_of


class Status(Summary, kw_only=True):
    device: str
    built_in_model: bool = True  # If it is false, `model/add` adds it.
    by_meaning: bool = True  # This is false if there is no embedding model at all.
    peers: list[Peer] = []
    listening: str | None = None  # the peer port, while it is open
    sources: dict[str, ToolSummary] = {}
    problems: list[str] = []
    advice: list[Advice] = []
    warnings: list[str] = []  # what was mended lately


class Working(Struct):
    progress: Progress | None


@operation("status", for_tenants=True)
async def status(caller: Caller, request: Request) -> Status:
    """Give the lanes, the peers, and whatever is behind or wrong."""
    vault = caller.vault
    found = Status(device=vault.settings.device, **structs.asdict(await vault.summary()))
    found.problems = [problem.text for problem in problems_of(caller)]
    found.built_in_model = await vault.care.has_built_in_model()
    found.by_meaning = found.built_in_model or bool(vault.settings.embedding_model)
    found.advice = advise(found.lanes)
    found.warnings = vault.care.notices
    if node := caller.owner_of:
        found.peers, found.listening = peers_of(node.network), node.network.listening
        found.sources = await caller.importer.summary()
        found.problems += node.configuration.notices  # A restart that is due is not a fault.
    return found


@operation("progress")
async def progress(caller: Caller, request: Request) -> Working:
    """Say how far the present long piece of work has come."""
    vault = caller.vault
    if caller.importer.progress:
        return Working(caller.importer.progress)
    if vault.lanes.copied:
        return Working(Progress("copying", *vault.lanes.copied))
    if receiving := caller.node.network.links.receiving():
        return Working(Progress("receiving", *receiving))
    indexed = await vault.indexed()
    return Working(Progress("indexing", *indexed) if indexed else None)


@operation("down")
async def down(caller: Caller, request: Request) -> Request:
    """Stop the node."""
    caller.node.stopping.set()
    return request
