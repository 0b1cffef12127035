"""The fields of a JSON row or of Markdown front matter, under the names that people give them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from difflib import get_close_matches
from email.utils import parsedate_to_datetime
from functools import lru_cache

from node.common.times import parse_time
from protocol.entries import Sensitivity
from protocol.errors import InvalidInput

# Names are written as `plain_name` returns them. Where several are present, the first one counts.
TIME_NAMES = (
    *("eventtime", "at", "timestamp", "datetime", "date", "createdat", "created", "createdon"),
    *("createtime", "createdtime", "createddate", "datecreated", "creationdate", "creationtime"),
    *("time", "ts", "when", "publishedat", "published", "updatedat", "updated", "modified"),
)
_LEVEL_NAMES = (
    *("sensitivity", "sensitivitylevel", "privacy", "privacylevel"),
    *("confidentiality", "visibility"),
)
_LEVELS = {level.name.lower(): level for level in Sensitivity} | {"public": Sensitivity.NORMAL}
_FLAGS = {
    "private": Sensitivity.PRIVATE,
    "secret": Sensitivity.SECRET,
    "sensitive": Sensitivity.SECRET,
    "confidential": Sensitivity.SECRET,
}
_ANSWERS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
SENSITIVITY_NAMES = (*_LEVEL_NAMES, *_FLAGS)

_MILLISECONDS_FROM = 1e11  # as seconds, this would be the year 5138
_CLOCK = re.compile(r"\d\d:\d\d.*")
_YEAR_FIRST = re.compile(r"(\d{4})[/.-](\d\d?)[/.-](\d\d?)(?!\d)")
_WRITTEN_DATES = ("%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%d %b %Y", "%d-%b-%Y", "%d.%m.%Y")


@lru_cache(maxsize=1024)
def plain_name(key: str) -> str:
    """Reduce a key to lower-case letters and digits, so that its spelling does not matter."""
    name = re.sub(r"[\W_]", "", key.casefold())
    if name.removeprefix("is") in _FLAGS:
        return name.removeprefix("is")
    # A typing slip in this one key would publish a secret.
    return "sensitivity" if get_close_matches(name, ["sensitivity"], 1, 0.85) else name


def strictest(fields: list[tuple[str, object]]) -> Sensitivity:
    """Return the strictest sensitivity that any field states. An unknown value is an error."""
    stated = [Sensitivity.NORMAL]
    for name, value in fields:
        if name in SENSITIVITY_NAMES and (word := str(value).strip().lower()):
            if name in _FLAGS and word in _ANSWERS:
                stated.append(_FLAGS[name] if _ANSWERS[word] else Sensitivity.NORMAL)
            elif name in _FLAGS:
                raise InvalidInput(f'"{name}" must be true or false')
            elif word in _LEVELS:
                stated.append(_LEVELS[word])
            else:
                raise InvalidInput(f'"{name}" must be normal, private or secret')
    return max(stated)


def event_time(fields: Mapping[str, object]) -> int | None:
    """Return the time that the fields state, if any. One that cannot be read is an error."""
    # `published: true` is a flag, not a time.
    names = (name for name in TIME_NAMES if not isinstance(fields.get(name, False), bool))
    if (name := next(names, None)) is None:
        return None
    value = fields[name]
    if name == "date" and _CLOCK.fullmatch(str(fields.get("time"))):
        value = f"{value} {fields['time']}"
    if name in ("eventtime", "at"):
        return read_time("event_time", value)
    time = read_time(name, value)
    # Under these looser names, a small number is a duration or a spreadsheet's count of days.
    if 0 <= time < 10**14 and str(value).replace(".", "", 1).isdecimal():
        raise _unreadable(name)
    return time


def read_time(name: str, value: object) -> int:
    text = " ".join(str(value).split())
    with suppress(ValueError):
        number = float(text)
        text = f"{number / 1000:f}" if number >= _MILLISECONDS_FROM else text.removesuffix(".0")
    if date := _YEAR_FIRST.match(text):
        text = f"{date[1]}-{date[2]:0>2}-{date[3]:0>2}{text[date.end() :]}"
    with suppress(InvalidInput):
        return parse_time(re.sub(" (?:UTC|GMT)$", "Z", text), ahead=name == "valid_until")
    for form in _WRITTEN_DATES:
        with suppress(ValueError, InvalidInput):
            return parse_time(datetime.strptime(text, form).isoformat())
    if re.search(r" \d{4} [\d:]+ (?:[+-]\d{4}|GMT|UTC)$", text):  # as in mail and HTTP headers
        with suppress(ValueError, InvalidInput):
            return parse_time(parsedate_to_datetime(text.replace("-0000", "GMT")).isoformat())
    raise _unreadable(name)


def _unreadable(name: str) -> InvalidInput:
    return InvalidInput(
        f'cannot read "{name}": write it like 2026-03-04T09:00:00Z, or as epoch seconds'
    )
