"""What an agent is told, unasked, at each moment of its session."""

from datetime import UTC, datetime
from typing import Annotated

from msgspec import Struct

from node.common.framing import framed, size
from node.common.settings import Moment, about
from node.operations.context import Caller
from node.operations.hooks import briefings, hints
from node.operations.hooks.telling import Occasion, Telling, occasion_at
from node.operations.journal import Injected, Listener
from node.operations.registry import operation
from node.operations.requests import Folder, Limit, Request

SESSION_BYTES = 12_000  # A session is told at most this much, until it is compacted.
FAILURES_RESERVE = 3_000  # Only a failure may use the last of it, as it is helped the most.


class Hook(Request, kw_only=True):
    moment: Moment
    agent: str = ""
    session: Annotated[str, about("The agent's own id for the session")] = ""
    subagent: Annotated[str, about("The id of the session's subagent that is asking")] = ""
    cwd: Folder = ""
    prompt: str = ""
    command: Annotated[str, about("The command that failed, if the tool ran one")] = ""
    error: str = ""
    files: Annotated[list[str], about("The absolute paths that an edit changes")] = []


class Injection(Struct):
    text: str = ""  # This is framed already, and is empty for silence.
    receipt: str = ""  # This is one line for the user, or empty.


class SessionStart(Request, kw_only=True):
    cwd: Folder


class Briefing(Struct):
    text: str


class ListInjections(Request, kw_only=True):
    session: Annotated[str, about("A session's id, or the start of it")] = ""
    limit: Limit = 50


class Injections(Struct):
    injections: list[Injected]


@operation("hook")
async def hook(caller: Caller, request: Hook) -> Injection:
    """Give what an agent should be told at this moment of its session, or nothing."""
    journal, moment = caller.node.journal, request.moment
    # Each subagent starts with an empty context, though not every agent says which one it is.
    subagent = request.subagent or ("unnamed" if moment == "subagent" else "")
    listener = await journal.listener(request.session, subagent, moment in ("compact", "subagent"))
    listener.is_under_way |= moment == "compact"
    if moment in caller.node.settings.hooks_off:
        return Injection()
    occasion = await occasion_at(caller, request.cwd, request.session, listener)
    if not (telling := await _telling(occasion, request)):
        return Injection()
    text, budget = framed(telling.text), SESSION_BYTES - FAILURES_RESERVE * (moment != "failure")
    # Hooks run side by side, so another may have said the same while this one was searching.
    if listener.spent + size(text) > budget or listener.heard & telling.keys:
        return Injection()
    listener.heard |= telling.keys
    listener.spent += size(text)
    entry = Injected(
        at=datetime.now(UTC),
        agent=request.agent,
        session=request.session,
        subagent=subagent,
        moment=moment,
        project=occasion.project,
        receipt=f"memlane: {telling.receipt}",
        ids=telling.ids,
        sessions=telling.sessions,
        bytes=size(text),
    )
    await journal.add(entry)
    return Injection(text, entry.receipt)


@operation("session_start")
async def session_start(caller: Caller, request: SessionStart) -> Briefing:
    """Give what is most worth knowing about a folder's project, framed as data; or nothing."""
    telling = await briefings.at_start(await occasion_at(caller, request.cwd, "", Listener()))
    return Briefing(framed(telling.text) if telling else "")


@operation("injections")
async def injections(caller: Caller, request: ListInjections) -> Injections:
    """List what the hooks have told agents on this device, newest first."""
    entries = reversed(await caller.node.journal.entries())
    return Injections(
        [e for e in entries if e.session.startswith(request.session)][: request.limit]
    )


async def _telling(occasion: Occasion, request: Hook) -> Telling | None:
    match request.moment:
        case "start":
            return await briefings.at_start(occasion)
        case "compact":
            return await briefings.after_compaction(occasion)
        case "subagent":
            return await briefings.for_subagent(occasion)
        case "prompt":
            return await hints.on_prompt(occasion, request.prompt)
        case "failure":
            return await hints.on_failure(occasion, request.error)
        case "edit":
            return await hints.on_edit(occasion, request.files)
