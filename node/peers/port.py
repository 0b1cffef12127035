"""Opening and closing the peer port."""

import asyncio
import os
import socket
import ssl
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from node.peers.addresses import Address, AddressBook
from node.peers.listener import Handler, Listener
from node.peers.tls import server_context
from protocol.errors import MemlaneError


class Port:
    def __init__(
        self, listen: Address, folder: Path, book: AddressBook, handlers: Mapping[str, Handler]
    ) -> None:
        self.number: int | None = None  # while it is open
        self.certificate: bytes | None = None
        self._opening = asyncio.Lock()
        self._listen, self._folder, self._book, self._handlers = listen, folder, book, handlers
        self._listener: Listener | None = None

    async def open(self) -> None:
        async with self._opening:
            if self._listener is None:
                listening, context, self.certificate = await asyncio.to_thread(self._prepare)
                self._listener = Listener(listening, context, self.certificate, self._handlers)
                self.number = port = listening.getsockname()[1]
                if not self._listen.port:
                    self._book.remember_port(port)

    async def close(self) -> None:
        listener, self._listener = self._listener, None
        self.number = self.certificate = None
        if listener:
            await listener.close()

    def _prepare(self) -> tuple[socket.socket, ssl.SSLContext, bytes]:
        try:
            context, certificate = server_context(self._folder)
        except OSError as error:
            reason = f"cannot listen for peers ({error.strerror}): free some space in the home"
            raise MemlaneError(reason) from None
        try:
            return self._bind(), context, certificate
        except (OSError, UnicodeError) as error:
            raise MemlaneError(
                f"cannot listen for peers on {self._listen} ({_reason(error)}): "
                "set MEMLANE_LISTEN, or `listen` in config.toml, and restart the node"
            ) from None

    def _bind(self) -> socket.socket:
        """Told to take any port, a node takes its last one if it can: its peers remember that."""
        if not self._listen.port:
            with suppress(OSError):
                return listen_at(self._listen._replace(port=self._book.saved.port))
        return listen_at(self._listen)


def listen_at(address: Address) -> socket.socket:
    if address.host in ("", "::") and socket.has_dualstack_ipv6():
        return socket.create_server(address, family=socket.AF_INET6, dualstack_ipv6=True)
    family, *_, place = socket.getaddrinfo(address.host or "0.0.0.0", address.port)[0]
    return socket.create_server(place, family=family)


def open_port(address: Address, setting: str) -> socket.socket:
    try:
        return listen_at(address)
    except (OSError, UnicodeError) as error:
        raise MemlaneError(
            f"cannot listen on {address} ({_reason(error)}): change `{setting}` in config.toml, "
            "and restart the node"
        ) from None


def _reason(error: Exception) -> str:
    number = getattr(error, "errno", None) or 0
    return os.strerror(number) if number > 0 else "no such host"
