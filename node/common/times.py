"""Times as people type and read them. Inside memlane they are microseconds since 1970 UTC."""

import re
import time
from datetime import UTC, datetime, timedelta

from protocol.errors import InvalidInput

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_557_600}


def now() -> int:
    return time.time_ns() // 1000


def parse_time(value: str | float, *, ahead: bool = False) -> int:
    """Read an ISO date or time, epoch seconds, or a span such as `7d`: ago, unless `ahead`."""
    try:
        whole = isinstance(value, float) and value.is_integer()
        moment = _moment(str(int(value) if whole else value).strip(), ahead)
        if not 1 < moment.year < 9999:
            raise ValueError
        return (moment - _EPOCH) // _MICROSECOND
    except (ValueError, OverflowError, OSError):
        raise InvalidInput(
            f"cannot read the time {str(value)[:60]!r}: "
            "write it like 2026-03-04, 2026-03-04T09:00, 7d or epoch seconds"
        ) from None


def as_utc(value: str, *, ahead: bool = False) -> str:
    return (_EPOCH + parse_time(value, ahead=ahead) * _MICROSECOND).isoformat()


def _moment(text: str, ahead: bool) -> datetime:
    if span := re.fullmatch(r"(\d+(?:\.\d+)?)([smhdwy])", text):
        distance = timedelta(seconds=float(span[1]) * _SECONDS_IN[span[2]])
        return datetime.now(UTC) + (distance if ahead else -distance)
    if re.fullmatch(r"\d{4}(-\d\d)?", text):  # a year or a month, not the first hours of 1970
        text = (text + "-01-01")[:10]
    elif re.fullmatch(r"-?\d+(\.\d+)?", text) and not re.fullmatch(r"(19|20)\d{6}", text):
        return _EPOCH + timedelta(seconds=float(text))
    moment = datetime.fromisoformat(text.upper())
    return moment if moment.tzinfo else moment.astimezone()
