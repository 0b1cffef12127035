"""`memlane mcp`: each line of stdin becomes a POST to the node's /mcp, and its answer a line.

The node keeps no session, so the shim carries on with whichever node is running, and starts one if
there is none. Its only state is its idle connections and the headers that `initialize` agreed.

- `initialize` is answered before the next line is read. Its version and session id then go with
  every later request.
- Other requests run side by side, up to AT_ONCE, and may be answered in any order.
- A notification is dropped. A line over LINE_BYTES is refused with an error. Any other malformed
  line goes to the node, which reports the error.
- If the node is lost during a request that is safe to repeat, the request is sent again, up to
  three times in all. Any other request is sent once, on a new connection, and its error says
  that it may have taken effect.
- When stdin closes, the shim waits up to LAST_ANSWERS_SECONDS for open requests, and exits. It
  exits without waiting if stdout closes or its parent dies.
"""

import json
import os
import sys
import threading
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import quote

from node.client import mcp_wire as wire
from node.client.connection import Client, NodeUnavailable
from node.client.launcher import connect
from node.common.home import memlane_home
from protocol.errors import MemlaneError

LINE_BYTES = 8 << 20
AT_ONCE = 32
LAST_ANSWERS_SECONDS = 15
_TRIES = 3
# These tools are safe to repeat. A second capture is only a duplicate.
_REPEATABLE_TOOLS = ("recall", "read", "timeline", "capture")

Message = dict[str, Any]


def serve_and_exit() -> NoReturn:
    threading.Thread(target=_exit_with, args=(os.getppid(),), daemon=True).start()
    _Shim(memlane_home()).serve()
    os._exit(0)


class _Shim:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._headers = {"Accept": "application/json, text/event-stream"}
        with suppress(OSError):  # The folder may have been deleted.
            folder = os.environ.get("CLAUDE_PROJECT_DIR") or os.getcwd()
            self._headers[wire.FOLDER] = quote(os.fsencode(folder))
        self._idle: list[Client] = []
        self._slots = threading.Semaphore(AT_ONCE)
        self._writing = threading.Lock()

    def serve(self) -> None:
        for line in self._lines():
            message = _parse(line)
            if "id" not in message and _field(message, "method") and "jsonrpc" in message:
                continue  # This is a notification, and a node without sessions has no use for it.
            self._slots.acquire()
            # Later requests need the headers that this one agrees.
            if message.get("method") == "initialize":
                self._relay(line, message)
            else:
                threading.Thread(target=self._relay, args=(line, message), daemon=True).start()
        deadline = time.monotonic() + LAST_ANSWERS_SECONDS
        for _ in range(AT_ONCE):
            self._slots.acquire(timeout=max(deadline - time.monotonic(), 0))

    def _lines(self) -> Iterator[bytes]:
        while line := sys.stdin.buffer.readline(LINE_BYTES + 1):
            if len(line) > LINE_BYTES:
                while line and not line.endswith(b"\n"):
                    line = sys.stdin.buffer.readline(1 << 16)
                reason = f"a message may have at most {LINE_BYTES} bytes"
                self._write(_failure({}, wire.INVALID_REQUEST, reason))
            elif line.strip():
                yield line

    def _relay(self, line: bytes, message: Message) -> None:
        try:
            self._write(self._exchange(line, message))
        except MemlaneError as error:
            self._write(_failure(message, wire.INTERNAL_ERROR, str(error)))
        finally:
            self._slots.release()

    def _exchange(self, line: bytes, message: Message) -> bytes:
        tool = _field(message, "params", "name")
        repeatable = message.get("method") != "tools/call" or tool in _REPEATABLE_TOOLS
        for _ in range(_TRIES):
            client = self._client(fresh=not repeatable)
            try:
                return self._post(client, line, message)
            except NodeUnavailable as error:
                client.close()
                self._idle.clear()
                lost = str(error)
                if not repeatable:
                    raise MemlaneError(f"{lost}. The call may have taken effect") from None
        raise MemlaneError(lost)

    def _client(self, fresh: bool) -> Client:
        """Return a connection, which is a new one if `fresh` is set.

        An idle connection may lead to a node that has gone, and only sending would show that.
        """
        with suppress(IndexError):
            client = self._idle.pop()
            if not fresh:
                return client
            client.close()
        return connect(self._home)

    def _post(self, client: Client, line: bytes, message: Message) -> bytes:
        response = client.post("/mcp", line, self._headers | _routing_headers(message))
        answer = client.read(response)
        self._idle.append(client)
        if message.get("method") == "initialize":
            version = _field(_parse(answer), "result", "protocolVersion")
            agreed = {wire.VERSION: version, wire.SESSION: response.getheader(wire.SESSION)}
            self._headers |= {name: value for name, value in agreed.items() if value}
        if response.status >= 400 and "jsonrpc" not in (refusal := _parse(answer)):
            raise MemlaneError(refusal.get("error") or f"status {response.status}")
        return answer

    def _write(self, answer: bytes) -> None:
        if not answer:
            return
        try:
            with self._writing:
                sys.stdout.buffer.write(answer + b"\n")
                sys.stdout.buffer.flush()
        except OSError:
            os._exit(0)


def _exit_with(parent: int) -> None:
    """Exit when the parent does. Its other children could keep stdin open after it is killed."""
    while os.getppid() == parent:
        time.sleep(1)
        # A node that the shim started must not be left as a zombie.
        with suppress(OSError, AttributeError):
            os.waitpid(-1, os.WNOHANG)
    os._exit(0)


def _parse(line: bytes) -> Message:
    """Return the message, or an empty one if it is malformed. The node reports the error."""
    with suppress(ValueError, RecursionError):
        if isinstance(message := json.loads(line), dict):
            return message
    return {}


def _field(value: Any, *path: str) -> str | None:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, str) else None


def _routing_headers(message: Message) -> dict[str, str]:
    """Revisions without a handshake repeat these parts of each message in headers."""
    version = _field(message, "params", "_meta", wire.META_VERSION)
    if version is None:
        return {}
    name = _field(message, "params", "name") or _field(message, "params", "uri")
    parts = {wire.VERSION: version, wire.METHOD: _field(message, "method"), wire.NAME: name}
    return {header: _header_value(text[:1024]) for header, text in parts.items() if text}


def _header_value(text: str) -> str:
    if text.isascii() and text.isprintable() and text == text.strip():
        return text
    return f"=?base64?{b64encode(text.encode(errors='replace')).decode()}?="


def _failure(message: Message, code: int, reason: str) -> bytes:
    error = {"code": code, "message": reason}
    return json.dumps({"jsonrpc": "2.0", "id": message.get("id"), "error": error}).encode()
