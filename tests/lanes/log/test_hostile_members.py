"""Whatever a member signs, other nodes neither fail, stall nor drift apart."""

import random

import msgpack
import pytest

from lanes.index import views
from lanes.index.documents import documents_of
from protocol import limits, roster
from protocol.entries import Content, Kind
from protocol.envelopes import envelope_id
from protocol.errors import InvalidInput, Rejected
from protocol.facts import Role
from protocol.merge import Stored, merge
from protocol.primitives import Identity
from protocol.sealing import Plain
from tests.protocol import oracle, reference
from tests.sim.node import fingerprint, team
from tests.sim.nonsense import ROUNDS, Liar, entry_for, signed
from tests.sim.wire import sync

NAMES = ["one", "two", "three"]
FLOOD = 600


@pytest.mark.parametrize("seed", range(20 * ROUNDS))
def test_signed_nonsense_can_be_stored_shown_and_forked(seed):
    rng = random.Random(seed)
    owner, liar, reader = team(liar=rng.choice([Role.WRITER, Role.ADMIN]), reader=Role.READER)
    owner.capture(*NAMES)
    liar.take(owner)
    for _ in range(25):
        liar.lane.receive([Liar(liar, NAMES, rng).envelope(rng.random() < 0.3)])
    owner.take(liar)
    reader.take(owner)
    said = [reference.verify(e.header, e.signature, e.payloads) for e in owner.envelopes()]
    payloads = {envelope.id: envelope.payloads for envelope in said}
    assert owner.state() == oracle.Lane(said).state(payloads, owner.lane.keys.values())
    if owner.lane.role is not None and reader.lane.role is not None:
        assert reader.state() == owner.state()
    for trail in owner.trails():
        assert len(views.history(trail, show_text=True)) == len(trail.entries)
        if shard := merge(trail.entries):
            assert views.shard_fields(trail, shard, owner.clock, 2)["device"].isprintable()
            assert documents_of(owner.log.reader, trail, shard)
    bodies = sorted(shard["body"] for shard in owner.state().values())
    owner.fork()
    assert sorted(shard["body"] for shard in owner.state().values()) == bodies


def flood(node, fact, chained):
    lane, envelopes = node.lane, []
    for number in range(FLOOD):
        parent = envelope_id(envelopes[-1].header) if chained and envelopes else node.ids()[-1]
        facts = [msgpack.packb(fact(number.to_bytes(32))), number.to_bytes(4)]
        envelopes.append(signed(lane.identity, [1, lane.id, node.key, [parent], facts, []]))
    return envelopes


@pytest.mark.parametrize("chained", [False, True])
@pytest.mark.parametrize("kind", ["key", "revoke", "leave", "admit"])
def test_a_flood_of_facts_or_heads_costs_work_in_proportion(kind, chained, monkeypatch):
    owner, liar = team(liar=Role.ADMIN)
    facts = {
        "key": lambda unique: ["key", unique, True, [[owner.key, bytes(80)]]],
        "revoke": lambda unique: ["revoke", unique],
        "leave": lambda _: ["revoke", liar.key],
        "admit": lambda unique: ["admit", Identity(unique).public, 1, "x"],
    }
    envelopes, statements, rosters = flood(liar, facts[kind], chained), [], []
    build = roster.Roster.__init__
    monkeypatch.setattr(roster.Roster, "__init__", lambda *args: rosters.append(build(*args)))
    owner.db.set_trace_callback(statements.append)
    owner.lane.receive(envelopes)
    owner.capture("still works")
    assert len(statements) < 20 * FLOOD
    assert len(rosters) < 6
    assert (len(owner.lane.heads), owner.titles()) == (1, ["still works"])


def test_a_flood_of_keys_does_not_stop_invitations():
    owner, liar = team(liar=Role.WRITER)
    inventor = Liar(liar, NAMES, random.Random(0))
    keys = [msgpack.packb(inventor.new_key(liar.random.randbytes(32), True)) for _ in range(1100)]
    for part in (keys[:600], keys[600:]):
        header = [1, liar.lane_id, liar.key, [liar.lane_id], part, []]
        owner.lane.receive([signed(liar.lane.identity, header)])
    owner.capture("note")
    newcomer = owner.invite("newcomer", Role.READER)
    wire = sync(newcomer, owner)
    assert sum(map(len, wire.sent[0][:2])) < limits.KIB
    assert newcomer.titles() == ["note"]


def test_a_flood_of_verbs_on_one_shard_is_merged_in_linear_time(monkeypatch):
    owner, liar = team(liar=Role.WRITER)
    owner.capture("target")
    shard, content = owner.trail("target").id, Content(fingerprint=fingerprint("target"))
    kinds = [(Kind.FORGET, 0), (Kind.RETRACT, 1), (Kind.CAPTURE, 2), (Kind.AMEND, 2)] * FLOOD
    liar.lane.write(
        [Plain(kind, shard, generation, 0, "", (), content) for kind, generation in kinds]
    )
    calls, reaches = [], Stored.reaches
    monkeypatch.setattr(Stored, "reaches", lambda *pair: calls.append(1) or reaches(*pair))
    owner.take(liar)
    assert owner.shard("target").content.body == "body of target"
    assert len(calls) < 5 * len(kinds)


def test_an_envelope_cannot_outgrow_the_limit_payload_by_payload():
    owner, liar = team(liar=Role.WRITER)
    payloads = [bytes([number]) * limits.MIB for number in range(5)]
    header = [1, liar.lane_id, liar.key, [liar.lane_id], [], [*map(entry_for, payloads)]]
    with pytest.raises(Rejected, match="size limit"):
        owner.lane.receive([signed(liar.lane.identity, header, [payloads[0], *[None] * 4])])


@pytest.mark.parametrize(
    "fields", [{"body": "é" * (limits.BODY_BYTES // 2 + 1)}, {"thread": "x" * 4097}]
)
def test_oversized_text_is_refused_at_the_source_and_ignored_on_arrival(fields, monkeypatch):
    owner, liar = team(liar=Role.WRITER)
    with pytest.raises(InvalidInput, match="size limit"):
        liar.capture("big", **fields)
    with monkeypatch.context() as lying:
        lying.setattr("protocol.sealing._is_within_limits", lambda _: True)
        liar.capture("big", **fields)
    liar.capture("small")
    owner.take(liar)
    assert owner.titles() == ["small"]
