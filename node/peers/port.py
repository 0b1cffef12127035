"""Opening and closing the peer port."""

import asyncio
import errno
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress

from lanes.system.supervisor import Supervisor
from node.peers.addresses import Address, AddressBook
from node.peers.certificates import Certificates
from node.peers.listener import Handler, Listener
from node.peers.tls import new_certificate
from protocol.errors import MemlaneError


class Port:
    def __init__(
        self,
        listen: Address,
        book: AddressBook,
        handlers: Mapping[str, Handler],
        supervisor: Supervisor,
        is_inviting: Callable[[], bool],
    ) -> None:
        self.number: int | None = None  # while it is open
        self._opening = asyncio.Lock()
        self._listen, self._book, self._handlers = listen, book, handlers
        self._supervisor = supervisor
        self._certificates = Certificates(is_inviting, self._addresses)
        self._listener: Listener | None = None

    async def open(self) -> None:
        async with self._opening:
            if self._listener is None:
                listening = await asyncio.to_thread(self._prepare)
                self._listener = Listener(
                    listening, self._certificates.next, self._handlers, self._supervisor
                )
                self.number = port = listening.getsockname()[1]
                if not self._listen.port:
                    self._book.remember_port(port)

    async def close(self) -> None:
        async with self._opening:  # A new listener's job has the same name as the old one's.
            listener, self._listener, self.number = self._listener, None, None
            if listener:
                await listener.close()

    def is_showing(self, certificate: bytes) -> bool:
        """Whether the connection that was shown this certificate leads back to this node."""
        return bool(self._listener and self._listener.is_showing(certificate))

    def _addresses(self) -> object:
        from node.peers.interfaces import outward, own_addresses

        return outward(own_addresses(self._listen.host))

    def _prepare(self) -> socket.socket:
        new_certificate()  # The first one loads a large library, which no caller should wait for.
        try:
            return self._bind()
        except (OSError, UnicodeError) as error:
            raise MemlaneError(
                f"cannot listen for peers on {self._listen} ({why_unbound(error)}): "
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
            f"cannot listen on {address} ({why_unbound(error)}): change `{setting}` in "
            "config.toml, and restart the node"
        ) from None


def why_unbound(error: Exception) -> str:
    if not isinstance(error, OSError) or isinstance(error, socket.gaierror):
        return "no such host"
    if error.errno == errno.EADDRINUSE:  # Windows words this obscurely.
        return "Address already in use"
    return str(error.strerror).partition(" (while attempting")[0]
