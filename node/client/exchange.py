"""As much HTTP as talking to the node takes. http.client would add a third to every command."""

import socket
from collections.abc import Iterator, Mapping
from io import BufferedReader

_LINE_BYTES = 8192
_HEADERS = 100


class Response:
    """Raises OSError or ValueError if the other end breaks off, or does not speak HTTP."""

    def __init__(self, stream: BufferedReader) -> None:
        self._stream = stream
        self.status = int(self._line()[9:12])
        self.headers: dict[str, str] = {}  # by lower-case name
        while line := self._line():
            name, _, value = line.partition(":")
            self.headers[name.lower()] = value.strip()
            if len(self.headers) > _HEADERS:
                raise ValueError("too many headers")

    def pieces(self) -> Iterator[bytes]:
        if "transfer-encoding" not in self.headers:
            yield self._exactly(int(self.headers.get("content-length", 0)))
            return
        while size := int(self._line(), 16):
            yield self._exactly(size)
            self._line()
        self._line()

    def _line(self) -> str:
        line = self._stream.readline(_LINE_BYTES)
        if not line.endswith(b"\r\n"):
            raise ConnectionResetError
        return line[:-2].decode("latin-1")

    def _exactly(self, size: int) -> bytes:
        if len(data := self._stream.read(size)) != size:
            raise ConnectionResetError
        return data


class Connection:
    """It never reconnects, since a new connection could reach another process."""

    def __init__(self, port: int, timeout: float) -> None:
        self._host = f"127.0.0.1:{port}"
        self.socket = socket.socket()
        self.socket.settimeout(timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._stream = self.socket.makefile("rb")
        try:
            self.socket.connect(("127.0.0.1", port))
        except BaseException:
            self.close()
            raise

    def send(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> Response:
        fields = {"Host": self._host, "Content-Length": len(body), **headers}
        lines = [f"{method} {path} HTTP/1.1", *(f"{name}: {text}" for name, text in fields.items())]
        if not all(line.isprintable() for line in lines):
            raise ValueError("a header is not printable")
        self.socket.sendall("\r\n".join([*lines, "", ""]).encode() + body)
        return Response(self._stream)

    def close(self) -> None:
        self._stream.close()
        self.socket.close()
