"""One pass over one file: the inputs of a source's reader, and the state that it saves."""

import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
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


class Seen(msgspec.Struct, array_like=True):
    """How much of a conversation has been read, for stores that are rewritten in place."""

    count: int = 0
    earlier: int = 0  # a checksum of all the messages but the last, which may still be growing
    last: int = 0
    version: str = ""  # whatever tells the source, cheaply, that the conversation has changed
    folder: str = ""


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
    offset: int = 0  # bytes consumed, where the source can tell
    line: int = 0  # of the latest draft, where the source can tell

    def beside(self, path: Path) -> "Reading":
        """Return a silent reading of another file. Its problems are reported when it is scanned."""
        return replace(self, path=path, report=lambda message, line: None, state=b"")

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

    def restore(self, shape: type[T]) -> T:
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
        self.messages = sum(each.count for each in seen.values())
        self.state = msgspec.msgpack.encode(seen)

    def unseen(self, drafts: list[Draft]) -> Iterator[Draft]:
        """Yield the new messages of a file that holds one conversation and was read whole."""
        with self.conversations() as seen:
            yield from advance(seen.setdefault("", Seen()), drafts)


def advance(seen: Seen, drafts: list[Draft]) -> list[Draft]:
    """Return the drafts after `seen`, or all if an earlier one changed, and update `seen`."""
    if not drafts:  # the file may be half written, so the bookmark is kept
        return []
    sums = [0]
    for draft in drafts:
        sums.append(zlib.crc32(f"{draft.record} {draft.version}".encode(), sums[-1]))
    known = 0
    if 0 < seen.count <= len(drafts) and sums[seen.count - 1] == seen.earlier:
        known = seen.count if sums[seen.count] == seen.last else seen.count - 1
    seen.count, seen.earlier, seen.last = len(drafts), sums[-2], sums[-1]
    return drafts[known:]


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
