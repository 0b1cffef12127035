"""Whole messages over a WebSocket, and dialling one."""

import asyncio
import math
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from socket import SHUT_RDWR
from socket import socket as Socket
from typing import Any

import aiohttp
from aiohttp import web

from node.peers.addresses import Address
from node.peers.metering import SLOWEST_BYTES_PER_SECOND, Meter, moving_timeout
from node.peers.tls import client_context
from protocol import limits
from protocol.errors import MemlaneError, Rejected
from protocol.framing import KEEPALIVE, Assembler, frames

FRAME_LIMIT = limits.FRAME_BYTES + 16
CONNECT_SECONDS = 2.5
KEEPALIVE_SECONDS = 1.5
SILENCE_SECONDS = 4.0  # After this long without a byte, a fast link is taken for dead.
# Queues and resent packets leave long gaps on a slow link. So each second that TLS and the upgrade
# took allows this many more seconds of silence, up to a limit.
SLACK_PER_SECOND = 6
MOST_SLACK_SECONDS = 26.0
CRAWL_SECONDS = 30.0  # A link is not taken for dead until this long after it was seen to crawl.
STRANGER_SECONDS = 15.0  # to pair, or to prove a membership, besides the time that the bytes take
STEP_SECONDS = 10.0  # This is for each answer in pairing or recovery.
THINKING_SECONDS = 120.0  # Comparing and planning may read through a large memory.
STRANGER_FRAMES = 64  # empty frames cost time, but hardly count towards the limit on bytes


class Unreachable(MemlaneError):
    """The connection could not be made, or was lost."""


class Stranger(Unreachable):
    """Something answered, but not a fellow member."""


class Wire:
    """Whole messages over one WebSocket."""

    def __init__(
        self,
        socket: "web.WebSocketResponse[bool] | aiohttp.ClientWebSocketResponse[bool]",
        transport: asyncio.Transport,
        certificate: bytes,
        meter: Meter,
    ) -> None:
        self._socket, self._transport = socket, transport
        self._raw = transport.get_extra_info("socket")
        self.certificate = certificate  # the listener's
        self.assembler = Assembler()
        self.bytes_moved = 0
        self._meter, self._frames_left = meter, STRANGER_FRAMES
        opening = time.monotonic() - (meter.connected_at or meter.started_at)
        self._slack = min(opening * SLACK_PER_SECOND, MOST_SLACK_SECONDS)
        # The link is at least as fast as its opening was.
        self._seconds_per_byte = min(opening / max(meter.moved, 1), 1 / SLOWEST_BYTES_PER_SECOND)
        self._delivered_by = 0.0

    @property
    def busy_until(self) -> float:
        """When more than keepalives last moved. This is in the future while what was sent may still
        be on its way, in the buffers of a proxy or a modem."""
        return max(self._meter.busy_at, self._delivered_by)

    async def receive(self, silence: float = SILENCE_SECONDS) -> bytes:
        while True:
            frame = await self._next_frame(silence + self._slack)
            if frame.type in (
                aiohttp.WSMsgType.TEXT,
                aiohttp.WSMsgType.PING,
                aiohttp.WSMsgType.PONG,
            ):
                raise Rejected("malformed", "the peer sent a frame that is not binary")
            if isinstance(frame.data, aiohttp.WebSocketError):
                raise Rejected("malformed", "the peer sent a frame that is too large, or broken")
            if frame.type is not aiohttp.WSMsgType.BINARY:
                raise Unreachable("it closed the connection")
            self.bytes_moved += len(frame.data)
            if (message := self.assembler.feed(frame.data)) is not None:
                return message

    async def send(self, message: bytes) -> None:
        if message:
            crossing = len(message) * self._seconds_per_byte
            self._delivered_by = max(self._delivered_by, time.monotonic()) + crossing
        try:
            for frame in frames(message) or [KEEPALIVE]:
                self.bytes_moved += len(frame)
                await self._socket.send_bytes(frame)
                if len(frame) > limits.FRAME_BYTES:
                    await asyncio.sleep(0)  # only the event loop notices that the peer has gone
        except (OSError, aiohttp.ClientError):
            raise Unreachable("it closed the connection") from None

    async def keep_alive(self) -> None:
        while True:
            await asyncio.sleep(KEEPALIVE_SECONDS)
            await self.send(KEEPALIVE)

    def close(self) -> None:
        """What was sent gets a moment to leave. A dead peer must not hold the socket longer."""
        if not self._transport.is_closing():
            self._transport.close()
        asyncio.get_running_loop().call_later(1 + self._slack, hang_up, self._raw)

    async def _next_frame(self, silence: float) -> Any:
        meter, began, received = self._meter, time.monotonic(), self._meter.received

        def deadline() -> float:
            meter.look_for_crawl(is_mid_frame=meter.received > received)
            silent_at = max(began, meter.heard_at) + silence
            return min(max(silent_at, meter.crawled_at + CRAWL_SECONDS), self._prove_by())

        self._frames_left -= not self.assembler.trusted
        if self._frames_left >= 0 and began < self._prove_by():
            try:
                async with moving_timeout(deadline):
                    return await self._socket.receive()
            except TimeoutError:
                if time.monotonic() < self._prove_by():
                    raise Unreachable("it went silent") from None
        raise Stranger("it did not say who it is")

    def _prove_by(self) -> float:
        if self.assembler.trusted:
            return math.inf
        return self._meter.deadline_for_stranger(STRANGER_SECONDS + self._slack)


