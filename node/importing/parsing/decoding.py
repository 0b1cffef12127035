"""JSON, times and markup as other tools write them."""

import io
import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec

from node.common.streams import encoding_of
from protocol.errors import InvalidInput
from protocol.limits import MIB

T = TypeVar("T")

DOCUMENT_BYTES = 256 * MIB  # a file, or an item of an array, that has to be read whole
BROKEN = (msgspec.DecodeError, UnicodeError, RecursionError)

# Tools cut text in the middle of a surrogate pair, which strict JSON parsers refuse.
_ESCAPE = re.compile(
    r"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE
)
_BETWEEN_ITEMS = re.compile(r"[\s,\[\]]*")
_YEAR_2001, _YEAR_2200 = 10**15, 7_258_118_400 * 10**6


@cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape)


def decode(data: bytes | str, shape: type[T]) -> T:
    """Parse JSON, skipping the fields that `shape` does not name. Raises one of BROKEN."""
    decoder: msgspec.json.Decoder[T] = _decoder(shape)  # type: ignore[arg-type]
    try:
        return decoder.decode(data)
    except msgspec.ValidationError:
        raise
    except (msgspec.DecodeError, UnicodeError):
        text = data if isinstance(data, str) else data.decode("utf-8-sig", "replace")
        return decoder.decode(_ESCAPE.sub(lambda match: match[1] or "\ufffd", text))


def decode_or_none(data: object, shape: type[T]) -> T | None:
    """Parse optional JSON. Return None, and report nothing, if it is absent or broken."""
    try:
        return decode(data, shape) if isinstance(data, bytes | str) else None
    except BROKEN:
        return None


def decode_raw(raw: msgspec.Raw) -> object:
    """Parse a value that was left undecoded. Return None if it is absent or broken."""
    return decode_or_none(bytes(raw), object) if raw else None


def read_bytes(path: Path, start: int = 0) -> bytes:
    if path.stat().st_size - start > DOCUMENT_BYTES:
        raise InvalidInput(f"larger than {DOCUMENT_BYTES // MIB} MB: split it")
    with path.open("rb") as file:
        file.seek(start)
        return file.read()


def read_text(path: Path) -> str:
    return as_text(read_bytes(path))


def as_text(data: bytes) -> str:
    return io.TextIOWrapper(io.BytesIO(data), encoding_of(data)).read()


def companion(path: Path, shape: type[T]) -> T | None:
    """Read a JSON file that describes a history. Return None if it is absent or broken."""
    try:
        return decode_or_none(read_bytes(path), shape) if path.is_file() else None
    except (OSError, ValueError, InvalidInput):
        return None


def array_items(reader: IO[str]) -> Iterator[str]:
    """The JSON text of each object in an array, holding one at a time in memory."""
    find_end = json.JSONDecoder().raw_decode
    text, start = "", 0
    while True:
        start += len(_BETWEEN_ITEMS.match(text, start)[0])  # type: ignore[index]
        try:
            end = find_end(text, start)[1]
        except ValueError:
            text, start = text[start:], 0
            if len(text) > DOCUMENT_BYTES:
                raise InvalidInput("not valid JSON, or one item is too large") from None
            more = reader.read(max(MIB, len(text)))
            if not more and text:
                raise InvalidInput("not valid JSON, or cut short") from None
            if not more:
                return
            text += more
        else:
            yield text[start:end]
            start = end


def moment(value: object) -> int | None:
    """Microseconds from ISO text or from epoch seconds or milliseconds; None if implausible."""
    try:
        if isinstance(value, str) and not value.isdecimal():
            when = datetime.fromisoformat(value)
            time = round((when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp() * 1e6)
        elif isinstance(value, str | int | float):
            number = float(value)
            time = round(number * (1e6 if number < 1e11 else 1e3))
        else:
            return None
    except (ValueError, OverflowError):
        return None
    return time if _YEAR_2001 <= time < _YEAR_2200 else None


def text_of(value: object) -> str:
    return value if isinstance(value, str) else ""


def cut_between(text: str, opening: str, closing: str) -> str:
    """Remove every span from `opening` to `closing`, in linear time."""
    kept, at = [], 0
    while (start := text.find(opening, at)) >= 0 and (end := text.find(closing, start)) >= 0:
        kept.append(text[at:start])
        at = end + len(closing)
    return "".join(kept) + text[at:]


def cut(text: str, *elements: str) -> str:
    """Remove the named elements with their content."""
    if "</" in text:
        for name in elements:
            text = cut_between(text, f"<{name}", f"</{name}>")
    return text


def inside(text: str, element: str) -> str:
    """The content of an element, or "" if the text has none."""
    content, closed, _ = text.partition(f"<{element}>")[2].rpartition(f"</{element}>")
    return content.strip() if closed else ""
