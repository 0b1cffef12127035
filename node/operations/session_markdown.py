"""A session as a Markdown document. Text that a renderer would alter is put in a code fence."""

import re
from hashlib import sha256

from msgspec import structs

from lanes.index.views import Session, Transcript, Turn
from lanes.vault.sessions import split_actions

_CODE = re.compile(r"^```[^`\n]*\n(?:(?!\s*```).*\n)*+```$|`[^`\n]+`", re.MULTILINE)
_BOLD = re.compile(r"(?<!\S)\*\*\w[^*\n]*+\*\*(?![\w/])|^\s*\* ", re.MULTILINE)
_ALTERED = re.compile(r"[<\\*`]|~~|__|\b_|&#?\w+;|[\w!\]]\[[^\]\n]{0,200}\]\(|!\[|\]:")
_SPECIAL = re.compile(r"[\\`*_\[\]<>&~#|!]")


def file_name(session: Session) -> str:
    """The title is left out, since it can change, and may come from text that is forgotten."""
    name = re.sub(r"[^a-z0-9]+", "-", session.id.lower()).strip("-")[:48]
    if name != session.id:
        name += f"-{sha256(session.id.encode()).hexdigest()[:8]}"
    return f"{session.started.date().isoformat()}-{name}.md"


def document(transcript: Transcript) -> str:
    session = transcript.session
    details = {
        "Session": [session.id],
        "Agent": [session.agent],
        "Device": [session.device],
        "Project": [session.project],
        "Branch": [session.branch],
        "Files": session.files,
        "Commits": [f"{commit.sha} {commit.subject}" for commit in session.commits],
        "Pull requests": session.pull_requests,
    }
    lines = [f"- {k}: {', '.join(map(_span, texts))}" for k, texts in details.items() if any(texts)]
    blocks = [f"# {_escaped(session.title or session.id)}", "\n".join(lines)]
    for turn in _whole_messages(transcript.turns):
        blocks += ["*Something here was forgotten.*"] * turn.forgotten_before + _blocks(turn)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _whole_messages(turns: list[Turn]) -> list[Turn]:
    """Join a long message's parts, because a cut may fall inside a line or a code fence."""
    joined: list[Turn] = []
    for turn in turns:
        last = joined[-1] if joined else None
        if last and turn.continues and turn.belongs_to == last.fingerprint:
            notes = last.amendments + turn.amendments
            joined[-1] = structs.replace(last, body=last.body + turn.body, amendments=notes)
        else:
            joined.append(turn)
    return joined


def _blocks(turn: Turn) -> list[str]:
    if turn.withheld:
        return [f"*A {'retracted' if turn.retraction else turn.sensitivity} turn is left out.*"]
    notes = [f"Amended:\n\n{_fenced(note.text)}" for note in turn.amendments]
    if turn.kind == "outcome":
        return [_fenced(turn.body), *notes]
    who = "subagent" if turn.subagent else turn.role
    what = (
        who,
        turn.form,
        turn.kind * (turn.kind != "import"),
        "retracted" * bool(turn.retraction),
    )
    heading = f"## {_escaped(', '.join(filter(None, what)))} · {turn.event_time:%Y-%m-%d %H:%M} UTC"
    said, done = split_actions(turn.body) if turn.role == "assistant" else (turn.body, "")
    is_altered = _ALTERED.search(_BOLD.sub("", _CODE.sub("", said)))
    return [heading, _fenced(said) if is_altered else said, done and _fenced(done), *notes]


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _fenced(text: str) -> str:
    fence = _ticks(text, 3)
    return f"{fence}text\n{text}\n{fence}"


def _span(text: str) -> str:
    ticks, padding = _ticks(text, 1), " " * ("`" in text)
    return f"{ticks}{padding}{' '.join(text.split())}{padding}{ticks}"


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", " ".join(text.split()))
