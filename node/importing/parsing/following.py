"""Reads JSON Lines files that only grow, starting where the last pass stopped."""

import sys
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, TypeVar, cast

import msgspec

from lanes.intake.drafts import Draft
from node.importing.parsing.conversation import Context, Conversation
from node.importing.parsing.decoding import BROKEN, decode, decode_or_none
from node.importing.parsing.reading import Reading, describe
from protocol.limits import KIB, MIB

T = TypeVar("T")
C = TypeVar("C", bound=Context)

LINE_BYTES = 64 * MIB
_CHECKED_BYTES = 512
_HELD_DRAFTS = 32


class Progress(msgspec.Struct, array_like=True):
    end: int = 0  # every message before this offset has been yielded
    check: int = 0  # a checksum of the file up to `end`, which shows whether it was rewritten
    # The latest step may still grow and a call may await its result, but a bookmark must hold no
    # message text. So the next pass starts where the oldest of them began, and reads it again.
    start: int = 0
    line: int = 1
    context: bytes = b""


class Anything(msgspec.Struct):
    """Any JSON object. Only its `type` is decoded."""

    type: object = None


def lines(reading: Reading, file: IO[bytes], number: int = 1) -> Iterator[tuple[int, bytes]]:
    """Yield numbered lines, and advance `reading.offset`. A half-written last line is left."""
    while line := file.readline(LINE_BYTES):
        size = len(line)
        if not line.endswith(b"\n"):
            if size == LINE_BYTES:
                while (rest := file.readline(MIB)) and not rest.endswith(b"\n"):
                    size += len(rest)
                if not rest:
                    return
                reading.problem(f"longer than {LINE_BYTES // MIB} MB", number)
                size, line = size + len(rest), b"\n"
            else:
                if decode_or_none(line, Anything):
                    reading.offset += size
                    yield number, line
                return
        reading.offset += size
        yield number, line.removeprefix(BOM_UTF8) if number == 1 else line
        number += 1


def records(reading: Reading, shape: type[T]) -> Iterator[T]:
    """Every record of a file from its start, for logs whose later lines change earlier ones."""
    with reading.path.open("rb") as file:
        for number, line in lines(reading, file):
            if not line.isspace() and (record := reading.decode(line, shape, number)) is not None:
                yield record


def follow(
    reading: Reading,
    context: C,
    shape: type[T],
    handle: Callable[[Conversation, C, T], None],
    spoken: tuple[object, ...],
) -> Iterator[Draft]:
    """Pass each new record to `handle`. Only those whose type is in `spoken` must fit `shape`."""
    progress = reading.restore(Progress)
    if _only_grew(reading.path, progress):
        context = msgspec.msgpack.decode(progress.context, type=type(context))
    else:
        progress, reading.messages, reading.restarted = Progress(), 0, True
    conversation = Conversation(reading, context)
    drafts, yielded = conversation.drafts, dict[str, object]()
    reading.offset = start = progress.start
    with _open(reading.path, start) as file:
        for number, line in lines(reading, file, progress.line):
            conversation.line = conversation.position = number
            earlier = len(drafts)
            is_new = start >= progress.end
            try:
                handle(conversation, context, decode(line, shape))
            except BROKEN as error:
                known = decode_or_none(line, Anything)
                if is_new and not line.isspace() and (not known or known.type in spoken):
                    reading.problem(describe(error), number)
            if not is_new:
                yielded.update((draft.record, draft.version) for draft in drafts)
            since = conversation.unfinished_since()
            if since is None:
                progress.start, progress.line = reading.offset, number + line.endswith(b"\n")
            elif since == number:
                progress.start, progress.line = start, number
                progress.context = msgspec.msgpack.encode(context)
            start = reading.offset
            if earlier > _HELD_DRAFTS and since in (None, number):  # they can change no more
                yield from _fresh(reading, drafts[:earlier], yielded)
                del drafts[:earlier]
    yield from _fresh(reading, drafts, yielded)
    if conversation.unfinished_since() is None:
        progress.context = msgspec.msgpack.encode(context)
    if reading.path.suffix != ".zst":
        progress.end, progress.check = reading.offset, _check(reading.path, reading.offset)
        reading.state = msgspec.msgpack.encode(progress)


def _fresh(reading: Reading, drafts: list[Draft], yielded: dict[str, object]) -> list[Draft]:
    """Return the drafts that no earlier pass yielded, or that have grown since."""
    reading.messages += sum(draft.record not in yielded for draft in drafts)
    return [draft for draft in drafts if yielded.get(draft.record) != draft.version]


def _only_grew(path: Path, progress: Progress) -> bool:
    """Whether the file was only appended to since the last pass, and not truncated or edited."""
    return 0 < progress.end < path.stat().st_size and progress.check == _check(path, progress.end)


def _check(path: Path, end: int) -> int:
    """A checksum of both ends of what has been read, which a rewritten file will not match."""
    with path.open("rb") as file:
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
