"""Hashes, signatures, ciphers and encoding. Every use is labelled by purpose and version."""

from collections.abc import Callable
from hashlib import blake2b
from typing import Any, TypeVar

import msgspec
from nacl import bindings as sodium
from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey

from protocol.errors import Rejected

NONCE_BYTES = 24

Entropy = Callable[[int], bytes]
T = TypeVar("T")


def digest(purpose: bytes, data: bytes, key: bytes = b"", size: int = 32) -> bytes:
    return blake2b(data, digest_size=size, key=key, person=b"ml1 " + purpose).digest()


class Identity:
    """A device's key pair in one lane."""

    def __init__(self, seed: bytes) -> None:
        self.signing_key = SigningKey(seed)
        self.public = bytes(self.signing_key.verify_key)

    def sign(self, purpose: bytes, data: bytes) -> bytes:
        return self.signing_key.sign(b"ml1 " + purpose + b"\0" + data).signature


def signed_by(public: bytes, purpose: bytes, data: bytes, signature: bytes) -> bool:
    try:
        VerifyKey(public).verify(b"ml1 " + purpose + b"\0" + data, signature)
    except (CryptoError, ValueError):
        return False
    return True


def encrypt(key: bytes, nonce: bytes, plaintext: bytes, bound_to: bytes) -> bytes:
    """Encrypt with XChaCha20-Poly1305. `bound_to` is the associated data."""
    return sodium.crypto_aead_xchacha20poly1305_ietf_encrypt(plaintext, bound_to, nonce, key)


def decrypt(key: bytes, nonce: bytes, ciphertext: bytes, bound_to: bytes) -> bytes | None:
    """Return the plaintext, or None if any argument is not what `encrypt` used or made."""
    try:
        return sodium.crypto_aead_xchacha20poly1305_ietf_decrypt(ciphertext, bound_to, nonce, key)
    except (CryptoError, ValueError):  # PyNaCl raises ValueError if there is no room for a MAC.
        return None


def lock(key: bytes, value: object) -> bytes:
    """Encrypt a value under a key that was made for one connection.

    The nonce is a keyed hash of the plaintext, so no entropy is needed.
    """
    plaintext = encode(value)
    nonce = digest(b"nonce", plaintext, key, NONCE_BYTES)
    return nonce + encrypt(key, nonce, plaintext, b"")


def unlock(key: bytes, locked: bytes) -> bytes | None:
    return decrypt(key, locked[:NONCE_BYTES], locked[NONCE_BYTES:], b"")


encode = msgspec.msgpack.encode


def decode(decoder: "msgspec.msgpack.Decoder[T]", data: bytes, what: str) -> T:
    """Decode by a schema, so that no input can nest deeper than the schema does."""
    try:
        return decoder.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Rejected("malformed", f"malformed {what}: {error}") from None


def decoder_for(schema: Any) -> "msgspec.msgpack.Decoder[Any]":
    return msgspec.msgpack.Decoder(schema)


class Record(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    """A msgpack array with a fixed shape."""
