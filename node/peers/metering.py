"""Counting a connection's bytes beneath TLS, and timeouts that go by them.

A frame, or even one TLS record, can take many seconds to cross a slow link, so only the socket can
tell a slow peer from a dead one.
"""

import asyncio
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from protocol import limits

SLOWEST_BYTES_PER_SECOND = 2000  # 16 kbit/s
_BUSY_BYTES_PER_SECOND = 200  # Keepalives alone come to a fifth of this.
_UNSENT_BYTES = 64 * limits.KIB
_LOOK_SECONDS = 2.0


class Meter:
    """What has crossed one connection. Times are on the monotonic clock."""

    def __init__(self) -> None:
        self.started_at = time.monotonic()
        self.dialled_at: float | None = None  # when the first socket was made
        self.connected_at: float | None = None  # when the first byte moved
        self.heard_at = 0.0
        self.busy_at = 0.0  # when more than keepalives last moved, either way
        self.moved = 0
        self._second, self._moved_in_second = 0, 0

    def socket(self, family: int, fileno: int | None = None) -> socket.socket:
        self.dialled_at = self.dialled_at or time.monotonic()
        made = _MeteredSocket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, fileno)
        made.meter = self
        # The system would otherwise take megabytes at once, and hide how they leave.
        with suppress(AttributeError, OSError):
            made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)
        return made

    def deadline_for_stranger(self, seconds: float) -> float:
        """A stranger has these seconds, and the time that its bytes take on the slowest link."""
        earned = min(self.moved, limits.STRANGER_BYTES) / SLOWEST_BYTES_PER_SECOND
        return self.started_at + seconds + earned

    def count(self, size: int, heard: bool) -> None:
        now = time.monotonic()
        self.moved += size
        self.connected_at = self.connected_at or now
        if heard:
            self.heard_at = now
        if int(now) != self._second:
            self._second, self._moved_in_second = int(now), 0
        self._moved_in_second += size
        if self._moved_in_second > _BUSY_BYTES_PER_SECOND:
            self.busy_at = now


class _MeteredSocket(socket.socket):
    """These are the calls through which asyncio's TLS transport reads and writes."""

    meter: Meter

    def recv_into(self, *arguments: Any, **options: Any) -> int:
        self.meter.count(size := super().recv_into(*arguments, **options), heard=True)
        return size

    def send(self, *arguments: Any) -> int:
        self.meter.count(size := super().send(*arguments), heard=False)
        return size

    def sendmsg(self, *arguments: Any) -> int:
        self.meter.count(size := super().sendmsg(*arguments), heard=False)
        return size


@asynccontextmanager
async def moving_timeout(deadline: Callable[[], float]) -> AsyncIterator[None]:
    """Like `asyncio.timeout_at`, for a deadline that may move while the block runs."""
    loop = asyncio.get_running_loop()
    timer: asyncio.Handle

    def look() -> None:
        nonlocal timer
        if (left := deadline() - time.monotonic()) > 0:
            timer = loop.call_later(min(left, _LOOK_SECONDS), look)
        else:
            timeout.reschedule(loop.time())

    async with asyncio.timeout(None) as timeout:
        timer = loop.call_soon(look)
        try:
            yield
        finally:
            timer.cancel()
