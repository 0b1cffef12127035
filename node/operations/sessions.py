"""Operations on whole sessions: lists, a file's history, transcripts and hand-offs."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct, structs

from lanes.index.views import Blamed, Handoff, Session, Transcript
from lanes.search.types import Filters
from lanes.vault import PERSONAL
from lanes.vault.sessions import sessions_asked
from node.common import times
from node.common.framing import framed
from node.common.settings import about
from node.common.zones import callers_zone
from node.operations import session_markdown
from node.operations.context import Caller
from node.operations.finding import Selection, filters_of, revealed_to
from node.operations.registry import operation
from node.operations.requests import Id, Limit
from node.operations.session_text import handoff_text, resume_command
from protocol.errors import InvalidInput, NotFound

_LEFT_OFF = 3  # This many sessions answer "where did I leave off?".
Offset = Annotated[int, Meta(ge=0, le=2**31)]


class Choosing(Selection, kw_only=True):
    private: Annotated[bool, about("For agents: include private shards' text")] = False


class ListSessions(Choosing, kw_only=True):
    limit: Limit = 20
    offset: Offset = 0


class Blame(ListSessions, kw_only=True):
    path: Annotated[str, about("A file's path, or the end of it")]


class HandOver(Choosing, kw_only=True):
    live: Annotated[str, about("The caller's own session, which is never the default")] = ""


class ShowSession(Choosing, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=5000)] = 500
    offset: Offset = 0
    at: Id | None = None


class Sessions(Struct):
    sessions: list[Session]
    next_offset: int | None


class Blames(Struct):
    sessions: list[Blamed]
    next_offset: int | None


class HandedOver(Struct):
    session: str
    text: str
    resume: str  # the agent's own command for taking the session up again, where there is one
    pieces: Handoff


class Document(Struct):
    name: str  # safe as a file's name on any system, and the same at every export
    text: str


@operation("sessions", for_tenants=True)
async def sessions(caller: Caller, request: ListSessions) -> Sessions:
    """List the sessions of which any shard passes the filters, newest first."""
    filters = await _readable(caller, request)
    found = await caller.vault.sessions.newest(filters, request.limit, request.offset)
    return Sessions(found, _next_offset(request, len(found)))


@operation("blame", for_tenants=True)
async def blame(caller: Caller, request: Blame) -> Blames:
    """List the sessions that changed a file, each with the prompt that led to the change."""
    if not request.path.strip("./\\ "):
        raise InvalidInput("name a file, by its path or the end of it")
    filters = await _readable(caller, request)
    found = await caller.vault.sessions.blame(request.path, filters, request.limit, request.offset)
    return Blames(found, _next_offset(request, len(found)))


@operation("handoff", for_tenants=True)
async def handoff(caller: Caller, request: HandOver) -> HandedOver:
    """Give what another agent needs to carry on: by default from this project's latest session."""
    # A hand-off is for an agent to read, whoever asks for it.
    vault, filters = caller.vault, await _readable(structs.replace(caller, is_agent=True), request)
    if filters.threads:
        pieces = await vault.sessions.handoff(filters.threads[0], filters)
    elif latest := await vault.sessions.latest_handoff(
        await _own_work(caller, request, filters, here=True), request.live
    ):
        pieces = latest
    else:
        raise NotFound("this project has no earlier session: name one from `memlane sessions`")
    is_here = caller.owner_of is not None and pieces.session.device == vault.settings.device
    resume = resume_command(pieces.session)
    text = framed(handoff_text(pieces, resume, is_here))
    return HandedOver(pieces.session.id, text, resume if is_here else "", pieces)


@operation("show/session", for_tenants=True)
async def show_session(caller: Caller, request: ShowSession) -> Transcript:
    """Give a page of a session's shards in order. With `at`, the page that has that shard."""
    return await _transcript(caller, request, (request.limit, request.offset, request.at or ""))


@operation("export/session", for_tenants=True)
async def export_session(caller: Caller, request: Choosing) -> Document:
    """Give one session as a Markdown document."""
    whole = await _transcript(caller, request, (2**31, 0, ""))
    text = await asyncio.to_thread(session_markdown.document, whole)
    return Document(session_markdown.file_name(whole.session), text)


async def sessions_answering(
    caller: Caller, question: str, request: Selection, filters: Filters, limit: int
) -> list[Session]:
    """Return the sessions that a question asks for, or none if it is about a topic."""
    if not (asked := sessions_asked(question, times.now(), callers_zone())):
        return []
    reveal = revealed_to(caller, getattr(request, "private", False))
    filters = structs.replace(filters, max_sensitivity=reveal)
    is_dated = asked.after is not None  # A day's work is in all projects.
    filters = await _own_work(caller, request, filters, here=not is_dated)
    most = min(limit, _LEFT_OFF) if asked.left_off else limit
    return await caller.vault.sessions.answering(asked, filters, most)


async def _readable(caller: Caller, request: Choosing) -> Filters:
    filters = await filters_of(caller, request)
    filters.max_sensitivity = revealed_to(caller, request.private)
    return filters


async def _own_work(caller: Caller, request: Selection, filters: Filters, here: bool) -> Filters:
    """Unless the request says otherwise, leave out teammates' sessions and other projects'."""
    if not request.lane:
        filters = structs.replace(filters, lanes=caller.vault.lanes.numbers([PERSONAL]))
    is_placed = request.project or request.domain or request.session
    if here and not is_placed and (domain := (await caller.locate(request.cwd)).domain):
        aliases = (await caller.catalogue.directory()).domains(domain)
        filters = structs.replace(filters, domain=domain, domain_aliases=aliases)
    return filters


async def _transcript(caller: Caller, request: Choosing, page: tuple[int, int, str]) -> Transcript:
    filters = await filters_of(caller, request)
    if not filters.threads:
        raise InvalidInput("name a session: find ids with `memlane sessions`")
    reveal = revealed_to(caller, request.private)
    return await caller.vault.sessions.transcript(filters.threads[0], filters, reveal, page)


def _next_offset(request: ListSessions, found: int) -> int | None:
    return request.offset + found if found == request.limit else None
