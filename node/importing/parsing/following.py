"""Reads files that only grow, starting at the checkpoint of the last pass."""

import io
import sys
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, TypeVar, cast

import msgspec

from lanes.intake.drafts import Draft
from node.common.streams import as_utf8
from node.importing.parsing.conversation import Context, Conversation
from node.importing.parsing.decoding import BROKEN, decode, decode_or_none, read_bytes
from node.importing.parsing.places import file_stamp
from node.importing.parsing.reading import Reading, Seen, describe
from node.importing.parsing.resuming import Replay, resumed
from protocol.limits import KIB, MIB

T = TypeVar("T")
C = TypeVar("C", bound=Context)

LINE_BYTES = 64 * MIB
_CHECKED_BYTES = 512
_HELD_DRAFTS = 32

Line = tuple[int, int]  # where a line starts: its offset and its number


class Progress(msgspec.Struct, array_like=True):
    seen: Seen = msgspec.field(default_factory=Seen)
    end: int = 0  # the last pass read up to this offset
    check: int = 0  # a checksum of the file up to `end`, which shows whether it was rewritten
    changed: int = 0  # the file's time after that pass
    ids: bytes = b""  # a tally of the records up to `end`, if later lines can change them


class Anything(msgspec.Struct):
    """Any JSON object. Only its `type` is decoded."""

    type: object = None


class GrowingFile:
    """One pass over a file. If the file did more than grow, its checkpoint is dropped."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self.progress = reading, reading.restore(Progress)
        if not _only_grew(reading.path, self.progress):
            self.progress = Progress(self.progress.seen)
            self.seen.checkpoint = None
        self._has_offsets = reading.path.suffix != ".zst"
        self.next_line: Line = self.start  # the first line that `records` has not read

    @property
    def seen(self) -> Seen:
        return self.progress.seen

    @property
    def start(self) -> Line:
        return cast(Line, self.seen.checkpoint.place[:2]) if self.seen.checkpoint else (0, 1)

    def records(
        self, shape: type[T], spoken: tuple[object, ...] | None = None
    ) -> Iterator[tuple[Line, T]]:
        """Yield the records from the checkpoint on. A broken line is reported when it is new,
        unless it is an object whose type is not in `spoken`."""
        reading, self.next_line = self._reading, self.start
        reading.offset, first = self.start
        with _open(reading.path, reading.offset) as file:
            for number, line in lines(reading, file, first):
                place = self.next_line[0], number
                self.next_line = reading.offset, number + line.endswith(b"\n")
                try:
                    yield place, decode(line, shape)
                except BROKEN as error:
                    if place[0] >= self.progress.end and not line.isspace():
                        known = decode_or_none(line, Anything)
                        if spoken is None or not known or known.type in spoken:
                            reading.problem(describe(error), number)

    def rest(self) -> bytes:
        """Return everything from the checkpoint on, for a file whose records are not lines.

        It comes as UTF-8. A file in another encoding has other offsets, and is never resumed.
        """
        data = read_bytes(self._reading.path, self.start[0])
        self._reading.offset = self.start[0] + len(data)
        text = as_utf8(io.BufferedReader(io.BytesIO(data))).read()
        self._has_offsets = text == data
        return text

    def load(self, read: Callable[[], T]) -> T:
        """Call `read` as `resumed` does, and report no broken line twice."""

        def once() -> T:
            self.progress.end = max(self.progress.end, self._reading.offset)
            return read()

        return resumed(self.seen, once)

    def save(self) -> None:
        reading, progress = self._reading, self.progress
        reading.messages = self.seen.messages
        if self._has_offsets:
            progress.end, progress.check = reading.offset, _check(reading.path, reading.offset)
            progress.changed = file_stamp(str(reading.path))[1]
            reading.state = msgspec.msgpack.encode(progress)


def lines(reading: Reading, file: IO[bytes], number: int = 1) -> Iterator[tuple[int, bytes]]:
    """Yield numbered lines, and advance `reading.offset`. A half-written last line is left."""
    while line := file.readline(LINE_BYTES):
        size = len(line)
        if not line.endswith(b"\n"):
            if size < LINE_BYTES:
                yield from _last_lines(reading, line, number)
                return
            while (rest := file.readline(MIB)) and not rest.endswith(b"\n"):
                size += len(rest)
            reading.problem(f"longer than {LINE_BYTES // MIB} MB", number)
            if not rest:
                return
            size, line = size + len(rest), b"\n"
        reading.offset += size
        yield number, line.removeprefix(BOM_UTF8) if number == 1 else line
        number += 1


def _last_lines(reading: Reading, data: bytes, first: int) -> Iterator[tuple[int, bytes]]:
    """Yield what follows the last line feed. That is every line, if they end with CR alone."""
    *whole, last = data.splitlines(keepends=True)
    for number, line in enumerate(whole, first):
        reading.offset += len(line)
        yield number, line + b"\n"
    if decode_or_none(last, Anything):
        reading.offset += len(last)
        yield first + len(whole), last


def records(reading: Reading, shape: type[T]) -> Iterator[T]:
    """Yield every record of a file that has no bookmark."""
    return (record for _, record in GrowingFile(reading).records(shape))


def follow(
    reading: Reading,
    context: C,
    shape: type[T],
    handle: Callable[[Conversation, C, T], None],
    spoken: tuple[object, ...],
) -> Iterator[Draft]:
    """Pass each new record to `handle`. Only those whose type is in `spoken` must fit `shape`.

    A message's position is its line's number. Drafts are yielded as they come, since such a file
    can hold gigabytes, so one that was rewritten yields them all again.
    """
    file = GrowingFile(reading)
    if not file.seen.checkpoint:
        file.progress.seen, reading.restarted = Seen(), True
    replay = Replay(reading, file.seen, context)
    conversation = replay.conversation
    for place, record in file.records(shape, spoken):
        replay.begin(place, place[1])
        conversation.position = place[1]
        handle(conversation, replay.context, record)
        if len(conversation.drafts) > _HELD_DRAFTS:
            yield from replay.take_finished()
    replay.begin(file.next_line, file.next_line[1])
    yield from replay.finish()
    file.save()


def intact_bytes(path: Path, state: bytes) -> int:
    """Return how far a `GrowingFile` has read, or 0 if none has or the file did more than grow."""
    try:
        progress = msgspec.msgpack.decode(state, type=Progress)
        return progress.end if _only_grew(path, progress) else 0
    except (msgspec.DecodeError, OSError):
        return 0


def _only_grew(path: Path, progress: Progress) -> bool:
    """Whether the file was only appended to since the last pass, and not truncated or edited."""
    if not progress.end:
        return False
    size, changed = file_stamp(str(path))
    # A pass also reads what was appended while it ran, and the next one then finds nothing new.
    is_intact = progress.end < size or (progress.end, progress.changed) == (size, changed)
    return is_intact and progress.check == _check(path, progress.end)


def _check(path: Path, end: int) -> int:
    """A checksum of both ends of what has been read, which a rewritten file will not match."""
    with path.open("rb", buffering=0) as file:
        head = file.read(min(end, _CHECKED_BYTES))
        file.seek(end - len(head))
        return zlib.crc32(head + file.read(len(head)))


def _open(path: Path, offset: int) -> IO[bytes]:
    if path.suffix == ".zst":
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd
        return cast(IO[bytes], zstd.open(path))
    file = path.open("rb", buffering=256 * KIB)
    file.seek(offset)
    return file
