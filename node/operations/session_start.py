"""What an agent is told about its project when a session starts."""

from msgspec import Struct

from lanes.index.views import ALL_PROJECTS, Showing
from lanes.search.types import Filters
from lanes.vault import PERSONAL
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
    domain = (await caller.locate(request.cwd)).domain
    lanes = caller.vault.lanes.numbers([PERSONAL, *caller.node.settings.inject_lanes])
    filters = Filters(
        domain=domain or ALL_PROJECTS, lanes=lanes, max_sensitivity=Sensitivity.NORMAL
    )
    if domain:
        aliases = (await caller.catalogue.directory()).domains(domain)
        filters.domain_aliases = [*aliases, ALL_PROJECTS]
    showing = Showing(Sensitivity.NORMAL, excerpt_chars=400)
    hits = await caller.vault.most_useful(filters, showing, 2 * _MOST)
    hits = [hit for hit in hits if hit.state == "live" and hit.wrong <= hit.useful][:_MOST]
    entries = listing(hits, TEXT_BYTES - size(framed(_PREFACE)), _LEAST_EXCERPT)
    return Briefing(framed(_PREFACE + "\n".join(entries)) if entries else "")
