"""Which browsers are signed in.

A browser makes a key pair that its own scripts cannot export, and a link enrols the public half.
Its session is its signature of the port and of a challenge that changes at each start. So the node
stores nothing secret, and whatever takes the port after the node is sent nothing of use.
"""

import hashlib
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from nacl.exceptions import CryptoError
from nacl.signing import VerifyKey

from lanes.system.files import write_private
from protocol.errors import NotAllowed

LINK_SECONDS = 120
SESSION_SECONDS = 30 * 86_400
MOST_BROWSERS = 32


class Browsers:
    def __init__(self, path: Path, clock: Callable[[], float] = time.time) -> None:
        self.challenge = secrets.token_hex(16)
        self._path, self._clock = path, clock
        self._links: dict[bytes, float] = {}  # by hash, when each expires
        self._keys: dict[str, float] = {}
        self._changing = threading.Lock()  # Changes are saved on worker threads.
        with suppress(OSError, msgspec.DecodeError):  # losing it only signs browsers out
            self._keys = msgspec.json.decode(path.read_bytes(), type=dict[str, float])

    def new_link(self) -> tuple[str, float]:
        """A code that signs one browser in, and when it expires."""
        code, now = secrets.token_urlsafe(24), self._clock()
        self._links = {digest: end for digest, end in [*self._links.items()] if end > now}
        self._links[_digest(code)] = now + LINK_SECONDS
        return code, now + LINK_SECONDS

    def enrol(self, code: str, key: str, replaces: str = "") -> None:
        now = self._clock()
        if self._links.pop(_digest(code), 0) <= now:
            raise NotAllowed("this link has been used, or is too old: run `memlane ui` again")
        with self._changing:
            others = [(k, end) for k, end in self._keys.items() if end > now and k != replaces]
            self._save(dict([*others, (key, now + SESSION_SECONDS)][-MOST_BROWSERS:]))

    def sign_out(self, key: str | None) -> int:
        """One browser, or all of them and every unused link. Returns how many browsers."""
        if key is None:
            self._links.clear()
        with self._changing:
            before = len(self._keys)
            self._save({k: end for k, end in self._keys.items() if key not in (None, k)})
            return before - len(self._keys)

    def accepts(self, session: str, port: int) -> bool:
        """The port is signed too, so that a squatter on the old one cannot relay the challenge."""
        key, _, signature = session.partition(".")
        if self._keys.get(key, 0) <= self._clock():
            return False
        statement = f"ml1 web {port} {self.challenge}".encode()
        try:
            VerifyKey(bytes.fromhex(key)).verify(statement, bytes.fromhex(signature))
        except (CryptoError, ValueError):
            return False
        return True

    def _save(self, keys: dict[str, float]) -> None:
        write_private(self._path, msgspec.json.encode(keys))
        self._keys = keys


def _digest(code: str) -> bytes:
    return hashlib.sha256(code.encode()).digest()
