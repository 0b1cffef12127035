"""Sessions and hand-offs as an agent reads them, within a budget of bytes."""

import re
import shlex
from collections.abc import Sequence
from datetime import datetime

from lanes.index.views import Blamed, Failure, Handoff, Session
from node.common.framing import cut_to, framed, inert, one_line, size
from node.common.text import count
from node.common.zones import callers_zone

HANDOFF_BYTES = 6000  # about 1,500 tokens
_FILES_LISTED = 4
_RESUME = {
    "claude-code": "claude --resume",
    "codex": "codex resume",
    "copilot-cli": "copilot --resume",
    "gemini-cli": "gemini --resume",
    "opencode": "opencode --session",
}
_PLAIN_ID = re.compile(r"[A-Za-z0-9][\w.-]{0,99}", re.ASCII)


def resume_command(session: Session) -> str:
    """Another member may have written the id and the folder, so neither may act as syntax."""
    if session.agent not in _RESUME or not _PLAIN_ID.fullmatch(session.id):
        return ""
    command, folder = f"{_RESUME[session.agent]} {session.id}", session.folder
    if folder.startswith("/") and folder.isprintable() and inert(folder) == folder:
        return f"cd {shlex.quote(folder)} && {command}"
    return command


def session_entries(sessions: Sequence[Session], room: int) -> list[str]:
    """Word each session, from the first, for as long as there is room."""
    entries: list[str] = []
    for session in sessions:
        lines = [_heading(session)]
        if isinstance(session, Blamed):
            lines.append(
                f"changed {shortened(session.path, 160)} for: {shortened(session.prompt, 320)}"
            )
        else:
            lines += [shortened(session.recap, 420), some("files", session.files, _FILES_LISTED)]
        entry = "\n  ".join(filter(None, lines))
        if (room := room - size(entry) - 2) < 0 and entries:
            break
        entries.append(entry)
    return entries


def sessions_text(sessions: Sequence[Session], room: int) -> str:
    """Word recall's answer to a question that asks for sessions."""
    hint = "For what is needed to carry one on, call sessions with handoff=ID."
    return framed("\n".join(session_entries(sessions, room - len(hint)))) + f"\n{hint}"


def handoff_text(pieces: Handoff, resume: str, is_here: bool) -> str:
    """Each section has a share of the budget, and what one leaves goes to those after it."""
    session = pieces.session
    commits = [f"{commit.sha} {commit.subject}".strip() for commit in session.commits]
    sections = [  # The number is the section's place on the page.
        (0, "Goal", [pieces.goal], 650),
        (9, "Next step", [pieces.next_step], 420),
        (6, "Commands that passed", pieces.commands, 300),
        (5, "Commits and pull requests", [*commits[-5:], *session.pull_requests[-3:]], 450),
        (2, "The user's standing instructions", pieces.instructions, 850),
        (8, "How it ended", [pieces.outcome], 900),
        (7, "Last failure", [_failure(pieces.last_failure)], 450),
        (4, "Files changed", [some("", pieces.files, 12)], 450),
        (3, "Decisions", pieces.decisions, 550),
        (1, "Later requests", pieces.requests, 500),
        (1, "Plan", [pieces.plan], 0),
    ]
    head = f"Hand-off from session {_heading(session)}"
    where = "" if is_here else f" on {shortened(session.device, 40)}"
    tail = f"To resume it in {session.agent}{where}: {resume}" if 0 < size(resume) < 400 else ""
    spare = HANDOFF_BYTES - size(head + tail) - sum(share for *_, share in sections) - 160
    worded = []
    for place, name, items, share in sections:
        text = section(name, [item for item in items if item], share + spare)
        spare += share - size(text) - 4
        worded.append((place, text))
    ordered = [text for _, text in sorted(worded, key=lambda pair: pair[0])]
    return "\n\n".join(filter(None, [head, *ordered, tail]))


def section(name: str, items: Sequence[str], room: int) -> str:
    """A list that does not fit loses its earliest items."""
    if not items or (room := room - len(name) - 2) < 60:
        return ""
    if len(items) == 1:
        return f"{name}: {shortened(items[0], room)}"
    lines: list[str] = []
    share = room // len(items)
    for item in reversed(items):
        line = f"\n- {shortened(item, min(room, max(share, 300)) - 4)}"
        if size(line) > room or (lines and room < min(size(item), 100)):
            break
        lines.append(line)
        room -= size(line)
    return f"{name}:{''.join(reversed(lines))}"


def _failure(failure: Failure | None) -> str:
    if failure is None:
        return ""
    command = f"`{shortened(failure.command, 160)}`"
    if failure.passed_later:
        return f"{command} failed, and passed later. It had said: {shortened(failure.output, 160)}"
    status = "" if failure.exit_status is None else f" with exit status {failure.exit_status}"
    since = failure.requests_since
    when = f"{count(since, 'request')} before the end" if since else "in the last turn"
    return f"{command} failed{status}, {when}: {shortened(failure.output, 160 if since else 600)}"


def _heading(session: Session) -> str:
    branch = session.branch and f"branch {session.branch}"
    origin = (session.agent, session.device, session.project, branch)
    names = ", ".join(shortened(name, 60) for name in origin if name)
    title = shortened(session.title, 170)
    return f"[{shortened(session.short_id, 100)}] “{title}” ({_when(session.ended)}, {names})"


def _when(moment: datetime) -> str:
    local = moment.astimezone(callers_zone()) if 1970 < moment.year < 3000 else moment
    return f"{local:%a %Y-%m-%d %H:%M %Z}"


def some(name: str, items: Sequence[str], most: int) -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    text = ", ".join(shortened(item, 120) for item in items[:most]) + more
    return f"{name}: {text}" if name and text else text


def shortened(text: str, room: int) -> str:
    text = one_line(text)
    return text if size(text) <= room else cut_to(text, room - size("…")).rstrip("…") + "…"
