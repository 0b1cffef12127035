"""The time zone of whoever made the request in hand. A node may well run in another."""

import asyncio
from contextlib import suppress
from contextvars import ContextVar
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo

from protocol.errors import InvalidInput

_MOST_KNOWN = 64
_known: dict[str, tzinfo] = {}
_zone: ContextVar[tzinfo | None] = ContextVar("zone", default=None)


def callers_zone() -> tzinfo | None:
    """Return None if the caller named no zone, which to `datetime` means the node's own."""
    return _zone.get()


async def adopt(header: str) -> None:
    """Use a zone for the rest of this request: a name, an offset, or `name, offset`."""
    zone = _known.get(header)
    if header and not zone and (zone := await asyncio.to_thread(_read, header)):
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        _known[header] = zone
    _zone.set(zone)


def _read(header: str) -> tzinfo | None:
    name, _, offset = (part.strip() for part in header.partition(","))
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name)
    try:
        fixed = datetime.strptime(offset or name, "%z")
    except ValueError:
        raise InvalidInput(
            f"cannot read the time zone {header[:60]!r}: write it like Asia/Tokyo or +09:00"
        ) from None
    # A client with the node's offset is most likely in the node's zone, which knows summer time.
    is_nodes = offset and fixed.utcoffset() == datetime.now().astimezone().utcoffset()
    return None if is_nodes else fixed.tzinfo


def local(moment: datetime) -> datetime:
    """Return a time in the caller's zone. Not every system can convert times of other ages."""
    return moment.astimezone(callers_zone()) if 1970 < moment.year < 3000 else moment


def zone_name() -> str:
    now = datetime.now().astimezone(zone := callers_zone())
    offset = now.isoformat()[-6:]
    return (
        zone.key.removeprefix("Etc/")
        if isinstance(zone, ZoneInfo)
        else f"UTC{offset}".removesuffix("+00:00")
    )
