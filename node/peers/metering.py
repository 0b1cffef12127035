"""Counting a connection's bytes beneath TLS, and timeouts that go by them.

A frame, or even one TLS record, can take many seconds to cross a slow link, so only the socket can
tell a slow peer from a dead one.
"""

import asyncio
import socket
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from protocol import limits

SLOWEST_BYTES_PER_SECOND = 2000  # 16 kbit/s
_BUSY_BYTES_PER_SECOND = 200  # Keepalives alone come to a fifth of this.
_UNSENT_BYTES = 64 * limits.KIB
_LOOK_SECONDS = 1.0
_CRAWL_BYTES_PER_SECOND = 64 * limits.KIB
_SO_NWRITE = 0x1024  # macOS has this option, and Python has no name for it.


class Meter:
    """What has crossed one connection. Times are on the monotonic clock."""

    def __init__(self) -> None:
        self.started_at = time.monotonic()
        self.dialled_at: float | None = None  # when the first socket was made
        self.connected_at: float | None = None  # when the first byte moved
        self.heard_at = 0.0
        self.busy_at = 0.0  # when more than keepalives last moved, either way
        self.crawled_at = 0.0  # when bytes were last seen queuing, and crossing slowly
        self.moved = self.received = 0
        self._socket: socket.socket | None = None
        self._looked_at, self._crossed, self._was_crawling = self.started_at, 0, False
        self._second, self._moved_in_second = 0, 0

    def new_socket(self, family: int, fileno: int | None = None) -> socket.socket:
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

    def look_for_crawl(self, is_mid_frame: bool) -> None:
        """A link can open quickly and prove slow only under load. Its queue then holds up the
        acknowledgements that keepalives need, and a lost packet takes many seconds to resend."""
        now = time.monotonic()
        if (elapsed := now - self._looked_at) < 0.9 * _LOOK_SECONDS or not self._socket:
            return
        waiting = _unacknowledged(self._socket)
        rate = (self.moved - waiting - self._crossed) / elapsed
        is_queuing = is_mid_frame or waiting > limits.KIB
        is_crawling = is_queuing and _BUSY_BYTES_PER_SECOND < rate < _CRAWL_BYTES_PER_SECOND
        if is_crawling and self._was_crawling:  # Once may be a fast link that has just died.
            self.crawled_at = self.busy_at = now
        self._looked_at, self._crossed, self._was_crawling = now, self.moved - waiting, is_crawling

    def count(self, through: socket.socket, size: int, heard: bool) -> None:
        self._socket, now = through, time.monotonic()
        self.moved += size
        self.connected_at = self.connected_at or now
        if heard:
            self.heard_at = now
            self.received += size
        if int(now) != self._second:
            self._second, self._moved_in_second = int(now), 0
        self._moved_in_second += size
        if self._moved_in_second > _BUSY_BYTES_PER_SECOND:
            self.busy_at = now


def _unacknowledged(connection: socket.socket) -> int:
    """Return how many bytes the system has taken that the other end has not confirmed."""
    with suppress(OSError, ValueError):  # The socket may have been closed.
        if sys.platform == "linux":
            import fcntl
            import termios

            answer = fcntl.ioctl(connection, termios.TIOCOUTQ, bytes(4))
            return int.from_bytes(answer, sys.byteorder)
        if sys.platform == "darwin":
            return connection.getsockopt(socket.SOL_SOCKET, _SO_NWRITE)
    return 0


class _MeteredSocket(socket.socket):
    """These are the calls through which asyncio's TLS transport reads and writes."""

    meter: Meter

    def recv_into(self, *arguments: Any, **options: Any) -> int:
        self.meter.count(self, size := super().recv_into(*arguments, **options), heard=True)
        return size

    def send(self, *arguments: Any) -> int:
        self.meter.count(self, size := super().send(*arguments), heard=False)
        return size

    def sendmsg(self, *arguments: Any) -> int:
        self.meter.count(self, size := super().sendmsg(*arguments), heard=False)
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
