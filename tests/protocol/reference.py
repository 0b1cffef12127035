"""The formats of docs/protocol.md, a second time. It imports nothing of memlane."""

import hmac
from hashlib import blake2b, sha256
from types import SimpleNamespace

import msgpack
from nacl import bindings
from nacl.exceptions import CryptoError
from nacl.public import Box, PrivateKey, SealedBox
from nacl.signing import SigningKey, VerifyKey

KIB = 1024
ORDER = 2**252 + 27742317777372353535851937790883648493
M = bytes.fromhex("15cfd18e385952982b6a8f8c7854963b58e34388c8e6dae891db756481a02312")
N = bytes.fromhex("f04f2e7eb734b2a8f8b472eaf9c3c632576ac64aea650b496a8a20ff00e583c3")


class Refused(Exception):
    pass


def h(label, data, key=b"", size=32):
    return blake2b(data, digest_size=size, key=key, person=b"ml1 " + label.encode()).digest()


def is_signed(public, label, data, signature):
    try:
        VerifyKey(public).verify(b"ml1 " + label.encode() + b"\0" + data, signature)
    except (CryptoError, ValueError):
        return False
    return True


def decrypt(key, nonce, ciphertext, associated):
    try:
        open_aead = bindings.crypto_aead_xchacha20poly1305_ietf_decrypt
        return open_aead(ciphertext, associated, nonce, key)
    except (CryptoError, ValueError):
        raise Refused("will not open") from None


def sized(kind, least=0, most=2**32):
    return lambda value: type(value) is kind and least <= len(value) <= most


def between(least, most, kinds=(int,)):
    return lambda value: type(value) in kinds and least <= value <= most


def each(test, most=2**32):
    return lambda value: sized(list, 0, most)(value) and all(map(test, value))


def row(*tests):
    fits = sized(list, len(tests), len(tests))
    return lambda value: fits(value) and all(t(v) for t, v in zip(tests, value, strict=True))


def maybe(test):
    return lambda value: value is None or test(value)


def field(value, most=4 * KIB):
    return type(value) is str and len(value.encode()) <= most


def extra(value):
    pairs = type(value) is dict and all(type(k) is str and BIN(v) for k, v in value.items())
    return pairs and len(msgpack.packb(value)) <= 4 * KIB


def is_point(value):
    return BIN32(value) and bindings.crypto_core_ed25519_is_valid_point(value)


BIN, BIN32, SHORT, NAME = sized(bytes), sized(bytes, 32, 32), sized(bytes, 0, 32), sized(str, 1, 64)
U8, U32, BOOL = between(0, 255), between(0, 2**32 - 1), between(0, 1, (bool,))
TIME = between(-62_135_510_400_000_000, 253_402_214_400_000_000)
ENTRY = row(U8, sized(bytes, 16, 16), U32, U8, U32, BIN32)
HEADER = row(
    between(-(2**63), 2**64), BIN, BIN32, each(BIN32, 256), each(BIN, 1024), each(ENTRY, 1024)
)
PAYLOAD = row(sized(str, 0, 1024), each(sized(str, 0, 128), 64), BIN, BIN, BIN)
FACTS = {
    "create": row(NAME, NAME, BIN32),
    "admit": row(is_point, between(0, 3), NAME),
    "revoke": row(BIN32),
    "role": row(BIN32, between(0, 3)),
    "settled": row(each(row(BIN32, each(BIN32)))),
    "forked": row(each(BIN32, 1024)),
    "accept": row(each(BIN32)),
    "key": row(BIN32, BOOL, each(row(BIN32, BIN))),
}
CONTENT = {
    "operation": (SHORT, b""),
    "time": (TIME, 0),
    "origin": (sized(str, 0, 64), ""),
    "fingerprint": (SHORT, b""),
    "body": (lambda value: field(value, KIB * KIB), ""),
    "length": (U32, 0),
    "event_time": (maybe(TIME), None),
    "estimated": (BOOL, False),
    **dict.fromkeys(("kind", "domain", "project", "source", "thread"), (field, "")),
    "position": (U32, 0),
    **dict.fromkeys(("role", "agent", "user", "branch"), (field, "")),
    "valid_until": (maybe(TIME), None),
    "utility": (maybe(between(0, 1, (int, float))), None),
    "target": (SHORT, b""),
    "extra": (maybe(extra), None),
}


def unpack(data, test):
    try:
        value = msgpack.unpackb(data)
    except ValueError:
        raise Refused("malformed") from None
    if not test(value):
        raise Refused("malformed")
    return value


def read_fact(data):
    try:
        tag, *fields = unpack(data, lambda value: sized(list, 1)(value) and type(value[0]) is str)
    except Refused:
        return None
    return (tag, *fields) if tag in FACTS and FACTS[tag](fields) else None


