"""What a shard of a session says besides its text. It is sealed, in `Content.extra`.

docs/sources.md describes the model, under "Sessions in shards".
"""

from collections.abc import Callable
from hashlib import blake2b
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from protocol import limits
from protocol.entries import Content

MESSAGE, OUTCOME, TITLE, RECAP = "import", "outcome", "title", "recap"  # the kinds of shard
SUMMARIES = (TITLE, RECAP)

# These are the forms of text that are not an ordinary request or reply.
COMMAND = "command"  # the person gave a slash command, or ran a shell command themselves
CORRECTION = "correction"  # the person typed it when refusing a tool call
ANSWER = "answer"  # the person answered a question that the agent asked through a tool
NAME = "name"  # the person chose this title
PLAN, COMMIT, PULL_REQUEST = "plan", "commit", "pull_request"

_KEY = "facts"
_BYTES = limits.FIELD_BYTES - 32  # the key and the map around the facts take the rest


class Commit(Struct, frozen=True, gc=False):
    sha: str = ""  # as git abbreviated it, or empty if git printed none
    subject: str = ""


class Facts(Struct, frozen=True, omit_defaults=True, gc=False):
    form: str = ""
    belongs_to: str = ""  # in hexadecimal, the fingerprint of the first part of its message
    exit_status: Annotated[int, Meta(ge=-(2**31), lt=2**32)] | None = None
    failed: bool = False
    output_withheld: bool = False
    files: tuple[str, ...] = ()
    commits: tuple[Commit, ...] = ()
    pull_requests: tuple[str, ...] = ()  # their addresses
    subagent: bool = False
    parent: str = ""  # the thread that started this subagent, where the tool says
    folder: str = ""  # where the session was started

    @property
    def texts(self) -> list[str]:
        """These are the facts that a person or an agent worded."""
        subjects = (commit.subject for commit in self.commits)
        return [*self.files, *subjects, *self.pull_requests, self.folder]

    def rewritten(self, change: Callable[[str], str]) -> "Facts":
        """Apply `change` to every text, as redaction must."""
        return replace(
            self,
            form=self.form and change(self.form),
            belongs_to=self.belongs_to if _is_fingerprint(self.belongs_to) else "",
            files=tuple(map(change, self.files)),
            commits=tuple(Commit(change(c.sha), change(c.subject)) for c in self.commits),
            pull_requests=tuple(map(change, self.pull_requests)),
            parent=self.parent and change(self.parent),
            folder=self.folder and change(self.folder),
        )


NO_FACTS = Facts()
_decoder = msgspec.msgpack.Decoder(Facts)


def facts_of(content: Content) -> Facts:
    """Return a shard's facts. Another member may have written anything, so junk reads as none."""
    if not content.extra or _KEY not in content.extra:
        return NO_FACTS
    try:
        return _decoder.decode(content.extra[_KEY])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return NO_FACTS


def to_extra(facts: Facts) -> dict[str, bytes] | None:
    """Encode facts for `Content.extra`. If they do not fit, the longest field loses its end."""
    while len(data := msgspec.msgpack.encode(facts)) > _BYTES:
        fields = msgspec.to_builtins(facts)
        name = max(fields, key=lambda name: len(msgspec.msgpack.encode(fields[name])))
        value = getattr(facts, name)
        kept = value[: len(value) * 7 // 8] if isinstance(value, tuple) else ""
        facts = replace(facts, **{name: kept})
    return None if facts == NO_FACTS else {_KEY: data}


def session_of(content: Content) -> str:
    """Return the thread of the session that a shard belongs to: for a subagent, its parent's."""
    return facts_of(content).parent or content.thread


def session_keys(content: Content) -> list[bytes]:
    """Return digests of a shard's thread and then of its parent, which outlast the names."""
    threads = filter(None, (content.thread, facts_of(content).parent))
    return [
        blake2b(t.encode(), digest_size=16, person=b"memlane session").digest() for t in threads
    ]


def message_of(content: Content) -> bytes:
    """Return the fingerprint of the first part of a shard's message, which may be its own."""
    tie = facts_of(content).belongs_to
    return bytes.fromhex(tie) if _is_fingerprint(tie) else content.fingerprint


def is_request(content: Content) -> bool:
    """Whether the person asked for something here, rather than answered or gave a command."""
    facts = facts_of(content)
    return content.kind == MESSAGE and content.role == "user" and not (facts.form or facts.subagent)


def _is_fingerprint(text: str) -> bool:
    return len(text) == 64 and not text.strip("0123456789abcdef")
