"""Payloads: a plaintext title and tags beside content that only the lane's readers can open."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from msgspec import Meta, Struct

from protocol import limits
from protocol.entries import TEXT_FIELDS, Content, Entry
from protocol.envelopes import payload_digest, size_class
from protocol.errors import InvalidInput, Rejected
from protocol.facts import printable
from protocol.primitives import (
    NONCE_BYTES,
    Entropy,
    Record,
    decode,
    decoder_for,
    decrypt,
    digest,
    encode,
    encrypt,
)

KEY_HINT_BYTES = 16  # A payload names its key by the start of the key's id.
Tag = Annotated[str, Meta(max_length=limits.TAG_BYTES)]


class Payload(Record, gc=False):
    title: Annotated[str, Meta(max_length=limits.TITLE_BYTES)]
    tags: Annotated[tuple[Tag, ...], Meta(max_length=limits.TAGS)]
    key_hint: bytes
    nonce: bytes
    ciphertext: bytes


class Plain(Struct, gc=False):
    """An entry as its author meant it, before sealing or after opening."""

    kind: int
    shard: bytes
    generation: int
    sensitivity: int
    title: str
    tags: Sequence[str]
    content: Content


_payload_decoder = decoder_for(Payload)
_content_decoder = decoder_for(Content)


def key_id(key: bytes) -> bytes:
    return digest(b"key id", b"", key)


def id_key(first_key: bytes) -> bytes:
    return digest(b"id key", b"", first_key)


def shard_id(lane_id_key: bytes, fingerprint: bytes) -> bytes:
    return digest(b"shard", fingerprint, lane_id_key, 16)


def seal(
    lane: bytes, key: bytes, entries: Sequence[Plain], entropy: Entropy
) -> list[tuple[Entry, bytes]]:
    hint = key_id(key)[:KEY_HINT_BYTES]
    nonces = entropy(NONCE_BYTES * len(entries))
    sealed = []
    for index, plain in enumerate(entries):
        nonce = nonces[index * NONCE_BYTES : (index + 1) * NONCE_BYTES]
        clear = (plain.kind, plain.shard, plain.generation, plain.sensitivity)
        bound_to = lane + encode((*clear, plain.title, plain.tags))
        plaintext = encode(plain.content)
        if len(plaintext) > limits.FIELD_BYTES and not _is_within_limits(plain.content):
            raise InvalidInput("a shard's body or one of its fields is over the size limit")
        ciphertext = encrypt(key, nonce, plaintext, bound_to)
        payload = encode((plain.title, plain.tags, hint, nonce, ciphertext))
        sealed.append((Entry(*clear, size_class(payload), payload_digest(payload)), payload))
    return sealed


def unseal(
    lane: bytes, keys: Mapping[bytes, bytes], clear: tuple[int, bytes, int, int], data: bytes
) -> Plain | None:
    """Open a payload, or return None if it will not open or is over a limit.

    `keys` maps each key hint to its key. `clear` is the entry's kind, shard, generation and
    sensitivity, as the header states them.
    """
    try:
        payload: Payload = decode(_payload_decoder, data, "payload")
        key = keys.get(payload.key_hint)
        bound_to = lane + encode((*clear, payload.title, payload.tags))
        plaintext = key and decrypt(key, payload.nonce, payload.ciphertext, bound_to)
        if not plaintext:
            return None
        content = decode(_content_decoder, plaintext, "content")
    except Rejected:
        return None
    if len(plaintext) > limits.FIELD_BYTES and not _is_within_limits(content):
        return None
    if content.origin:
        content.origin = printable(content.origin)
    return Plain(*clear, payload.title, payload.tags, content)


def _is_within_limits(content: Content) -> bool:
    """Check the sizes in bytes, so that a copy with a new body or origin still fits a payload."""
    fields = (getattr(content, name) for name in TEXT_FIELDS)
    return (
        len(content.body.encode()) <= limits.BODY_BYTES
        and all(len(text.encode()) <= limits.FIELD_BYTES for text in fields)
        and len(encode(content.extra)) <= limits.FIELD_BYTES
    )
