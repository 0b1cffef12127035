"""A relay on loopback between two of a test's nodes."""

import asyncio
from contextlib import suppress
from threading import Thread

from node.peers.tls import client_context, new_certificate


class Relay:
    """Passes bytes on unchanged. If it ends TLS, it does so under a certificate of its own."""

    def __init__(self):
        self.target = None  # HOST:PORT
        self.heard = b""  # all that passed while it ended TLS, decrypted
        self._context = new_certificate().context
        self._ends_tls = False
        self._calls = set()
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever)

    def __enter__(self):
        self._thread.start()
        self._server = self._run(asyncio.start_server(self._carry, "127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._server.close)
        self._run(self._hang_up())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def switch(self, *, ends_tls):
        """Hang up on every call, and treat the next ones in this way."""
        self._ends_tls, self.heard = ends_tls, b""
        self._run(self._hang_up())

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(30)

    async def _hang_up(self):
        calls, self._calls = self._calls, set()
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)

    async def _carry(self, from_caller, to_caller):
        self._calls.add(asyncio.current_task())
        ends_tls, (host, _, port) = self._ends_tls, self.target.rpartition(":")
        try:
            with suppress(OSError, asyncio.CancelledError):
                if ends_tls:
                    await to_caller.start_tls(self._context)
                tls = client_context() if ends_tls else None
                from_target, to_target = await asyncio.open_connection(host, port, ssl=tls)
                await asyncio.gather(
                    self._copy(from_caller, to_target, ends_tls),
                    self._copy(from_target, to_caller, ends_tls),
                )
        finally:
            to_caller.close()

    async def _copy(self, reader, writer, is_decrypted):
        try:
            with suppress(OSError):
                while data := await reader.read(65536):
                    if is_decrypted:
                        self.heard += data
                    writer.write(data)
                    await writer.drain()
        finally:
            writer.close()
