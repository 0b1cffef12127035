"""Serving on a port that a setting names."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from node.peers.addresses import Address
from node.peers.port import open_port
from protocol.errors import InvalidInput

IDLE_SECONDS = 60


def address_in(setting: str, text: str) -> Address:
    """The port is required: the default one belongs to the peers."""
    if not text.rpartition(":")[2].isdigit() or ":" not in text:
        raise InvalidInput(f"{setting} is not an address: write HOST:PORT, and restart the node")
    return Address.parse(text, listening=True)


@asynccontextmanager
async def listening(
    app: web.Application, setting: str, text: str, tls: ssl.SSLContext | None = None
) -> AsyncIterator[Address]:
    address = address_in(setting, text)
    socket = await asyncio.to_thread(open_port, address, setting)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1, keepalive_timeout=IDLE_SECONDS)
    try:
        await runner.setup()
        await web.SockSite(runner, socket, ssl_context=tls).start()
        yield address._replace(port=socket.getsockname()[1])
    finally:
        await runner.cleanup()
        socket.close()
