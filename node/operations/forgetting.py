"""Forget: choose shards, show them, and erase them everywhere."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from lanes.index import views
from lanes.index.views import Hit, Showing
from node.common import times
from node.common.settings import about
from node.operations.context import Caller
from node.operations.finding import Selection, filters_of, revealed_to
from node.operations.registry import operation
from node.operations.requests import Request, When
from protocol.errors import InvalidInput, NotAllowed

PREVIEW = 10


class Forget(Request, kw_only=True):
    ids: Annotated[list[str], Meta(max_length=100_000)] = []
    matching: Annotated[str, about("Every shard that holds exactly this text")] | None = None
    project: str | None = None
    lane: str | None = None
    as_of: Annotated[When, about("Spare what was learned after a preview")] | None = None
    yes: Annotated[bool, about("Without it, only a preview")] = False
    cwd: Annotated[str, about("What a project such as `.` is relative to")] = ""


class Forgotten(Struct, kw_only=True):
    forgotten: int = 0
    matched: int = 0
    preview: list[Hit] = []  # the first few, when `yes` was not given
    as_of: datetime  # pass it back with `yes`, to forget no more than was previewed
    warnings: list[str] = []


@operation("forget", for_tenants=True)
async def forget(caller: Caller, request: Forget) -> Forgotten:
    """Erase shards on every device. Without `yes`, show what would go."""
    chosen = [bool(request.ids), request.matching is not None, request.project is not None]
    if sum(chosen) != 1 or not (request.ids or (request.matching or request.project or "").strip()):
        raise InvalidInput("say what to forget: ids, or text to match, or a project")
    vault, result = caller.vault, Forgotten(as_of=views.moment(times.now()))
    await vault.lanes.finish_copies()
    if request.lane:
        vault.lanes.id_of(request.lane)  # "Forgot 0" in a misspelt lane would pass for a clean one.
    where = {name: getattr(request, name) for name in ("project", "lane", "as_of", "cwd")}
    filters = await filters_of(caller, Selection(retracted=True, **where))
    asked = (request.ids, request.matching, filters)
    numbers = await vault.choose_to_forget(*asked, secrets=not caller.is_agent)
    result.matched = len(numbers)
    if not request.yes:
        result.preview = await vault.hits(numbers[:PREVIEW], filters, Showing(revealed_to(caller)))
        return result
    result.forgotten, warnings = await vault.forget(numbers)
    if warnings and not result.forgotten:
        raise NotAllowed(warnings[0])
    result.warnings = warnings[:PREVIEW]
    return result
