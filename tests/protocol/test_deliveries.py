"""Many envelopes in one message: what is stored must not depend on where a stream is cut."""

import pytest
from msgspec import structs

from protocol import channel, limits
from protocol.errors import Rejected
from protocol.facts import Role
from protocol.messages import Deliver, read_message, verify_ahead
from protocol.primitives import encode
from protocol.session import Session
from tests.sim.node import Node, team
from tests.sim.wire import Wire, sync

TITLES = [f"shard {number}" for number in range(7)]
SPOILERS = {
    "signature": lambda envelope: structs.replace(envelope, signature=bytes(64)),
    "digest": lambda envelope: structs.replace(envelope, payloads=[b"noise"]),
    "malformed": lambda envelope: structs.replace(envelope, header=b"noise"),
}


@pytest.fixture(params=[False, True], ids=["in turn", "ahead"])
def pair(request, monkeypatch):
    """An owner that has written its shards singly, and a reader that has none of them."""
    if request.param:
        receive = Session.receive
        monkeypatch.setattr(
            Session, "receive", lambda self, data, now: receive(self, data, now, verify_ahead(data))
        )
    owner, reader = team(reader=Role.READER)
    for title in TITLES:
        owner.capture(title)
    return owner, reader


def sync_through(change, reader, owner):
    """Sync through a relay that passes each list of envelopes to `change`."""

    def tamper(data):
        message = read_message(data)
        if isinstance(message, Deliver):
            message.envelopes = change(message.envelopes)
        return encode(message)

    wire = Wire(reader, owner)
    for _ in range(30):
        wire.step(0, 0.0)
        wire.step(1, 0.0, tamper=tamper)
    wire.close()
    return wire


@pytest.mark.parametrize("at_once", [1, 3, 512])
@pytest.mark.parametrize("place", [0, 4, 6])
@pytest.mark.parametrize("fault", SPOILERS)
def test_a_bad_envelope_is_rejected_even_below_good_ones(pair, monkeypatch, at_once, place, fault):
    monkeypatch.setattr(channel, "ENVELOPES_AT_ONCE", at_once)
    owner, reader = pair
    target = owner.envelopes()[place - len(TITLES)]

    def spoil(envelopes):
        return [SPOILERS[fault](each) if each == target else each for each in envelopes]

    assert sync_through(spoil, reader, owner).error.code == fault
    assert reader.titles() == TITLES[:place]
    assert sync(reader, owner).error is None
    assert reader.titles() == TITLES


def test_a_well_signed_envelope_still_needs_its_lane_and_its_parents(pair):
    owner, reader = pair
    astray = Node.founder("stranger").envelopes()
    assert sync_through(lambda sent: sent[::-1], reader, owner).error.code == "parents"
    assert sync_through(lambda sent: astray + sent, reader, owner).error.code == "lane"
    assert reader.titles() == []


def test_a_cursor_never_passes_an_envelope_that_was_left_out(pair):
    owner, reader = pair
    before = reader.lane.cursor_of(owner.key)
    assert sync_through(lambda sent: sent[:-1], reader, owner).error.code == "withheld"
    assert (reader.titles(), reader.lane.cursor_of(owner.key)) == (TITLES[:-1], before)


def test_a_malformed_message_is_rejected_ahead_too():
    with pytest.raises(Rejected, match="malformed"):
        verify_ahead(b"noise")


def test_envelopes_are_loaded_in_the_order_asked_until_they_fill_the_size():
    owner, other = Node.founder("owner"), Node.founder("other")
    owner.capture("one", "two")
    owner.capture("three")
    sent = owner.envelopes()[::-1]
    ids = [other.lane_id, *owner.ids()[::-1], bytes(32)]
    assert [len(envelope.payloads) for envelope in sent] == [1, 2, 0]
    assert owner.lane.load_some(ids, limits.MIB) == [None, *sent, None]
    assert owner.lane.load_some(ids, sent[0].size + 1) == [None, *sent[:2]]