def hang_up(raw: Socket | None) -> None:
    """Shut the socket beneath TLS, since asyncio ignores `abort` on a transport closed twice."""
    if raw:
        with suppress(OSError):
            raw.shutdown(SHUT_RDWR)


@asynccontextmanager
async def dial(
    address: Address, path: str, patience: float = CONNECT_SECONDS, meter: Meter | None = None
) -> AsyncIterator[Wire]:
    """`patience` is the time to connect. After that, twice as long may pass without a byte."""
    opened: list[asyncio.Transport] = []
    counted = meter or Meter()

    def deadline() -> float:
        at_last = counted.deadline_for_stranger(STRANGER_SECONDS)
        if counted.connected_at:
            return min(max(counted.connected_at, counted.heard_at) + 2 * patience, at_last)
        # A slow look-up of a name is waited for: it would keep its thread even if it were given up.
        return min(counted.dialled_at + patience, at_last) if counted.dialled_at else at_last

    async def upgrade_only(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        response = await send(request)
        stack.callback(response.close)
        if response.status != 101:  # This also keeps any redirect from being followed.
            raise Stranger("it is not a memlane node")
        if response.connection and response.connection.transport:
            opened.append(response.connection.transport)
        return response

    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(socket_factory=lambda place: counted.new_socket(place[0])),
        middlewares=(upgrade_only,),
        timeout=aiohttp.ClientTimeout(),
        skip_auto_headers=("User-Agent",),  # It would give the versions of Python and aiohttp.
    )
    async with session, AsyncExitStack() as stack:
        try:
            async with moving_timeout(deadline):
                url = f"https://{address}{path}"
                socket = await session.ws_connect(
                    url, ssl=client_context(), max_msg_size=FRAME_LIMIT, autoping=False
                )
        except (OSError, aiohttp.ClientError, ValueError) as error:
            raise Unreachable(_reason(error)) from None
        if not opened or opened[0].is_closing():
            raise Unreachable("it closed the connection")
        tls = opened[0].get_extra_info("ssl_object")
        wire = Wire(socket, opened[0], tls.getpeercert(binary_form=True), counted)
        stack.callback(wire.close)
        yield wire


def _reason(error: Exception) -> str:
    cause = getattr(error, "os_error", error)
    if isinstance(cause, TimeoutError):
        return "no answer: it is off or asleep, or a firewall is in the way"
    if isinstance(cause, ConnectionRefusedError):
        return "connection refused: no node listens there"
    if isinstance(cause, ConnectionError | aiohttp.ServerDisconnectedError):
        return "it closed the connection"
    if isinstance(cause, OSError) and not isinstance(cause, ssl.SSLError):
        return f"no route, or no such host ({cause.strerror})"
    return "it is not a memlane node"