def verify(data, signature, payloads):
    if len(data) > 512 * KIB:
        raise Refused("too-large")
    version, lane, author, parents, facts, entries = unpack(data, HEADER)
    facts, identifier = [read_fact(fact) for fact in facts], h("envelope", data)
    if version != 1:
        raise Refused("version")
    creates = facts and facts[0] and facts[0][0] == "create" and not parents and not entries
    if not (len(lane) == 32 and len(set(parents)) == len(parents) > 0 if lane else creates):
        raise Refused("malformed")
    if not is_signed(author, "envelope", identifier, signature):
        raise Refused("signature")
    sizes = [entry[4] for entry in entries]
    if max(sizes, default=0) > 1152 or len(data) + sum(sizes) * KIB > 4096 * KIB:
        raise Refused("too-large")
    if len(payloads) != len(entries):
        raise Refused("malformed")
    for (*_, size, digest), payload in zip(entries, payloads, strict=True):
        if payload is not None and (-(-len(payload) // KIB), h("payload", payload)) != (
            size,
            digest,
        ):
            raise Refused("digest")
    return SimpleNamespace(
        id=identifier,
        lane=lane or identifier,
        author=author,
        parents=parents,
        facts=[fact for fact in facts if fact],
        entries=entries,
        payloads=payloads,
    )


def true_box(key, member):
    one_time, recipient = (
        PrivateKey(h("box", member, key)),
        VerifyKey(member).to_curve25519_public_key(),
    )
    nonce = blake2b(bytes(one_time.public_key) + bytes(recipient), digest_size=24).digest()
    return bytes(one_time.public_key) + Box(one_time, recipient).encrypt(key, nonce).ciphertext


def unbox(seed, key_id, box):
    try:
        key = SealedBox(SigningKey(seed).to_curve25519_private_key()).decrypt(box)
    except (CryptoError, TypeError):
        return None
    return key if len(key) == 32 and h("key id", b"", key) == key_id else None


def unseal(lane, keys, first_key, entry, payload):
    """The title, tags and content fields. `keys` is by the first 16 bytes of their ids."""
    title, tags, hint, nonce, ciphertext = unpack(payload, PAYLOAD)
    if hint not in keys:
        raise Refused("no key")
    associated = lane + msgpack.packb([*entry[:4], title, tags])
    values = unpack(
        decrypt(keys[hint], nonce, ciphertext, associated), sized(list, 0, len(CONTENT))
    )
    content = {name: default for name, (_, default) in CONTENT.items()}
    content.update(zip(CONTENT, values, strict=False))
    if not all(test(content[name]) for name, (test, _) in CONTENT.items()):
        raise Refused("malformed")
    if h("shard", content["fingerprint"], h("id key", b"", first_key), 16) != entry[1]:
        raise Refused("another shard's")
    return SimpleNamespace(title=title, tags=tags, **content)


def check_claim(lane, side, certificate, hellos, tag, locked):
    """The member key that a claim proves."""
    parts = b"".join(h("part", part) for part in (certificate, *hellos))
    binding = h("binding", side + parts)
    if tag != h("lane tag", binding, lane):
        raise Refused("another lane's")
    proof = decrypt(h("proof key", binding, lane), locked[:24], locked[24:], b"")
    shape = row(BIN32, BIN, each(row(BIN, BIN), 16), row(BIN32, between(0, 65535)))
    member, signature, *_ = unpack(proof, shape)
    if not is_signed(member, "member", binding + lane, signature):
        raise Refused("signature")
    return member


def scalar(data):
    return (int.from_bytes(data, "big") % ORDER).to_bytes(32, "little")


def password_scalar(password):
    """HKDF-SHA256 with no salt, for 48 bytes."""
    key = hmac.digest(b"", password, "sha256")
    first = hmac.digest(key, b"SPAKE2 pw\1", "sha256")
    return scalar(first + hmac.digest(key, first + b"SPAKE2 pw\2", "sha256")[:16])


def pair(code, certificate, x, y, unlocked):
    """The six messages of a pairing, from each side's entropy and the four that are locked."""
    times = bindings.crypto_scalarmult_ed25519_noclamp
    base = bindings.crypto_scalarmult_ed25519_base_noclamp
    x, y, w = scalar(x), scalar(y), password_scalar(code.encode())
    a = bindings.crypto_core_ed25519_add(base(x), times(w, M))
    b = bindings.crypto_core_ed25519_add(base(y), times(w, N))
    point = times(x, bindings.crypto_core_ed25519_sub(b, times(w, N)))
    named = (code.encode(), b"ml1 joiner", h("part", certificate))
    shared = sha256(b"".join(sha256(part).digest() for part in named) + a + b + point).digest()
    messages = [["knock", 2, code[:4], b"A" + a], ["answer", b"B" + b]]
    for sender, text in zip([b"joiner", b"inviter"] * 2, unlocked, strict=True):
        key = h("pairing", sender, shared)
        nonce = h("nonce", text, key, 24)
        sealed = bindings.crypto_aead_xchacha20poly1305_ietf_encrypt(text, b"", nonce, key)
        messages.append(["locked", nonce + sealed])
    return [*map(msgpack.packb, messages)]
