"""The outer layer of a backup: messages in one encrypted stream, under a passphrase."""

import os
import struct
import unicodedata
from typing import IO

from nacl import bindings as sodium
from nacl.exceptions import CryptoError
from nacl.pwhash import argon2id

from protocol import limits
from protocol.errors import InvalidInput, MemlaneError

MAGIC = b"memlane backup\n"
FORMAT = 1
PASSES, MEMORY_KIB = 3, 64 * 1024
# A file names its own costs, and must not be able to make its reader pay any price.
ALLOWED_PASSES, ALLOWED_MEMORY_KIB = range(1, 11), range(8 * 1024, 1024 * 1024 + 1)
FRAME_BYTES = 16 * limits.MIB

_PREAMBLE = struct.Struct(">15sBII16s24s")  # magic, format, passes, memory, salt, stream header
_MORE = sodium.crypto_secretstream_xchacha20poly1305_TAG_MESSAGE
_FINAL = sodium.crypto_secretstream_xchacha20poly1305_TAG_FINAL


class Damaged(InvalidInput):
    def __init__(self, how: str) -> None:
        super().__init__(f"the backup {how}: restore another copy of it")


class WrongPassphrase(InvalidInput):
    def __init__(self) -> None:
        super().__init__(
            "the passphrase is wrong, or the start of the backup was altered: try again"
        )


class SealedWriter:
    def __init__(self, file: IO[bytes], passphrase: str) -> None:
        self._file, self._state = file, sodium.crypto_secretstream_xchacha20poly1305_state()
        salt = os.urandom(argon2id.SALTBYTES)
        key = _derive(passphrase, salt, PASSES, MEMORY_KIB)
        header = sodium.crypto_secretstream_xchacha20poly1305_init_push(self._state, key)
        self._preamble = _PREAMBLE.pack(MAGIC, FORMAT, PASSES, MEMORY_KIB, salt, header)
        file.write(self._preamble)
        self.write(b"")  # By this a reader tells a wrong passphrase from later damage.

    def write(self, message: bytes, tag: int = _MORE) -> None:
        frame = sodium.crypto_secretstream_xchacha20poly1305_push(
            self._state, message, self._preamble, tag
        )
        if len(frame) > FRAME_BYTES:
            raise MemlaneError("the keys are too large for a backup: leave some lanes first")
        self._file.write(len(frame).to_bytes(4) + frame)

    def finish(self) -> None:
        self.write(b"", _FINAL)


class SealedReader:
    def __init__(self, file: IO[bytes], passphrase: str) -> None:
        self._file = file
        if not MAGIC.startswith(start := file.read(len(MAGIC))) or not start:
            raise InvalidInput("that is not a memlane backup: `memlane import` reads exports")
        self._preamble = start + self._exactly(_PREAMBLE.size - len(start))
        _, version, passes, memory, salt, self._header = _PREAMBLE.unpack(self._preamble)
        if version != FORMAT:
            raise InvalidInput(f"the backup has format {version}, not {FORMAT}: upgrade memlane")
        if passes not in ALLOWED_PASSES or memory not in ALLOWED_MEMORY_KIB:
            raise Damaged("names a cost for its key that is out of bounds, so it was altered")
        self._key = _derive(passphrase, salt, passes, memory)
        self.rewind()

    def rewind(self) -> None:
        self._file.seek(_PREAMBLE.size)
        self._state = sodium.crypto_secretstream_xchacha20poly1305_state()
        sodium.crypto_secretstream_xchacha20poly1305_init_pull(self._state, self._header, self._key)
        if self._open_frame() is None:
            raise WrongPassphrase

    def read(self) -> bytes | None:
        """Return None at the end, and only at the end that the writer made."""
        if (opened := self._open_frame()) is None:
            raise Damaged("was altered or damaged")
        message, tag = opened
        if tag == _FINAL and self._file.read(1):
            raise Damaged("was altered: it goes on after its end")
        return None if tag == _FINAL else message

    def _open_frame(self) -> tuple[bytes, int] | None:
        size = int.from_bytes(self._exactly(4))
        if size > FRAME_BYTES:
            return None
        try:
            return sodium.crypto_secretstream_xchacha20poly1305_pull(
                self._state, self._exactly(size), self._preamble
            )
        except CryptoError:
            return None

    def _exactly(self, size: int) -> bytes:
        if len(data := self._file.read(size)) < size:
            raise Damaged("is truncated or altered")
        return data


def _derive(passphrase: str, salt: bytes, passes: int, memory_kib: int) -> bytes:
    if not passphrase:
        raise InvalidInput("the passphrase is empty: give one")
    secret = unicodedata.normalize("NFC", passphrase).encode()  # Keyboards differ in accents.
    try:
        return argon2id.kdf(32, secret, salt, passes, memory_kib * limits.KIB)
    except CryptoError:
        raise MemlaneError(f"the backup's key needs {memory_kib >> 10} MB of free memory") from None
