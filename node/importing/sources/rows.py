"""JSON Lines of shards, as `memlane export` writes them and as people do."""

import io
import json
from collections.abc import Iterator
from typing import IO, Annotated

import msgspec

from lanes.intake.drafts import Draft
from lanes.intake.facts import NO_FACTS, Facts
from node.importing.parsing.decoding import BROKEN
from node.importing.parsing.fields import (
    SENSITIVITY_NAMES,
    TIME_NAMES,
    event_time,
    plain_name,
    read_time,
    strictest,
)
from node.importing.parsing.following import LINE_BYTES
from node.importing.parsing.reading import Reading, describe
from protocol.entries import Count
from protocol.errors import InvalidInput
from protocol.limits import MIB

Name = str | int  # ids are often numbers


class Amendment(msgspec.Struct):
    text: str
    event_time: str | float


class Row(msgspec.Struct):
    body: str = ""
    title: Name = ""
    tags: list[Name | None] | str = ""
    kind: str = ""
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
    time_estimated: bool = False
    valid_until: str | float | None = None
    utility: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    amendments: list[Amendment] = []


# These are each field's names, the preferred one first. "name" is not among the title's, because
# it is as often a person's, and titles are not encrypted.
_NAMES = {field: [plain_name(field)] for field in Row.__struct_fields__} | {
    "body": ["body", "text", "content", "message", "note", "notes", "memory", "description"],
    "title": ["title", "subject", "heading", "headline"],
    "tags": ["tags", "tag", "labels", "keywords", "categories"],
    "valid_until": ["validuntil", "expiresat", "expires"],
}
# The preferred name comes last here, so that its value overwrites the others'.
_FIELD_OF = {name: field for field, names in _NAMES.items() for name in reversed(names)}
_UNDERSTOOD = {*_FIELD_OF, *TIME_NAMES, *SENSITIVITY_NAMES, "id"}


def read(reading: Reading, file: IO[bytes], first_line: int = 1) -> Iterator[Draft]:
    # Latin-1 leaves the bytes as they are, so that a line that is not UTF-8 is named by itself.
    text = io.TextIOWrapper(file, encoding="latin-1")
    for number, line in enumerate(iter(lambda: text.readline(LINE_BYTES), ""), first_line):
        reading.offset += len(line)
        if len(line) == LINE_BYTES and not line.endswith("\n"):
            reading.problem(f"longer than {LINE_BYTES // MIB} MB", number)
            while line and not line.endswith("\n"):
                line = text.readline(MIB)
            continue
        try:
            if row := line.encode("latin-1").decode("utf-8-sig").strip():
                reading.line = number
                yield draft(reading, row, number)
        except (*BROKEN, InvalidInput) as error:
            reading.problem(describe(error), number)
    text.detach()


def draft(reading: Reading, text: str, number: int) -> Draft:
    """Read one row. Its number orders it within its thread, unless it states a position."""
    given = _stated(_parse(text))
    named = [(plain_name(key), value) for key, value in (*_nested(given), *given.items())]
    # Of two spellings of one key, the documented one counts.
    fields = dict(named) | {plain_name(key): given[key] for key in given.keys() & _NAMES.keys()}
    chosen = {field: fields[name] for name, field in _FIELD_OF.items() if name in fields}
    row = msgspec.convert(chosen, Row, strict=False)
    if not row.body.strip():
        raise InvalidInput('the row has no "body"')
    if not row.fingerprint:  # an export has many more fields, which nobody expects to be read
        for key in given:
            if plain_name(key) not in _UNDERSTOOD:
                reading.warn(
                    f"the field {key[:40]!r} is not one that import reads, and is left out"
                )
    title = str(row.title)
    if row.fingerprint and title == f"{row.agent} · {row.project}":
        title = row.agent  # memlane 0.1.0 made this title, and titles are not encrypted
    tags = row.tags.split(",") if isinstance(row.tags, str) else row.tags
    return Draft(
        row.body,
        title=title,
        # memlane 0.1.0 imported such a row without its title, and the shard must keep its id.
        known_by_body="body" in given and "title" not in given,
        tags=tuple(filter(None, (str(tag).strip() for tag in tags if tag is not None))),
        kind=row.kind or "import",
        sensitivity=strictest(named),
        domain=row.domain,
        project=str(row.project),
        source=str(row.source),
        thread=str(row.thread),
        position=number if row.position is None else row.position,
        role=row.role,
        agent=row.agent,
        user=str(row.user),
        branch=str(row.branch),
        event_time=event_time(fields),
        estimated=row.time_estimated,
        valid_until=None if row.valid_until is None else read_time("valid_until", row.valid_until),
        utility=row.utility,
        facts=msgspec.convert(given, Facts) if row.fingerprint else NO_FACTS,
        fingerprint=_fingerprint(row.fingerprint),
        notes=tuple((a.text, read_time("amendments", a.event_time)) for a in row.amendments),
    )


def _parse(text: str) -> dict[str, object]:
    """NaN is read as null, because Python's data frames write it for a missing value."""
    try:
        row = json.loads(text, parse_constant=lambda name: None)
    except ValueError as error:
        cause = (
            f"{error.msg}, column {error.colno}"
            if isinstance(error, json.JSONDecodeError)
            else error
        )
        raise InvalidInput(f"not valid JSON: {cause}") from None
    return msgspec.convert(row, dict[str, object])


def _stated(fields: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in fields.items() if value not in (None, "")}


def _nested(given: dict[str, object]) -> Iterator[tuple[str, object]]:
    """Yield the time and sensitivity that other programs keep in a row's `metadata`."""
    for key, inner in given.items():
        if isinstance(inner, dict) and plain_name(key) in ("metadata", "meta"):
            for name, value in _stated(inner).items():
                if plain_name(name) in (*TIME_NAMES, *SENSITIVITY_NAMES):
                    yield name, value


def _fingerprint(digits: str) -> bytes:
    try:
        return bytes.fromhex(digits)
    except ValueError:
        raise InvalidInput('"fingerprint" must be hexadecimal, as export writes it') from None
