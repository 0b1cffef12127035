"""Dates that a query names, in English or ISO 8601, as spans of the caller's time."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta, tzinfo

Span = tuple[datetime, datetime]

MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
NUMBERS = "a one two three four five six seven eight nine ten"
UNIT_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}
YEARS_BACK = 10  # A date that names no year may fall in any of this many years.
MOST_DATES = 4

_MONTH = (
    "(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_UNIT = f"(?P<unit>{'|'.join(UNIT_DAYS)})"
_COUNT = rf"(?P<count>\d{{1,3}}|{NUMBERS.replace(' ', '|')})"
_PREPOSITION = r"(?:in|during|of|since|last|this|early|late|mid)[ -]"


def _days(start: datetime, count: int) -> Span:
    return start, start + timedelta(days=count)


def _months(year: int, month: int, count: int) -> Span:
    first = year * 12 + month - 1
    start, end = (datetime(n // 12, n % 12 + 1, 1) for n in (first, first + count))
    return start, end


def _calendar(found: dict[str, str], today: datetime) -> list[Span]:
    name = found.get("month") or "1"
    month = int(name) if name.isdigit() else MONTHS.split().index(name[:3]) + 1
    stated = found.get("year")
    spans = []
    for year in [int(stated)] if stated else range(today.year - YEARS_BACK, today.year + 1):
        start, end = _months(year, month, 1 if found.get("month") else 12)
        if found.get("day"):
            start, end = _days(start + timedelta(days=int(found["day"]) - 1), 1)
        spans.append((start, end))
    return spans


def _count(text: str) -> int:
    return int(text) if text.isdigit() else max(NUMBERS.split().index(text), 1)


def _ago(found: dict[str, str], today: datetime) -> list[Span]:
    unit = UNIT_DAYS[found["unit"]]
    return [_days(today - timedelta(days=_count(found["count"]) * unit + unit // 2), unit)]


def _past(found: dict[str, str], today: datetime) -> list[Span]:
    days = _count(found["count"] or "1") * UNIT_DAYS[found["unit"]]
    return [_days(today - timedelta(days=days), days + 1)]


def _this_or_last(found: dict[str, str], today: datetime) -> list[Span]:
    back = int(found["which"] == "last")
    if found["unit"] == "week":
        return [_days(today - timedelta(days=today.weekday() + 7 * back), 7)]
    if found["unit"] == "month":
        return [_months(today.year, today.month - back, 1)]
    return [_months(today.year - back, 1, 12)]


def _weekday(found: dict[str, str], today: datetime) -> list[Span]:
    back = (today.weekday() - WEEKDAYS.split().index(found["name"]) - 1) % 7 + 1
    return [_days(today - timedelta(days=back), 1)]


_FORMS: list[tuple[str, Callable[[dict[str, str], datetime], list[Span]]]] = [
    (rf"{_YEAR}[-/](?P<month>0[1-9]|1[0-2])(?:[-/](?P<day>[0-3]\d))?", _calendar),
    (rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?", _calendar),
    (rf"{_MONTH} {_DAY}(?:,? ?{_YEAR})?", _calendar),
    (rf"{_MONTH},? (?:of )?{_YEAR}", _calendar),
    (rf"{_PREPOSITION}{_MONTH}", _calendar),
    (rf"(?:in|during|of|since|summer|winter|spring|autumn|fall) {_YEAR}", _calendar),
    (rf"{_COUNT} {_UNIT}s? ago", _ago),
    (r"(?P<which>this|last) (?P<unit>week|month|year)", _this_or_last),
    (rf"(?:past|last) (?:{_COUNT} )?{_UNIT}s?", _past),
    (rf"(?:on|last) (?P<name>{WEEKDAYS.replace(' ', '|')})", _weekday),
    (r"yesterday|last night", lambda _, today: [_days(today - timedelta(days=1), 1)]),
    (r"today|tonight|this (?:morning|afternoon|evening)", lambda _, today: [_days(today, 1)]),
]
# Most queries name no date, and are spared compiling and trying every form.
_HINT = re.compile(rf"\b({MONTHS.replace(' ', '|')}|19|20|last|past|this|ago|tonight)|day")


def named_dates(
    text: str, now: int, zone: tzinfo | None = None
) -> tuple[list[tuple[int, int]], str]:
    """Return the spans of time that the text names, in microseconds, and the text without them."""
    today = datetime.combine(datetime.fromtimestamp(now / 1e6, zone).date(), datetime.min.time())
    spans: list[Span] = []
    for pattern, read in _FORMS if _HINT.search(text.lower()) else ():
        form = re.compile(rf"(?<![\w/.-])(?:{pattern})(?![\w/-])", re.IGNORECASE | re.ASCII)
        for match in list(form.finditer(text))[:MOST_DATES]:
            spans += read({k: (v or "").lower() for k, v in match.groupdict().items()}, today)
            text = text.replace(match[0], " ", 1)
    return [(_microseconds(start, zone), _microseconds(end, zone)) for start, end in spans], text


def _microseconds(moment: datetime, zone: tzinfo | None) -> int:
    if zone:
        return int(moment.replace(tzinfo=zone).timestamp()) * 1_000_000
    epoch = datetime.fromtimestamp(86_400)  # Windows has no local time before 1970
    if moment < epoch:
        return (moment - epoch + timedelta(days=1)) // timedelta(microseconds=1)
    return int(moment.timestamp()) * 1_000_000
