"""Accepting connections from other nodes.

A connection is a stranger until it proves a membership. A stranger has little time, and is evicted
when there are too many. Once it has proved itself, neither limit applies.
"""

import asyncio
import socket
import ssl
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping

from aiohttp import web

from node.peers.transport import FRAME_LIMIT, STRANGER_SECONDS, Wire, hang_up

STRANGERS = 48  # This many at once. Each costs about half a megabyte of TLS buffers.

# Given the wire, the peer's host, and a function to call once the peer has proved itself.
Handler = Callable[[Wire, str, Callable[[], None]], Awaitable[None]]


class _Stranger:
    watching: asyncio.Task[None]

    def __init__(self, place: tuple[str, int] | tuple[str, int, int, int]) -> None:
        self.host = place[0].removeprefix("::ffff:")
        if len(place) == 4 and place[3] and "%" not in self.host:  # link-local needs its adapter
            self.host += f"%{place[3]}"
        self.transport: asyncio.Transport | None = None
        self.proved = asyncio.Event()

    @property
    def has_gone(self) -> bool:
        return self.watching.done() or bool(self.transport and self.transport.is_closing())


class Listener:
    def __init__(
        self,
        listening: socket.socket,
        context: ssl.SSLContext,
        certificate: bytes,
        handlers: Mapping[str, Handler],
    ) -> None:
        self._socket, self._handlers = listening, handlers
        self._context, self._certificate = context, certificate
        self._server = web.Server(
            self._upgrade,
            access_log=None,
            max_headers=32,
            max_field_size=1024,
            auto_decompress=False,
            lingering_time=0,
        )
        self._strangers: dict[web.RequestHandler, _Stranger] = {}  # oldest first
        listening.setblocking(False)
        self._accepting = asyncio.create_task(self._accept())

    async def close(self) -> None:
        tasks = [self._accepting, *(stranger.watching for stranger in self._strangers.values())]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._socket.close()
        await self._server.shutdown(0.1)

    async def _accept(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            try:
                connection, place = await loop.sock_accept(self._socket)
            except OSError:  # out of descriptors, or the caller has already gone
                await asyncio.sleep(0.1)
                continue
            if len(self._strangers) >= STRANGERS:
                self._evict_one()
            protocol, stranger = self._server(), _Stranger(place)
            self._strangers[protocol] = stranger
            stranger.watching = asyncio.create_task(self._watch(connection, protocol, stranger))
            await asyncio.sleep(0.001)  # bounds the share of the CPU that handshakes can take

    def _evict_one(self) -> None:
        """A flood from one host pushes out its own connections, not a member's."""
        calls = Counter(stranger.host for stranger in self._strangers.values())
        protocol, stranger = max(
            self._strangers.items(), key=lambda item: (item[1].has_gone, calls[item[1].host])
        )
        del self._strangers[protocol]
        stranger.watching.cancel()

    async def _watch(
        self, connection: socket.socket, protocol: web.RequestHandler, stranger: _Stranger
    ) -> None:
        try:
            async with asyncio.timeout(STRANGER_SECONDS):
                stranger.transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
                    lambda: protocol, connection, ssl=self._context
                )
                await stranger.proved.wait()
        except (OSError, asyncio.CancelledError) as error:  # a timeout is an OSError too
            # Its frames hold the TLS buffers in a cycle, and a flood outruns the collector.
            error.__traceback__ = error.__context__ = error.__cause__ = None
        finally:
            self._strangers.pop(protocol, None)
            if not stranger.proved.is_set():
                hang_up(connection)

    async def _upgrade(self, request: web.BaseRequest) -> web.StreamResponse:
        handler, transport = self._handlers.get(request.path), request.transport
        stranger = self._strangers.get(request.protocol)
        socket = web.WebSocketResponse(max_msg_size=FRAME_LIMIT, compress=False, autoping=False)
        if not (handler and transport and stranger and socket.can_prepare(request)):
            refusal = web.Response(status=404, text="This port is for paired devices only.\n")
            refusal.force_close()
            return refusal
        await socket.prepare(request)
        wire = Wire(socket, transport, self._certificate)
        try:
            await handler(wire, stranger.host, stranger.proved.set)
        finally:
            wire.close()
        return socket
