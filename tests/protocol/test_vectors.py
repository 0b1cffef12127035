"""The published vectors, checked once by memlane and once by the second implementation."""

import json

import msgpack
import pytest

from lanes.log.membership import Membership
from protocol import pairing
from protocol.envelopes import Envelope
from protocol.errors import Rejected
from protocol.messages import Claims, read_message
from protocol.primitives import digest, encode
from protocol.session import Session, Side
from tests.protocol import oracle, reference
from tests.protocol.make_vectors import PATH
from tests.sim.node import Node

VECTORS = json.loads(PATH.read_text())
unhex = bytes.fromhex
SEED, LANE = unhex(VECTORS["seed"]), unhex(VECTORS["accepted"][0]["id"])
CLAIM = {name: unhex(text) for name, text in VECTORS["claim"].items() if name != "hellos"}
HELLOS = [unhex(hello) for hello in VECTORS["claim"]["hellos"]]
CODE, CERTIFICATE = VECTORS["pairing"]["code"], unhex(VECTORS["pairing"]["certificate"])
X, Y = (unhex(VECTORS["pairing"]["entropy"][side]) for side in ("joiner", "inviter"))
SENT, UNLOCKED = ([*map(unhex, VECTORS["pairing"][name])] for name in ("messages", "unlocked"))


def parts(vector):
    payloads = [payload and unhex(payload) for payload in vector["payloads"]]
    return unhex(vector["header"]), unhex(vector["signature"]), payloads


def assert_published(ids, keys, members, held, shards):
    assert [found.hex() for found in ids] == [vector["id"] for vector in VECTORS["accepted"]]
    assert sorted({key.hex() for key in keys}) == sorted(VECTORS["keys"])
    assert {key.hex(): role for key, role in members.items()} == VECTORS["members"]
    assert [envelope.hex() for envelope in held] == VECTORS["held"]
    assert {shard.hex(): state for shard, state in shards.items()} == VECTORS["shards"]


@pytest.fixture(scope="module")
def node():
    node = Node("reader")
    node.lane_id = node.log.enter(Membership(LANE, "vectors", SEED)).id
    node.lane.receive([Envelope(*parts(vector)) for vector in VECTORS["accepted"]])
    return node


@pytest.fixture(scope="module")
def lane():
    envelopes = []
    for vector in VECTORS["accepted"]:
        envelope = reference.verify(*parts(vector))
        oracle.Lane(envelopes).check_storable(envelope)
        envelopes.append(envelope)
    return oracle.Lane(envelopes)


@pytest.mark.parametrize("vector", VECTORS["hashes"], ids=lambda vector: vector["label"])
def test_hashes(vector):
    expected = unhex(vector["hash"])
    arguments = unhex(vector["data"]), unhex(vector["key"]), len(expected)
    assert digest(vector["label"].encode(), *arguments) == expected
    assert reference.h(vector["label"], *arguments) == expected


def test_memlane_reads_the_lane(node):
    members = {key: member.role for key, member in node.lane.roster.members.items()}
    assert_published(node.ids(), node.lane.keys.values(), members, node.held(), node.state())


def test_the_second_implementation_reads_the_lane(lane):
    keys = lane.keys_of(SEED, lane.envelopes[0].author)
    payloads = {envelope.id: envelope.payloads for envelope in lane.envelopes}
    held = [envelope.id for envelope in lane.envelopes if not lane.role(envelope)]
    assert_published(payloads, keys, lane.members, held, lane.state(payloads, keys))


def test_every_box_is_the_true_one(lane):
    keys = {reference.h("key id", b"", key): key for key in map(unhex, VECTORS["keys"])}
    boxes = [(keys[f[1]], *pair) for _, f in lane.facts if f[0] == "key" for pair in f[3]]
    assert len(boxes) == 3
    assert all(reference.true_box(key, member) == box for key, member, box in boxes)


@pytest.mark.parametrize("vector", VECTORS["rejected"], ids=lambda vector: vector["why"])
def test_rejected(vector, node, lane):
    with pytest.raises(Rejected) as rejection:
        node.lane.receive([Envelope(*parts(vector))])
    with pytest.raises(reference.Refused) as refusal:
        lane.check_storable(reference.verify(*parts(vector)))
    assert rejection.value.code == str(refusal.value) == vector["code"]


def test_a_claim_holds_under_its_own_certificate_alone(node):
    def by_memlane(certificate):
        session = Session(Side.LISTENER, certificate, read_message(HELLOS[1]), node.log.lanes)
        session.receive(HELLOS[0], 0.0)
        session.receive(encode(Claims([(CLAIM["tag"], CLAIM["locked"])], [])), 0.0)
        return session.lanes[LANE].member

    def by_reference(certificate):
        return reference.check_claim(LANE, b"d", certificate, HELLOS, CLAIM["tag"], CLAIM["locked"])

    assert by_memlane(CLAIM["certificate"]).key == CLAIM["member"]
    assert by_reference(CLAIM["certificate"]) == CLAIM["member"]
    assert by_memlane(b"another") is None
    with pytest.raises(reference.Refused):
        by_reference(b"another")


def test_memlane_pairs_as_published():
    knock, answer, confirm, terms, request, welcome = SENT
    joiner = pairing.Joiner(CODE, CERTIFICATE, lambda _: X)
    assert (joiner.knock(), joiner.confirm(answer)) == (knock, confirm)
    offered, welcomed = joiner.read_terms(terms), joiner.read_welcome(welcome)
    invitation = pairing.Invitation(CODE, offered, pairing.LIFETIME)
    inviter = pairing.Inviter({CODE[:4]: invitation}.get, CERTIFICATE, lambda _: Y)
    assert (inviter.answer(knock, 0.0), inviter.offer_terms(confirm, 0.0)) == (answer, terms)
    asked = inviter.read_request(request, 0.0)
    assert joiner.request(asked.member, asked.device) == request
    assert inviter.reply(welcomed) == welcome
    assert [*map(encode, (offered, asked, welcomed))] == UNLOCKED[1:]


def test_the_second_implementation_pairs_as_published(lane):
    assert reference.pair(CODE, CERTIFICATE, X, Y, UNLOCKED) == SENT
    confirm, terms, request, (tag, keys, admits, members) = map(msgpack.unpackb, UNLOCKED)
    owner, member = lane.envelopes[0].author, request[1]
    assert (confirm, tag) == (["confirm"], "welcome")
    assert terms == ["terms", "owner", owner, LANE, "team", oracle.READER, 2]
    assert request == ["request", member, "reader", None]
    assert [key.hex() for key in keys] == VECTORS["keys"]
    admit = reference.verify(*admits[-1], [])
    lane.check_storable(admit)
    settled = [[revoked, []] for revoked in lane.revokes]
    assert admit.facts == [("admit", member, oracle.READER, "reader"), ("settled", settled)]
    assert [member, "reader", oracle.READER] in members
