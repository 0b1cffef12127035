"""Whole messages over a WebSocket, and dialling one."""

import asyncio
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from socket import SHUT_RDWR
from socket import socket as Socket

import aiohttp
from aiohttp import web

from node.peers.addresses import Address
from node.peers.tls import client_context
from protocol import limits
from protocol.errors import MemlaneError, Rejected
from protocol.framing import KEEPALIVE, Assembler, frames

FRAME_LIMIT = limits.FRAME_BYTES + 16
CONNECT_SECONDS = 2.5
KEEPALIVE_SECONDS = 1.5
SILENCE_SECONDS = 4.0  # After this the link is taken for dead, and dialled again.
STRANGER_SECONDS = 15.0  # to pair, or to prove a membership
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
    ) -> None:
        self._socket, self._transport = socket, transport
        self._raw = transport.get_extra_info("socket")
        self.certificate = certificate  # the listener's
        self.assembler = Assembler()
        self.bytes_moved = 0
        self._frames_left, self._prove_by = STRANGER_FRAMES, time.monotonic() + STRANGER_SECONDS

    async def receive(self, silence: float = SILENCE_SECONDS) -> bytes:
        while True:
            try:
                frame = await self._socket.receive(self._patience(silence))
            except TimeoutError:
                raise Unreachable("it went silent") from None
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
        asyncio.get_running_loop().call_later(1, hang_up, self._raw)

    def _patience(self, silence: float) -> float:
        if self.assembler.trusted:
            return silence
        self._frames_left -= 1
        time_left = self._prove_by - time.monotonic()
        if self._frames_left < 0 or time_left <= 0:
            raise Stranger("it did not say who it is")
        return min(silence, time_left)


def hang_up(raw: Socket | None) -> None:
    """Shut the socket beneath TLS, since asyncio ignores `abort` on a transport closed twice."""
    if raw:
        with suppress(OSError):
            raw.shutdown(SHUT_RDWR)


@asynccontextmanager
async def dial(
    address: Address, path: str, patience: float = CONNECT_SECONDS
) -> AsyncIterator[Wire]:
    opened: list[asyncio.Transport] = []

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

    # A slow look-up of a name is waited for: it would keep its thread even if it were given up.
    timeout = aiohttp.ClientTimeout(sock_connect=patience, sock_read=2 * patience)
    session = aiohttp.ClientSession(middlewares=(upgrade_only,), timeout=timeout)
    async with session, AsyncExitStack() as stack:
        try:
            async with asyncio.timeout(STRANGER_SECONDS):
                url = f"https://{address}{path}"
                socket = await session.ws_connect(
                    url, ssl=client_context(), max_msg_size=FRAME_LIMIT, autoping=False
                )
        except (OSError, aiohttp.ClientError, ValueError) as error:
            raise Unreachable(_reason(error)) from None
        if not opened or opened[0].is_closing():
            raise Unreachable("it closed the connection")
        tls = opened[0].get_extra_info("ssl_object")
        wire = Wire(socket, opened[0], tls.getpeercert(binary_form=True))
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
