import random

import pytest

from lanes.shards import writing
from protocol.entries import Content, Kind, Sensitivity
from protocol.errors import NotAllowed, Rejected
from protocol.facts import Role
from protocol.merge import in_effect, merge
from protocol.sealing import Plain
from tests.sim.node import DAY, Node, fingerprint, team
from tests.sim.story import Story


def forge(node, kind, generation=0, **fields):
    """An entry that the node's own checks would have refused."""
    content = Content(fingerprint=fingerprint("it"), **fields)
    identifier = writing.id_in(node.lane, content.fingerprint)
    node.lane.write([Plain(kind, identifier, generation, 0, "it", (), content)])


def notes(node):
    return [note.opened.content.body for note in node.shard("it").amendments]


@pytest.fixture
def both():
    """An admin that has captured `it`, and a writer that has received it."""
    owner, writer = team(writer=Role.WRITER)
    owner.capture("it", body="the admin's")
    writer.take(owner)
    return owner, writer


@pytest.mark.parametrize("seed", range(10))
def test_any_delivery_order_with_repeats_gives_the_same_state(seed):
    story, rng = Story(seed), random.Random(seed)
    story.run()
    founder = story.nodes[0]
    envelopes = [e for node in story.nodes for e in node.envelopes()]
    # Each reader has every key and signs nothing, so it holds only what it is given.
    keys = [key for node in story.nodes for key in node.lane.keys.values()]
    states = []
    for attempt in range(3):
        reader = Node(f"reader {attempt}")
        reader.clock += rng.randint(-9000, 9000) * DAY
        reader.watch(founder.lane_id, keys)
        waiting = list({repr(envelope): envelope for envelope in envelopes}.values()) * 2
        while waiting:
            batch, waiting = rng.sample(waiting, len(waiting)), []
            for envelope in batch:
                try:
                    reader.lane.receive([envelope])
                except Rejected:
                    waiting.append(envelope)
            assert len(waiting) < len(batch)
        roster = reader.lane.roster
        states.append((reader.state(), roster.members, roster.contested, set(reader.held())))
    assert states[0] == states[1] == states[2]


def test_two_captures_merge_field_by_field():
    owner, writer = team(writer=Role.WRITER)
    owner.capture("it", body="short", tags=["a"], event_time=9, domain="kept")
    writer.capture("it", body="much longer", tags=["b"], event_time=5, sensitivity=1)
    owner.take(writer)
    shard = owner.shard("it")
    assert (shard.content.body, shard.tags, shard.event_time) == ("short", ["a", "b"], 5)
    assert (shard.sensitivity, shard.content.domain) == (Sensitivity.PRIVATE, "kept")


def test_a_duplicate_is_written_only_if_it_changes_something():
    node, written = Node.founder("owner"), []
    node.capture("it", body="text", event_time=9)
    for change in (
        {},
        {"event_time": 10},
        {"event_time": 8},
        {"body": "longer"},
        {"sensitivity": 2},
    ):
        before = node.lane.entries
        assert node.capture("it", **{"body": "text"} | change) == ["duplicate"]
        written.append(node.lane.entries - before)
    assert written == [0, 0, 1, 1, 1]
    assert node.shard("it").content.body == "longer"


def test_a_stated_time_beats_an_estimate_and_any_clock():
    node = Node.founder("owner")
    node.capture("it")
    node.capture("it", event_time=node.clock + DAY, estimated=True)
    node.capture("it", event_time=(stated := node.clock + 2 * DAY))
    assert node.shard("it").event_time == stated


def test_holding_a_payload_back_does_not_lay_a_secret_open(both):
    owner, writer = both
    owner.capture("it", sensitivity=Sensitivity.SECRET)
    stricter = owner.envelopes()[-1]
    stricter.payloads = [None]
    writer.lane.receive([stricter])
    assert writer.shard("it").sensitivity == Sensitivity.SECRET


def test_as_of_undoes_later_verbs_but_not_a_stricter_sensitivity_or_a_forget(both):
    owner, _ = both
    then = owner.clock
    owner.annotate("it", Kind.AMEND, body="later")
    owner.capture("it", sensitivity=Sensitivity.SECRET)
    owner.annotate("it", Kind.RETRACT)
    past = merge(owner.trail("it").entries, as_of=then)
    assert (past.amendments, past.retraction, past.sensitivity) == ([], None, Sensitivity.SECRET)
    assert merge(owner.trail("it").entries, as_of=then - DAY) is None
    owner.forget("it")
    assert merge(owner.trail("it").entries, as_of=then) is None


def test_a_copy_counts_once_and_a_reused_operation_id_hides_nothing(both):
    owner, writer = both
    forge(writer, Kind.AMEND, operation=b"same", body="the writer's")
    forge(writer, Kind.AMEND, operation=b"same", body="the admin's")
    owner.take(writer)
    forge(owner, Kind.AMEND, operation=b"same", body="the admin's")
    assert notes(owner) == ["the writer's", "the admin's"]
    forge(writer, Kind.RETRACT)
    owner.take(writer)
    assert notes(owner) == ["the admin's"]


@pytest.mark.parametrize("kind", [Kind.RETRACT, Kind.FORGET])
def test_a_writers_verbs_reach_only_its_own_entries(both, kind):
    owner, writer = both
    with pytest.raises(NotAllowed, match="another device wrote it"):
        writing.require_reach(writer.lane, writer.trail("it"), "forget")
    owner.annotate("it", Kind.AMEND, body="the admin's")
    writer.annotate("it", Kind.AMEND, body="the writer's")
    forge(writer, kind, generation=2**32 - 1)
    owner.take(writer)
    assert (owner.shard("it").retraction, notes(owner)) == (None, ["the admin's"])


def test_a_writer_can_amend_a_shard_that_outlived_its_forget(both):
    _, writer = both
    writer.capture("it", tags=["mine"])
    assert writer.forget("it") == 1
    writer.annotate("it", Kind.AMEND, body="afterwards")
    assert (notes(writer), list(writer.shard("it").tags)) == (["afterwards"], [])


def test_only_an_admin_revives_an_admins_tombstone(both):
    owner, writer = both
    owner.annotate("it", Kind.AMEND, body="before")
    owner.forget("it")
    writer.take(owner)
    with pytest.raises(NotAllowed, match="revive what an admin forgot"):
        writer.capture("it", revive=True)
    forge(writer, Kind.CAPTURE, generation=65_536)
    owner.take(writer)
    assert (owner.shard("it"), owner.capture("it")) == (None, ["forgotten"])
    assert owner.capture("it", revive=True) == ["created"]
    assert (owner.shard("it").generation, notes(owner)) == (65_536, [])


def test_an_unknown_kind_is_kept_and_has_no_effect(both):
    owner, writer = both
    before = owner.state()
    forge(writer, 99)
    owner.take(writer)
    entries = owner.trail("it").entries
    assert (len(entries), len(in_effect(entries)), owner.state()) == (2, 1, before)
