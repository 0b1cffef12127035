"""A client of the node's HTTP API on loopback. Every command imports it, so it stays light."""

import hmac
import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse
from pathlib import Path
from typing import Any

from node.client import zone
from protocol.errors import InvalidInput, MemlaneError

HELLO_SECONDS = 10
_PIECE_BYTES = 1 << 16
_BROKEN = (OSError, ValueError, HTTPException)


class NodeUnavailable(MemlaneError):
    """No node answers for this home, or it stopped in the middle of a request."""


class NodeSilent(NodeUnavailable):
    """The node's port is open, and nothing answers there."""


def require_loopback() -> None:
    """An agent's sandbox may forbid every socket, and then no node can be reached or started."""
    try:
        with socket.create_server(("127.0.0.1", 0)) as server:
            socket.create_connection(server.getsockname(), 1).close()
    except OSError as error:
        raise MemlaneError(
            f"loopback (127.0.0.1) cannot be used here ({error.strerror or error}), as in a "
            "sandbox with no network: run memlane outside the sandbox, or use its MCP tools"
        ) from None


def token_proof(token: str, nonce: str, port: int) -> str:
    """Return the node's answer to a client's challenge.

    It covers the port, so that a program on an old port cannot pass the challenge on to the node.
    """
    return hmac.new(token.encode(), f"ml1 api {port} {nonce}".encode(), "sha256").hexdigest()


class Client:
    """One connection to the node.

    Another program may have taken the port of a node that has stopped. So the client sends only a
    random challenge until the other end has proved that it knows the token, and it never
    reconnects: once the connection is lost, every request raises NodeUnavailable.
    """

    def __init__(self, home: Path, timeout: float | None = None) -> None:
        self.home = home
        try:
            info = json.loads((home / "node.json").read_bytes())
            self.pid, self.url, self.token = info["pid"], info["url"], info["token"]
            self.build = info.get("build")
            # A copy of a home has the node.json of the original, whose node must not be used.
            if "lock" in info and info["lock"] != (home / "node.lock").stat().st_ino:
                raise ValueError("node.json is another home's")
            port, nonce = int(self.url.rpartition(":")[2]), os.urandom(16).hex()
            self._connection = HTTPConnection("127.0.0.1", port, timeout or HELLO_SECONDS)
            self._connection.auto_open = False
            self._connection.connect()
        except (OSError, ValueError, KeyError, TypeError, AttributeError, OverflowError):
            raise NodeUnavailable("the node is not running: start it with `memlane up`") from None
        expected = token_proof(self.token, nonce, port).encode()
        opened = self._connection.sock
        try:
            self._connection.request("GET", f"/hello?nonce={nonce}")
            with self._connection.getresponse() as hello:
                if hmac.compare_digest(hello.read(len(expected) + 1), expected):
                    opened.settimeout(timeout)
                    return
        except _BROKEN as error:
            if isinstance(error, TimeoutError):
                self.close()
                raise NodeSilent(f"the program on port {port} does not answer") from None
        self.close()
        raise NodeUnavailable(f"the program on port {port} is not this home's node")

    def close(self) -> None:
        self._connection.close()

    def post(self, path: str, body: bytes, headers: dict[str, str] | None = None) -> HTTPResponse:
        standard = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        standard[zone.HEADER] = zone.own_zone()
        with self._watching():
            self._connection.request("POST", path, body, standard | (headers or {}))
            return self._connection.getresponse()

    def open(self, operation: str, /, **options: Any) -> HTTPResponse:
        """Call an operation, and return its unread response. Options that are None are left out."""
        given = {name: value for name, value in options.items() if value is not None}
        # Bytes that were not UTF-8 do no harm in a query, and must not be stored as a guess.
        for name in {"query", "cwd"} & given.keys():
            given[name] = given[name].encode(errors="replace").decode()
        try:
            body = json.dumps(given, ensure_ascii=False).encode()
        except UnicodeError:
            raise InvalidInput("an argument is not valid UTF-8: convert it first") from None
        response = self.post(f"/v1/{operation}", body)
        if response.status != 200:
            raise MemlaneError(json.loads(self.read(response))["error"])
        return response

    def call(self, operation: str, /, **options: Any) -> Any:
        return json.loads(self.read(self.open(operation, **options)))

    def read(self, response: HTTPResponse) -> bytes:
        with self._watching():
            return response.read()

    def pieces(self, response: HTTPResponse) -> Iterator[bytes]:
        """Yield the body as it arrives."""
        with self._watching():
            if response.getheader("Content-Length"):
                yield response.read()  # `read1` would not notice if such a body were cut short.
            while piece := response.read1(_PIECE_BYTES):
                yield piece

    @contextmanager
    def _watching(self) -> Iterator[None]:
        try:
            yield
        except _BROKEN as error:
            cause, log = type(error).__name__, self.home / "node.log"
            raise NodeUnavailable(f"the node stopped answering ({cause}): see {log}") from None
