"""Envelopes that are validly signed and say whatever a hostile member likes."""

import os

import msgpack

from protocol.entries import EARLIEST_TIME, LATEST_TIME
from protocol.envelopes import Envelope, envelope_id, payload_digest, size_class
from protocol.keyring import box_key
from protocol.primitives import Identity, encrypt
from protocol.sealing import key_id, shard_id
from tests.sim.node import fingerprint

ROUNDS = int(os.environ.get("MEMLANE_FUZZ_ROUNDS", "1"))
TEXTS = ["", "useful", "wrong", "\0", "\x1b[2J", "'; DROP TABLE entry; --", "\u202e", "é" * 64]
LONG_TEXTS = ["x" * 65, "x" * 4096, "é" * 4096, "x" * 5000]
NUMBERS = [0, 1, 2, 3, -1, 255, 2**32 - 1, 2**32, 2**64 - 1, EARLIEST_TIME, LATEST_TIME + 1]
JUNK = [
    None,
    True,
    0.5,
    float("nan"),
    b"",
    bytes(32),
    bytes(33),
    [],
    [[[]]],
    {},
    {"a": b""},
    {"a": 1},
]
ANYTHING = TEXTS + LONG_TEXTS + NUMBERS + JUNK


def pack_loosely(value, random):
    """msgpack, with some arrays and integers in longer forms than they need."""
    if type(value) is int and value >= 0 and random.random() < 0.2:
        return b"\xcf" + value.to_bytes(8)
    if type(value) is list and random.random() < 0.3:
        items = b"".join(pack_loosely(item, random) for item in value)
        return b"\xdd" + len(value).to_bytes(4) + items
    return msgpack.packb(value)


def signed(identity, header, payloads=()):
    data = header if isinstance(header, bytes) else msgpack.packb(header)
    return Envelope(data, identity.sign(b"envelope", envelope_id(data)), list(payloads))


def entry_for(payload, kind=1, shard=bytes(16), generation=0, sensitivity=0):
    return [kind, shard, generation, sensitivity, size_class(payload), payload_digest(payload)]


class Liar:
    def __init__(self, node, names, random):
        self.node, self.lane, self.names, self.random = node, node.lane, names, random

    def envelope(self, roster_facts=True):
        random, lane, ids = self.random, self.lane, self.node.ids()
        parents = random.sample(ids, random.randint(1, min(3, len(ids))))
        facts = [self.fact() for _ in range(random.choice([0, 0, 1, 2]) * roster_facts)]
        sealed = [self.entry() for _ in range(random.randrange(4))]
        header = [1, lane.id, lane.identity.public, parents, facts, [entry for entry, _ in sealed]]
        payloads = [None if random.random() < 0.1 else payload for _, payload in sealed]
        return signed(lane.identity, pack_loosely(header, random), payloads)

    def fact(self):
        random, known = self.random, list(self.lane.roster.ever_admitted)
        stranger = Identity(random.randbytes(32)).public
        anyone, name = random.choice([*known, stranger, bytes(32)]), random.choice(TEXTS)
        fact = random.choice(
            [
                lambda: ["create", name, name, bytes(32)],
                lambda: ["admit", anyone, random.randrange(5), name],
                lambda: ["revoke", random.choice([anyone, stranger])],
                lambda: ["role", anyone, random.randrange(5)],
                lambda: ["accept", [random.choice(self.node.ids()), bytes(32)]],
                lambda: ["later", 1],
                self.key,
                self.key,
            ]
        )()
        return pack_loosely(self.spoil(fact), random) if random.random() < 0.95 else b"\xc1"

    def key(self):
        """A new key with false boxes for most, or an old one passed off as new."""
        random = self.random
        if self.lane.keys and random.random() < 0.4:
            old = key_id(random.choice(list(self.lane.keys.values())))
            return ["key", random.choice([old, old[:16] + bytes(16)]), True, []]
        return self.new_key(random.randbytes(32), honest=False)

    def new_key(self, key, honest):
        boxes = []
        for member in self.lane.roster.ever_admitted.values():
            true = honest or member.key == self.node.key or self.random.random() < 0.4
            box = box_key(key, member.key) if true else self.random.choice([bytes(80), b""])
            boxes += [[member.key, box]] if member.role else []
        return ["key", key_id(key), True, boxes]

    def entry(self):
        random, lane = self.random, self.lane
        target = fingerprint(random.choice(self.names))
        kind = random.choice([0, 1, 1, 1, 2, 2, 3, 4, 5, 6, 7, 255])
        generation = random.choice([0, 0, 0, 1, 2, 2**32 - 1])
        clear = [
            kind,
            shard_id(lane.id_key or b"", target),
            generation,
            random.choice([0, 0, 2, 255]),
        ]
        time = random.choice([EARLIEST_TIME, 0, LATEST_TIME])
        content = [b"", time, random.choice(TEXTS), target, random.choice(TEXTS), 2**32 - 1, time]
        content += [False, *random.choices(TEXTS, k=5), 0, "", "", "", "", time, 1, target, None]
        labels = self.spoil([random.choice(TEXTS), random.choices(TEXTS, k=2)])
        key, nonce = random.choice([*lane.keys.values()] * 9 + [bytes(32)]), random.randbytes(24)
        plaintext = pack_loosely(self.spoil(content), random)
        ciphertext = encrypt(key, nonce, plaintext, lane.id + msgpack.packb(clear + labels))
        payload = pack_loosely(self.spoil([*labels, key_id(key)[:16], nonce, ciphertext]), random)
        payload = payload if random.random() < 0.95 else random.randbytes(random.randrange(3))
        return entry_for(payload, *clear), payload

    def spoil(self, values):
        random = self.random
        if random.random() < 0.2:
            values[random.randrange(len(values))] = random.choice(ANYTHING)
        if random.random() < 0.05:
            return random.choice([values[: random.randrange(len(values))], [*values, 0]])
        return values
