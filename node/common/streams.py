"""The standard streams, and text that a shell has saved. Every command imports this."""

import io
import json
import re
import sys
from codecs import BOM_UTF16_BE, BOM_UTF16_LE, getincrementaldecoder
from typing import IO, Any

from protocol.errors import InvalidInput


def use_utf8() -> None:
    """Agents and scripts read pipes as UTF-8, where Windows would choose a legacy code page."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            # PowerShell may put a byte order mark before what it pipes in.
            encoding = "utf-8-sig" if stream is sys.stdin else "utf-8"
            stream.reconfigure(encoding=encoding, errors=stream.errors, newline="\n")


def encoding_of(start: bytes) -> str:
    """Windows PowerShell's `>` writes UTF-16, and marks it so. Everything else must be UTF-8."""
    return "utf-16" if start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig"


def as_utf8(file: IO[bytes]) -> IO[bytes]:
    """Return a buffered file as it is, or one that reads it as UTF-8 if it is marked as UTF-16."""
    assert isinstance(file, io.BufferedReader)
    return io.BufferedReader(_Recoder(file)) if encoding_of(file.peek(2)) == "utf-16" else file


class _Recoder(io.RawIOBase):
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._decoder, self._ready = file, getincrementaldecoder("utf-16")(), b""

    def readable(self) -> bool:
        return True

    def readinto(self, into: Any) -> int:
        while not self._ready:
            data = self._file.read(len(into))
            try:
                self._ready = self._decoder.decode(data, final=not data).encode()
            except UnicodeError:
                raise InvalidInput("the text is marked as UTF-16, but is broken") from None
            if not data:
                break
        given, self._ready = self._ready[: len(into)], self._ready[len(into) :]
        into[: len(given)] = given
        return len(given)


def print_json_lines(lines: bytes) -> None:
    """Windows PowerShell's `>` reads a program's output in a legacy code page, which would garble
    every character but ASCII. So on Windows, the others are written as JSON's escapes."""
    if sys.platform == "win32":
        text = re.sub(r"[^\0-\x7f]+", lambda run: json.dumps(run[0])[1:-1], lines.decode())
        lines = text.encode()
    sys.stdout.buffer.write(lines)
