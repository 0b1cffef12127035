"""One pass over one file: the inputs of a source's reader, and the state that it saves."""

import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import msgspec

from lanes.intake.drafts import Draft
from node.common.projects import Project
from node.common.settings import Outcomes
from node.importing.parsing.decoding import BROKEN, decode
from node.importing.parsing.places import Home
from protocol.errors import InvalidInput

T = TypeVar("T")


Position = tuple[
    int | float | str, ...
]  # a record's place in its file or table, as its source says


class Checkpoint(msgspec.Struct, array_like=True):
    """Where a pass can resume a conversation, and the state that it resumes with."""

    place: Position
    position: int
    context: bytes
    tally: bytes


class Seen(msgspec.Struct, array_like=True):
    """Which of a conversation's drafts have been yielded."""

    count: int = (
        0  # This many are finished. They are the ones before the checkpoint, if it has one.
    )
    checksum: int = 0  # of the finished drafts
    recent: list[int] = []  # a checksum of each later draft, which may still be growing
    checkpoint: Checkpoint | None = None
    version: str = ""  # whatever tells the source, cheaply, that the conversation has changed
    label: str = ""  # the same for what a database says of it elsewhere, such as its title
    folder: str = ""
    copied: int = 0  # up to this time, its messages are copies that a fork made

    @property
    def messages(self) -> int:
        return self.count + len(self.recent)

    def advance(self, drafts: list[Draft], finished: int = -1) -> list[Draft]:
        """Given all the drafts, return the new ones, or all if a finished one has changed."""
        if not drafts:  # the file may be half written, so the bookmark is kept
            return []
        known = self.count if self.checksum == _checksum(drafts[: self.count]) else 0
        new = self.not_recent(drafts[known:])
        self.count = self.checksum = 0
        self.extend(drafts, finished)
        return new

    def extend(self, drafts: list[Draft], finished: int) -> list[Draft]:
        """Given the drafts that follow the finished ones, return those that are new or grown."""
        new = self.not_recent(drafts)
        self.settle(drafts[:finished])
        self.recent = [_checksum([draft]) for draft in drafts[finished:]]
        return new

    def settle(self, drafts: list[Draft]) -> None:
        self.count, self.checksum = self.count + len(drafts), _checksum(drafts, self.checksum)

    def not_recent(self, drafts: list[Draft]) -> list[Draft]:
        recent = set(self.recent)
        return [draft for draft in drafts if _checksum([draft]) not in recent] if recent else drafts


@dataclass
class Reading:
    tool: str
    path: Path
    home: Home
    locate: Callable[[str, str], Project | None]  # (folder, remote) -> project; None if excluded
    known_folders: Collection[str]  # for tools that record only a folder's hash or slug
    report: Callable[[str, int], None]  # a problem, and its line
    modified: int = 0  # the file's time in microseconds, for messages that have no other
    state: bytes = b""  # what the source saves between passes; never message text
    messages: int = 0  # in the whole file, earlier passes included
    strange: int = 0  # records that were broken, or of no known shape
    excluded: int = 0
    restarted: bool = False  # the file was rewritten, so what earlier passes counted is void
    warn: Callable[[str], None] = lambda message: None  # for input that is imported all the same
    outcomes: Outcomes = "all"
    copies: bool = False  # read only what is left out as a copy, or as not the speaker's own words
    originals_too: bool = False  # with `copies`, read all the rest as well
    # These threads must yield all their messages again. Each is taken out when it does.
    repeated: set[str] = field(default_factory=set)
    offset: int = 0  # bytes consumed, where the source can tell
    line: int = 0  # of the latest draft, where the source can tell

    def beside(self, path: Path) -> "Reading":
        """Return a silent reading of another file. Its problems are reported when it is scanned."""
        return replace(
            self, path=path, report=lambda message, line: None, state=b"", repeated=set()
        )

    def problem(self, message: str, line: int = 0) -> None:
        self.strange += 1
        self.report(message, line)

    def decode(self, data: object, shape: type[T], line: int = 0) -> T | None:
        """Parse one record; a broken one is reported, and gives None."""
        try:
            return decode(data if isinstance(data, bytes | str) else b"", shape)
        except BROKEN as error:
            self.problem(describe(error), line)
            return None

    def restore(self, shape: type[T], by_thread: bool = False) -> T:
        """Return the saved state. Unless the caller sees to `repeated` threads, they void it."""
        if self.repeated and not by_thread:
            self.state, self.restarted = b"", True
            self.repeated.clear()
        try:
            return msgspec.msgpack.decode(self.state, type=shape)
        except msgspec.DecodeError:  # nothing saved, or saved by another version
            self.messages = 0
            return shape()

    @contextmanager
    def conversations(self) -> Iterator[dict[str, Seen]]:
        """Yield how far each conversation in this file was read, and save it on success."""
        seen = self.restore(dict[str, Seen])
        yield seen
        self.messages = sum(each.messages for each in seen.values())
        self.state = msgspec.msgpack.encode(seen)

    def unseen(self, drafts: list[Draft]) -> Iterator[Draft]:
        """Yield the new messages of a file that holds one conversation and was read whole."""
        with self.conversations() as seen:
            yield from seen.setdefault("", Seen()).advance(drafts)


def _checksum(drafts: list[Draft], earlier: int = 0) -> int:
    """An estimated time is left out, since it may be the file's, which changes with each write."""
    versions = [f"{d.record} {d.version} {d.domain} {d.estimated or d.event_time}" for d in drafts]
    return zlib.crc32("".join(versions).encode(), earlier)


def describe(error: Exception) -> str:
    """Say why something could not be read, without quoting any of its text."""
    if isinstance(error, InvalidInput):
        return str(error)
    if isinstance(error, msgspec.ValidationError):
        return f"unexpected shape: {error}"
    if isinstance(error, UnicodeError):
        return "not UTF-8 text: save it as UTF-8"
    if isinstance(error, BROKEN):
        return "not valid JSON"
    reason = getattr(error, "strerror", None) or getattr(error, "sqlite_errorname", None)
    return f"cannot be read: {reason or type(error).__name__}"
