"""JSON Lines of shards, as `memlane export` writes them and as people do."""

from collections.abc import Iterator
from typing import IO, Annotated

import msgspec

from lanes.intake.drafts import Draft
from node.common.times import parse_time
from node.importing.parsing.decoding import BROKEN, decode
from node.importing.parsing.following import LINE_BYTES
from node.importing.parsing.reading import Reading, describe
from protocol.entries import Count, Sensitivity
from protocol.errors import InvalidInput
from protocol.limits import MIB

_MILLISECONDS_FROM = 1e11  # as seconds, this would be the year 5138

Name = str | int  # ids are often numbers


class Amendment(msgspec.Struct):
    text: str
    event_time: str | float


class Row(msgspec.Struct):
    body: str = ""
    title: Name = ""
    tags: list[Name | None] | str = ""
    kind: str = ""
    sensitivity: str = ""
    domain: str = ""
    project: Name = ""
    source: Name = ""
    thread: Name = ""
    position: Count | None = None
    role: str = ""
    agent: str = ""
    user: Name = ""
    branch: Name = ""
    fingerprint: str = ""
    event_time: str | float | None = None
    at: str | float | None = None
    time_estimated: bool = False
    valid_until: str | float | None = None
    utility: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    amendments: list[Amendment] = []


def read(reading: Reading, file: IO[bytes], first_line: int = 1) -> Iterator[Draft]:
    for number, line in enumerate(iter(lambda: file.readline(LINE_BYTES), b""), first_line):
        reading.offset += len(line)
        if len(line) == LINE_BYTES and not line.endswith(b"\n"):
            reading.problem(f"longer than {LINE_BYTES // MIB} MB", number)
            while line and not line.endswith(b"\n"):
                line = file.readline(MIB)
            continue
        try:
            if text := line.decode("utf-8-sig").strip():
                reading.line = number
                yield draft(text, number)
        except (*BROKEN, InvalidInput) as error:
            reading.problem(describe(error), number)


def draft(text: str, number: int) -> Draft:
    """One row. Its number orders it within its thread, unless it states a position."""
    given = decode(text, dict[str, object])
    stated = {name: value for name, value in given.items() if value not in (None, "")}
    row = msgspec.convert(stated, Row, strict=False)
    if not row.body.strip():
        raise InvalidInput('the row has no "body"')
    tags = row.tags.split(",") if isinstance(row.tags, str) else row.tags
    return Draft(
        row.body,
        title=str(row.title),
        tags=tuple(filter(None, (str(tag).strip() for tag in tags if tag is not None))),
        kind=row.kind or "import",
        sensitivity=_sensitivity(row.sensitivity),
        domain=row.domain,
        project=str(row.project),
        source=str(row.source),
        thread=str(row.thread),
        position=number if row.position is None else row.position,
        role=row.role,
        agent=row.agent,
        user=str(row.user),
        branch=str(row.branch),
        event_time=_time("event_time", row.at if row.event_time is None else row.event_time),
        estimated=row.time_estimated,
        valid_until=_time("valid_until", row.valid_until),
        utility=row.utility,
        fingerprint=_fingerprint(row.fingerprint),
        notes=tuple((a.text, _time("amendments", a.event_time) or 0) for a in row.amendments),
    )


def _sensitivity(name: str) -> Sensitivity:
    try:
        return Sensitivity[name.strip().upper() or "NORMAL"]
    except KeyError:
        raise InvalidInput('"sensitivity" must be normal, private or secret') from None


def _time(field: str, value: str | float | None) -> int | None:
    if isinstance(value, float) and value >= _MILLISECONDS_FROM:
        value /= 1000
    try:
        return None if value is None else parse_time(value, ahead=field == "valid_until")
    except InvalidInput:
        raise InvalidInput(
            f'cannot read "{field}": write it like 2026-03-04T09:00:00Z, or as epoch seconds'
        ) from None


def _fingerprint(digits: str) -> bytes:
    try:
        return bytes.fromhex(digits)
    except ValueError:
        raise InvalidInput('"fingerprint" must be hexadecimal, as export writes it') from None
