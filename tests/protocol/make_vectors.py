"""Writes docs/protocol-vectors.json: `python -m tests.protocol.make_vectors`.

The file is the format's record. Make it again only when the format is meant to change.
"""

import json
import random
from pathlib import Path

import msgpack

from lanes.log import members
from protocol import limits, pairing
from protocol.entries import Kind
from protocol.envelopes import Envelope, envelope_id
from protocol.facts import Role
from protocol.messages import read_message
from protocol.primitives import Identity, digest, encode
from tests.sim.node import team
from tests.sim.nonsense import entry_for, signed
from tests.sim.wire import sync

PATH = Path(__file__).parents[2] / "docs" / "protocol-vectors.json"


def spelt(envelope, **more):
    sent = {"header": envelope.header, "signature": envelope.signature}
    return more | sent | {"payloads": envelope.payloads}


def story():
    owner, writer, keeper = team(writer=Role.WRITER, keeper=Role.KEEPER)
    owner.capture("kept", body="the admin's text", tags=["a"], event_time=9)
    writer.capture("kept", body="a writer's longer text", tags=["b"], event_time=5, sensitivity=1)
    writer.annotate("kept", Kind.AMEND, body="a note")
    owner.capture("forgotten")
    owner.forget("forgotten")
    owner.erase()
    owner.take(writer)
    writer.capture("held")
    handshake = sync(keeper, owner)
    owner.revoke(writer)
    owner.take(writer)
    owner.capture("under the second key", event_time=7)
    facts = [b"\xc1", msgpack.packb(["later", 1])]
    header = [1, owner.lane_id, owner.key, [owner.lane_id], facts, [entry_for(b"noise")]]
    owner.lane.receive([signed(owner.lane.identity, header, [b"noise"])])
    return owner, keeper, handshake


def rejected(owner, keeper):
    lane, me, payload = owner.lane_id, owner.lane.identity, b"payload"
    entry = entry_for(payload)

    def envelope(payloads=(payload,), by=me, **changes):
        fields = {"version": 1, "lane": lane, "author": by.public, "parents": [lane], "facts": []}
        return signed(by, [*(fields | {"entries": [entry]} | changes).values()], payloads)

    good = envelope()
    large = [*entry[:4], limits.PAYLOAD_BYTES // limits.KIB, entry[5]]
    return [
        ("signature", "a changed signature", Envelope(good.header, bytes(64), good.payloads)),
        ("digest", "a changed payload", envelope([b"another"])),
        ("digest", "a false size", envelope(entries=[[*entry[:4], 2, entry[5]]])),
        ("version", "a later format", envelope(version=2)),
        ("malformed", "bytes after the header", signed(me, good.header + b"\0", [payload])),
        ("malformed", "a seventh field", envelope(more=0)),
        ("malformed", "no payload for an entry", envelope([])),
        ("malformed", "no parents", envelope(parents=[])),
        ("malformed", "a repeated parent", envelope(parents=[lane, lane])),
        ("malformed", "no lane and no create", envelope([], lane=b"", parents=[], entries=[])),
        ("too-large", "sizes that add up too far", envelope([None] * 4, entries=[large] * 4)),
        ("lane", "another lane's", envelope(lane=bytes(32))),
        ("parents", "an unknown parent", envelope(parents=[bytes(32)])),
        ("author", "by a stranger", envelope(by=Identity(bytes(32)))),
        ("author", "by a keeper", envelope(by=keeper.lane.identity)),
    ]


def paired(owner):
    """The owner admits a reader. Each side's entropy is all that SPAKE2 draws."""
    code, certificate, lane = "0123456789AB", b"certificate", owner.lane
    x, y, seed = (random.Random(name).randbytes(n) for name, n in (("x", 64), ("y", 64), ("", 32)))
    terms = pairing.Terms("owner", owner.key, lane.id, lane.name, Role.READER, 2)
    invitation = pairing.Invitation(code, terms, pairing.LIFETIME)
    joiner = pairing.Joiner(code, certificate, lambda _: x)
    inviter = pairing.Inviter({code[:4]: invitation}.get, certificate, lambda _: y)
    request = pairing.Request(Identity(seed).public, "reader", None)
    welcome = members.admit(lane, request.member, request.device, terms.role)
    sent = [joiner.knock()]
    sent.append(inviter.answer(sent[-1], 0.0))
    sent.append(joiner.confirm(sent[-1]))
    sent.append(inviter.offer_terms(sent[-1], 0.0))
    sent += [joiner.request(request.member, request.device), inviter.reply(welcome)]
    return {
        "code": code,
        "certificate": certificate,
        "entropy": {"joiner": x, "inviter": y},
        "messages": sent,
        "unlocked": [*map(encode, (pairing.Confirm(), terms, request, welcome))],
    }


def vectors():
    owner, keeper, handshake = story()
    hellos = [sent[0] for sent in handshake.sent]
    [(tag, locked)] = read_message(handshake.sent[0][1]).proofs
    hashes = [("envelope", b"abc", b"", 32), ("shard", b"abc", bytes(range(32)), 16)]
    return {
        "hashes": [
            {"label": label, "data": data, "key": key, "hash": digest(label.encode(), data, key, n)}
            for label, data, key, n in hashes
        ],
        "seed": owner.lane.membership.seed,
        "accepted": [spelt(e, id=envelope_id(e.header)) for e in owner.envelopes()],
        "keys": list(owner.lane.keys.values()),
        "members": {key.hex(): member.role for key, member in owner.lane.roster.members.items()},
        "held": owner.held(),
        "shards": {shard.hex(): state for shard, state in owner.state().items()},
        "rejected": [spelt(e, code=code, why=why) for code, why, e in rejected(owner, keeper)],
        "claim": {
            "certificate": b"certificate",
            "hellos": hellos,
            "tag": tag,
            "locked": locked,
            "member": keeper.key,
        },
        "pairing": paired(owner.clone("inviter")),
    }


if __name__ == "__main__":
    PATH.write_text(json.dumps(vectors(), indent=1, default=bytes.hex) + "\n")
