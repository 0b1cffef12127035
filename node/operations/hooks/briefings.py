"""What an agent is told when its context is new: at the start, after compaction, as a subagent."""

import asyncio

from lanes.index.views import Brief, Showing
from node.common.framing import framed, size
from node.common.repositories import branch_at
from node.common.text import count
from node.common.zones import local
from node.operations.hooks.telling import Occasion, Telling
from node.operations.presenting import listing
from node.operations.session_text import section, shortened, some
from protocol.entries import Sensitivity

TEXT_BYTES = 1850  # With this, a hook's whole output stays within 2 KB.
SUBAGENT_BYTES = 800
_NOTES, _LEAST_EXCERPT, _SESSIONS = 12, 160, 3
_SESSIONS_BYTES = 700  # Notes leave this much, if there are sessions to tell of.
_PREFACE = "memlane remembers this about the project. Its recall and read tools have more."
_RECENT = "Recent sessions (the sessions tool gives a hand-off from each):"


async def at_start(occasion: Occasion) -> Telling | None:
    branch = await asyncio.to_thread(branch_at, occasion.folder)
    briefs = await occasion.vault.sessions.briefs(
        await occasion.from_elsewhere(), branch, _SESSIONS
    )
    room = TEXT_BYTES - size(framed(_PREFACE))
    notes = await _notes(occasion, room - _SESSIONS_BYTES * bool(briefs))
    room -= size("\n".join(["", *notes.values(), _RECENT]))
    sessions = {}
    for brief in briefs:
        if size(entry := f"\n{_session_entry(brief)}") <= room:
            sessions[brief.session.id] = entry
            room -= size(entry)
    # A resumed session is told only what is new in the briefing.
    heard = occasion.listener.heard
    notes, sessions = ({k: v for k, v in d.items() if k not in heard} for d in (notes, sessions))
    if not notes and not sessions:
        return None
    recent = [_RECENT + "".join(sessions.values())] if sessions else []
    receipt = " and ".join(
        count(len(told), noun) for told, noun in ((notes, "note"), (sessions, "session")) if told
    )
    text = "\n".join([_PREFACE, *notes.values(), *recent])
    return Telling(text, f"recalled {receipt}", list(notes), list(sessions))


async def after_compaction(occasion: Occasion) -> Telling | None:
    """A summary tends to lose the session's own instructions, files and commands."""
    pieces = await occasion.vault.sessions.so_far(occasion.session, occasion.filters)
    if not occasion.session or not pieces:
        return await at_start(occasion)
    sections = [
        "memlane kept this from before the session was compacted.",
        section("Goal", [pieces.goal] if pieces.goal else [], 220),
        section("The user's instructions", pieces.instructions, 600),
        section("Files changed", [some("", pieces.files, 8)] if pieces.files else [], 300),
        section("Commands that passed", pieces.commands, 250),
    ]
    text = "\n".join(filter(None, sections))
    notes = await _notes(occasion, TEXT_BYTES - size(framed(text)))
    receipt = "recalled this session's instructions and files"
    return Telling("\n".join([text, *notes.values()]), receipt, list(notes), [pieces.session.id])


async def for_subagent(occasion: Occasion) -> Telling | None:
    """A subagent has one task, so it gets the rules and none of the history."""
    pieces = await occasion.vault.sessions.so_far(occasion.session, occasion.filters)
    rules = section("The user's instructions", pieces.instructions if pieces else [], 300)
    text = "\n".join(filter(None, [_PREFACE, rules]))
    notes = await _notes(occasion, SUBAGENT_BYTES - size(framed(text)))
    if not notes and not rules:
        return None
    text, sessions = "\n".join([text, *notes.values()]), [occasion.session] if rules else []
    return Telling(text, "briefed a subagent", list(notes), sessions)


async def _notes(occasion: Occasion, room: int) -> dict[str, str]:
    """Word the most useful notes that fit, each under its id."""
    showing = Showing(Sensitivity.NORMAL, excerpt_chars=400)
    hits = (await occasion.vault.most_useful(occasion.filters, showing, 2 * _NOTES))[:_NOTES]
    entries = listing(hits, room - 2, _LEAST_EXCERPT)
    if size("\n".join(entries)) > room:  # A listing keeps its first entry, however long.
        return {}
    return {hit.id: entry for hit, entry in zip(hits, entries, strict=False)}


def _session_entry(brief: Brief) -> str:
    session = brief.session
    origin = (session.agent, session.device, session.branch and f"branch {session.branch}")
    names = ", ".join(shortened(name, 48) for name in origin if name)
    parts = (
        ("goal", brief.goal, 130),
        ("outcome", brief.outcome, 210),
        ("next", brief.next_step, 130),
    )
    lines = [f"Session {shortened(session.short_id, 40)}, {local(session.ended):%Y-%m-%d}, {names}"]
    lines += [f"{name}: {shortened(text, room)}" for name, text, room in parts if text]
    return "\n  ".join(lines)
