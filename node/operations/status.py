"""What a node holds, what it is doing, and stopping it."""

from msgspec import Struct

from lanes.index.reader import Reader
from lanes.index.summary import LaneSummary, summarise
from node.importing import Progress, ToolSummary
from node.operations.context import Caller
from node.operations.registry import operation
from node.operations.requests import Request
from node.peers.report import Peer, peers_of, refusals_of


class Status(Struct, kw_only=True):
    device: str
    shards: int  # live
    unindexed: int
    unembedded: int
    lanes: list[LaneSummary]
    peers: list[Peer] = []
    listening: str | None = None  # the peer port, while it is open
    sources: dict[str, ToolSummary] = {}
    problems: list[str] = []


class Working(Struct):
    progress: Progress | None


@operation("status", for_tenants=True)
async def status(caller: Caller, request: Request) -> Status:
    """Give the lanes, the peers, and whatever is behind or wrong."""
    vault = caller.vault

    def read(reader: Reader) -> Status:
        unindexed = reader.index.backlog(reader.log.db)
        lanes = summarise(reader, list(vault.log.lanes.values()))
        return Status(
            device=vault.settings.device,
            shards=sum(lane.shards for lane in lanes),
            unindexed=unindexed,
            unembedded=reader.search.unembedded(reader.db),
            lanes=lanes,
            problems=list(vault.chores.faults.values()),
        )

    found = await vault.read(read)
    if node := caller.owner_of:
        found.peers, found.listening = peers_of(node.network), node.network.listening
        found.sources = await caller.importer.summary()
        found.problems += [*node.network.faults, *refusals_of(node.network), *node.faults.values()]
    return found


@operation("progress")
async def progress(caller: Caller, request: Request) -> Working:
    """Say how far the present long piece of work has come."""
    vault = caller.vault
    if caller.importer.progress:
        return Working(caller.importer.progress)
    if vault.chores.copied:
        return Working(Progress("copying", *vault.chores.copied))
    if receiving := caller.node.network.links.receiving():
        return Working(Progress("receiving", *receiving))
    behind = await vault.read(lambda reader: reader.index.backlog(reader.log.db))
    done = vault.index.progress.row
    return Working(Progress("indexing", done, done + behind) if behind else None)


@operation("down")
async def down(caller: Caller, request: Request) -> Request:
    """Stop the node."""
    caller.node.stopping.set()
    return request
