"""Recall: searching the memory."""

from typing import Annotated

from lanes.index.recalling import Recalled
from lanes.index.views import Showing
from lanes.search.types import Query
from node.common import times
from node.common.settings import about
from node.operations.context import Caller
from node.operations.finding import Listing, filters_of, revealed_to
from node.operations.registry import operation
from node.operations.requests import Limit


class Recall(Listing, kw_only=True):
    query: str
    limit: Limit = 10
    cwd: Annotated[str, about("Its project ranks higher; nothing is excluded")] = ""
    prefix: Annotated[bool, about("The last word is still being typed")] = False
    explain: Annotated[bool, about("Give each signal's part of the score")] = False


@operation("recall", for_tenants=True)
async def recall(caller: Caller, request: Recall) -> Recalled:
    """Search the memory."""
    query = Query(
        text=request.query,
        filters=await filters_of(caller, request),
        limit=request.limit,
        now=times.now(),
        near_domain=caller.catalogue.likely_domains((await caller.locate(request.cwd)).domain),
        prefix=request.prefix,
    )
    showing = Showing(revealed_to(caller, request.private), request.excerpt_chars, request.explain)
    return await caller.vault.recall(query, showing)
