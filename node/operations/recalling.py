"""Recall: searching the memory."""

from typing import Annotated

from msgspec import Meta

from lanes.index.recalling import Budgeted, Recalled
from lanes.index.views import Showing
from lanes.search.types import Query
from node.common import times
from node.common.settings import about
from node.common.zones import callers_zone
from node.operations.context import Caller
from node.operations.finding import Listing, filters_of, revealed_to
from node.operations.presenting import overhead
from node.operations.registry import operation
from node.operations.requests import Limit
from node.operations.sessions import sessions_answering


class Recall(Listing, kw_only=True):
    query: str
    limit: Limit = 10
    cwd: Annotated[str, about("Its project ranks higher; nothing is excluded")] = ""
    prefix: Annotated[bool, about("The last word is still being typed")] = False
    explain: Annotated[bool, about("Give each signal's part of the score")] = False
    max_bytes: (
        Annotated[
            int,
            Meta(ge=1, le=1_000_000),
            about("Give only the hits that fit in a text this long, with excerpts that fill it"),
        ]
        | None
    ) = None
    live: Annotated[bool, about("Include the turn in progress; for agents, no")] | None = None


@operation("recall", for_tenants=True)
async def recall(caller: Caller, request: Recall) -> Recalled:
    """Search the memory."""
    is_live_wanted = not caller.is_agent if request.live is None else request.live
    query = Query(
        text=request.query,
        filters=await filters_of(caller, request),
        limit=request.limit,
        now=times.now(),
        near_domain=caller.catalogue.likely_domains((await caller.locate(request.cwd)).domain),
        prefix=request.prefix,
        zone=callers_zone(),
        live_on="" if is_live_wanted else caller.vault.settings.device,
    )
    shown = revealed_to(caller, request.private), request.excerpt_chars, request.explain
    showing = Showing(*shown)
    if request.max_bytes:
        showing = Budgeted(*shown, room=request.max_bytes, overhead=overhead)
    found = await caller.vault.recall(query, showing)
    found.sessions = await sessions_answering(
        caller, query.text, request, query.filters, query.limit
    )
    found.confident |= bool(found.sessions)
    return found
