"""Times as people type and read them. Inside memlane they are microseconds since 1970 UTC."""

import re
import time
from datetime import UTC, datetime, timedelta, tzinfo

from protocol.errors import InvalidInput

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_557_600}
_DAYS_BACK = {"tomorrow": -1, "today": 0, "yesterday": 1}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def now() -> int:
    return time.time_ns() // 1000


def parse_time(value: str | float, *, ahead: bool = False, zone: tzinfo | None = None) -> int:
    """Read an ISO date or time, epoch seconds, a day's name, or a span such as `7d`.

    Spans and weekdays are past, unless `ahead`. A time that names no zone is in `zone`, or else in
    this process's own.
    """
    try:
        whole = isinstance(value, float) and value.is_integer()
        moment = _moment(str(int(value) if whole else value).strip(), ahead, zone)
        if not 1 < moment.year < 9999:
            raise ValueError
        return (moment - _EPOCH) // _MICROSECOND
    except (ValueError, OverflowError, OSError):
        raise InvalidInput(
            f"cannot read the time {str(value)[:60]!r}: "
            "write it like 2026-03-04, 2026-03-04T09:00, yesterday, 7d or epoch seconds"
        ) from None


def as_utc(value: str, *, ahead: bool = False) -> str:
    return (_EPOCH + parse_time(value, ahead=ahead) * _MICROSECOND).isoformat()


def _moment(text: str, ahead: bool, zone: tzinfo | None) -> datetime:
    if spelt := re.fullmatch(r"(\d+) (second|minute|hour|day|week|year)s? ago", text.lower()):
        text, ahead = spelt[1] + spelt[2][0], False
    text = _named_day(text.lower(), ahead, zone) or text
    if span := re.fullmatch(r"(\d+(?:\.\d+)?)([smhdwy])", text):
        distance = timedelta(seconds=float(span[1]) * _SECONDS_IN[span[2]])
        return datetime.now(UTC) + (distance if ahead else -distance)
    if re.fullmatch(r"\d{4}(-\d\d)?", text):  # a year or a month, not the first hours of 1970
        text = (text + "-01-01")[:10]
    elif re.fullmatch(r"-?\d+(\.\d+)?", text) and not re.fullmatch(r"(19|20)\d{6}", text):
        return _EPOCH + timedelta(seconds=float(text))
    moment = datetime.fromisoformat(text.upper())
    if moment.tzinfo:
        return moment
    return moment.replace(tzinfo=zone) if zone else moment.astimezone()


def _named_day(name: str, ahead: bool, zone: tzinfo | None) -> str:
    """Return the ISO date of a day such as `yesterday` or `monday`, and otherwise nothing."""
    if name not in _DAYS_BACK and name not in _WEEKDAYS:
        return ""
    today = datetime.now(zone).date()
    if name in _DAYS_BACK:
        back = _DAYS_BACK[name]
    else:
        back = (today.weekday() - _WEEKDAYS.index(name)) % 7 - 7 * ahead
    return (today - timedelta(days=back)).isoformat()
