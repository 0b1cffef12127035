"""Accepting connections from other nodes.

A connection is a stranger until it proves a membership. A stranger has little time, and is evicted
when there are too many. Once it has proved itself, neither limit applies.
"""

import asyncio
import socket
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from aiohttp import web

from lanes.system.supervisor import Supervisor
from node.peers.metering import Meter, moving_timeout
from node.peers.tls import Certificate
from node.peers.transport import FRAME_LIMIT, STRANGER_SECONDS, Wire, hang_up
from protocol.errors import MemlaneError

JOB = "accept"
STRANGERS = 48  # This many at once. Each costs about half a megabyte of TLS buffers.
_BREATH_SECONDS = 0.001  # This bounds the share of the CPU that handshakes can take.
# By default these give the versions of Python and aiohttp, and how far this machine's clock is out.
_ANONYMOUS = {"Server": "memlane", "Date": "Thu, 01 Jan 1970 00:00:00 GMT"}

# Given the wire, the peer's host, and a function to call once the peer has proved itself.
Handler = Callable[[Wire, str, Callable[[], None]], Awaitable[None]]


class _Stranger:
    watching: asyncio.Task[None]

    def __init__(
        self, place: tuple[str, int] | tuple[str, int, int, int], certificate: Certificate
    ) -> None:
        self.certificate, self.meter = certificate, Meter()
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
        next_certificate: Callable[[], Awaitable[Certificate]],
        handlers: Mapping[str, Handler],
        supervisor: Supervisor,
    ) -> None:
        self._socket, self._handlers = listening, handlers
        self._next_certificate, self._supervisor = next_certificate, supervisor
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
        supervisor.start(JOB, self._accept, partial(asyncio.sleep, _BREATH_SECONDS), pause=0.1)

    def is_showing(self, certificate: bytes) -> bool:
        """Whether a caller that has not proved a membership was shown this certificate."""
        return any(stranger.certificate.der == certificate for stranger in self._strangers.values())

    async def close(self) -> None:
        await self._supervisor.stop(JOB)
        self._supervisor.recovered(JOB)
        tasks = [stranger.watching for stranger in self._strangers.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._socket.close()
        await self._server.shutdown(0.1)

    async def _accept(self) -> None:
        """Callers are taken one at a time, which bounds what a flood can spend on certificates."""
        try:
            # A fault is over once waiting for a caller works again, even if none comes.
            async with asyncio.timeout(1 if JOB in self._supervisor.faults else None):
                accepted, place = await asyncio.get_running_loop().sock_accept(self._socket)
            with accepted:
                stranger = _Stranger(place, await self._next_certificate())
                connection = stranger.meter.new_socket(accepted.family, accepted.detach())
        except (ConnectionError, TimeoutError):  # The caller has already gone, or none came.
            return
        except OSError as error:
            reason = f"cannot accept peers ({error.strerror}): restart the node if this lasts"
            raise MemlaneError(reason) from None
        if len(self._strangers) >= STRANGERS:
            self._evict_one()
        protocol = self._server()
        self._strangers[protocol] = stranger
        stranger.watching = asyncio.create_task(self._watch(connection, protocol, stranger))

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
            async with moving_timeout(
                partial(stranger.meter.deadline_for_stranger, STRANGER_SECONDS)
            ):
                stranger.transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
                    lambda: protocol, connection, ssl=stranger.certificate.context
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
            refusal.headers.update(_ANONYMOUS)
            refusal.force_close()
            return refusal
        socket.headers.update(_ANONYMOUS)
        await socket.prepare(request)
        wire = Wire(socket, transport, stranger.certificate.der, stranger.meter)
        try:
            await handler(wire, stranger.host, stranger.proved.set)
        finally:
            wire.close()
        return socket
