"""`memlane mcp`: each line of stdin becomes a POST to the node's /mcp, and its answer a line.

The node keeps no session, so the shim carries on with whichever node is running, and starts one if
there is none. It keeps only its connections, its open requests and what `initialize` agreed.

- `initialize` is answered before the next line is read. Its version and session id then go with
  every later request.
- Other requests run side by side, up to AT_ONCE, and may be answered in any order.
- A cancelled request is stopped at the node, and is neither answered nor sent again. Any other
  notification is dropped.
- A line over LINE_BYTES is refused with an error. Any other malformed line goes to the node, which
  reports the error.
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
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import quote

from node.client import mcp_wire as wire
from node.client.connection import Client, NodeUnavailable
from node.client.launcher import connect
from node.client.parent import watch_parent
from node.common.home import memlane_home
from protocol.errors import MemlaneError

LINE_BYTES = 8 << 20
AT_ONCE = 32
MOST_OPEN = 256  # Lines are still read while requests wait their turn, since one may cancel them.
LAST_ANSWERS_SECONDS = 15
_TRIES = 3
_CANCEL_AGAIN_SECONDS = 0.1
# These tools are safe to repeat. A second capture is only a duplicate.
_REPEATABLE_TOOLS = ("recall", "read", "timeline", "sessions", "capture")

Message = dict[str, Any]


def serve_and_exit(folder: str = "") -> NoReturn:
    threading.Thread(target=_exit_with, args=(watch_parent(),), daemon=True).start()
    _Shim(memlane_home(), folder).serve()
    os._exit(0)


class _Request:
    def __init__(self, line: bytes, message: Message) -> None:
        self.line, self.message = line, message
        self.is_sent = self.is_cancelled = False
        self.ended = threading.Event()


class _Shim:
    def __init__(self, home: Path, folder: str) -> None:
        self._home = home
        self._headers = {
            "Accept": "application/json, text/event-stream",
            wire.SHIM: os.urandom(16).hex(),
        }
        with suppress(OSError):  # The folder may have been deleted.
            self._headers[wire.FOLDER] = quote(os.fsencode(_project_folder(folder)))
        self._open: set[_Request] = set()
        self._room = threading.Semaphore(MOST_OPEN)
        self._idle: list[Client] = []
        self._slots = threading.Semaphore(AT_ONCE)
        self._writing = threading.Lock()

    def serve(self) -> None:
        for line in self._lines():
            message = _parse(line)
            if "id" not in message and _field(message, "method") and "jsonrpc" in message:
                if message["method"] == wire.CANCELLED:
                    self._cancel(line, message.get("params"))
                continue
            self._room.acquire()
            self._open.add(request := _Request(line, message))
            # Later requests need the headers that this one agrees.
            if message.get("method") == "initialize":
                self._relay(request)
            else:
                threading.Thread(target=self._relay, args=(request,), daemon=True).start()
        deadline = time.monotonic() + LAST_ANSWERS_SECONDS
        for request in self._open.copy():
            request.ended.wait(max(deadline - time.monotonic(), 0))

    def _cancel(self, line: bytes, params: Any) -> None:
        wanted = params.get("requestId") if isinstance(params, dict) else None
        for request in self._open.copy():
            if wanted is not None and request.message.get("id") == wanted:
                was_cancelled, request.is_cancelled = request.is_cancelled, True
                if request.is_sent and not was_cancelled:
                    threading.Thread(target=self._stop, args=(request, line), daemon=True).start()

    def _stop(self, request: _Request, notification: bytes) -> None:
        """Tell the node until the request ends: on another connection, this may overtake it."""
        with suppress(MemlaneError), closing(Client(self._home)) as client:
            while not request.ended.is_set():
                client.read(client.post("/mcp", notification, self._headers))
                request.ended.wait(_CANCEL_AGAIN_SECONDS)

    def _lines(self) -> Iterator[bytes]:
        while line := sys.stdin.buffer.readline(LINE_BYTES + 1):
            if len(line) > LINE_BYTES:
                while line and not line.endswith(b"\n"):
                    line = sys.stdin.buffer.readline(1 << 16)
                reason = f"a message may have at most {LINE_BYTES} bytes"
                self._write(_failure({}, wire.INVALID_REQUEST, reason))
            elif line.strip():
                yield line

    def _relay(self, request: _Request) -> None:
        try:
            try:
                with self._slots:
                    answer = self._exchange(request)
            except MemlaneError as error:
                answer = _failure(request.message, wire.INTERNAL_ERROR, str(error))
            if not request.is_cancelled:
                self._write(answer)
        finally:
            self._open.remove(request)
            request.ended.set()
            self._room.release()

    def _exchange(self, request: _Request) -> bytes:
        line, message = request.line, request.message
        tool = _field(message, "params", "name")
        repeatable = message.get("method") != "tools/call" or tool in _REPEATABLE_TOOLS
        for _ in range(_TRIES):
            client = self._client(fresh=not repeatable)
            request.is_sent = True  # This is set first, so that no cancellation falls in between.
            if request.is_cancelled:
                self._idle.append(client)
                return b""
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


def _project_folder(given: str) -> str:
    """With no workspace open, Cursor leaves `${workspaceFolder}` as it is, or makes it empty."""
    folder = os.path.expanduser(given)
    if os.path.isdir(folder):
        return os.path.abspath(folder)
    return os.environ.get("CLAUDE_PROJECT_DIR") or os.getcwd()


def _exit_with(parent_is_there: Callable[[], bool]) -> None:
    """Exit when the parent does. Its other children could keep stdin open after it is killed."""
    while parent_is_there():
        time.sleep(1)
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
