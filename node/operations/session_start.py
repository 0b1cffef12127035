"""What an agent is told about its project when a session starts."""

from msgspec import Struct

from lanes.index.reader import Reader, Showing
from lanes.index.views import Hit
from lanes.log.lanes import PERSONAL
from lanes.search.types import Filters
from node.common import times
from node.common.framing import framed, size
from node.operations.context import Caller
from node.operations.presenting import listing
from node.operations.registry import operation
from node.operations.requests import Folder, Request
from protocol.entries import Sensitivity

TEXT_BYTES = 1900  # so that a hook's whole output stays within 2 KB
_MOST, _LEAST_EXCERPT = 12, 160
# It states facts: a command here can trip a client's defences against injection.
_PREFACE = "memlane remembers this about the project. Its recall and read tools have more.\n"


class SessionStart(Request, kw_only=True):
    cwd: Folder


class Briefing(Struct):
    text: str


@operation("session_start")
async def session_start(caller: Caller, request: SessionStart) -> Briefing:
    """Give what is most worth knowing about a folder's project, framed as data; or nothing."""
    domain = caller.locate(request.cwd).domain
    trusted = (PERSONAL, *caller.node.settings.inject_lanes)
    lanes = [lane.number for lane in caller.vault.log.lanes.values() if lane.name in trusted]
    filters = Filters(domain=domain, lanes=lanes, max_sensitivity=Sensitivity.NORMAL)

    def choose(reader: Reader) -> list[Hit]:
        chosen = reader.search.most_useful(reader.db, filters, times.now())[: 2 * _MOST]
        hits = reader.hits(chosen, filters, Showing(Sensitivity.NORMAL, excerpt_chars=400))
        return [hit for hit in hits if hit.state == "live" and hit.wrong <= hit.useful][:_MOST]

    await caller.vault.indexing.nearly_catch_up()
    hits = await caller.vault.read(choose) if domain else []
    entries = listing(hits, TEXT_BYTES - size(framed(_PREFACE)), _LEAST_EXCERPT)
    return Briefing(framed(_PREFACE + "\n".join(entries)) if entries else "")
