"""The thin client of a node's loopback API. It imports nothing heavy, since every command waits."""

import hmac
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from node.client.exchange import Connection, Response
from protocol.errors import InvalidInput, MemlaneError

HELLO_SECONDS = 10


class NodeUnavailable(MemlaneError):
    """No node answers for this home, or it stopped in the middle of a request."""


def token_proof(token: str, nonce: str, port: int) -> str:
    """The port is included so that a squatter on an old port cannot relay the question."""
    return hmac.new(token.encode(), f"ml1 api {port} {nonce}".encode(), "sha256").hexdigest()


class Client:
    """One connection. Nothing is sent on it until the other end has proved it knows the token."""

    def __init__(self, home: Path, timeout: float | None = None) -> None:
        self.home = home
        try:
            info = json.loads((home / "node.json").read_bytes())
            self.pid, self.url, self.token = info["pid"], info["url"], info["token"]
            port, nonce = int(self.url.rpartition(":")[2]), os.urandom(16).hex()
            self._connection = Connection(port, timeout or HELLO_SECONDS)
        except (OSError, ValueError, KeyError, TypeError):
            raise NodeUnavailable("the node is not running: start it with `memlane up`") from None
        expected = token_proof(self.token, nonce, port).encode()
        with suppress(OSError, ValueError):
            hello = self._connection.send("GET", f"/hello?nonce={nonce}", {}, b"")
            fits = hello.headers.get("content-length") == str(len(expected))
            fits &= "transfer-encoding" not in hello.headers
            if fits and hmac.compare_digest(next(hello.pieces()), expected):
                self._connection.socket.settimeout(timeout)
                return
        self.close()
        raise NodeUnavailable(f"the program on port {port} is not this home's node")

    def close(self) -> None:
        self._connection.close()

    def post(self, path: str, body: bytes, headers: dict[str, str] | None = None) -> Response:
        standard = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        with self._watching():
            return self._connection.send("POST", path, standard | (headers or {}), body)

    def open(self, operation: str, /, **options: Any) -> Response:
        """Options that are None are left out."""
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

    def read(self, response: Response) -> bytes:
        return b"".join(self.pieces(response))

    def pieces(self, response: Response) -> Iterator[bytes]:
        with self._watching():
            yield from response.pieces()

    @contextmanager
    def _watching(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            cause, log = type(error).__name__, self.home / "node.log"
            raise NodeUnavailable(f"the node stopped answering ({cause}): see {log}") from None


def connect(home: Path) -> Client:
    """A client of the running node, which is started if need be."""
    try:
        return Client(home)
    except NodeUnavailable:
        from node.client.launcher import start_node

        return start_node(home)
