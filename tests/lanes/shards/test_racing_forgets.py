"""An admin's forget against what others wrote before they had heard of it."""

from itertools import permutations

import pytest

from lanes.shards import copying, writing
from protocol.entries import Content, Kind
from protocol.errors import NotAllowed
from protocol.facts import Role
from protocol.sealing import Plain
from tests.sim.node import fingerprint, team


def texts(node):
    """How many payloads are left, tombstones aside."""
    node.erase()
    return node.db.execute("SELECT count(payload) FROM entry WHERE kind != 4").fetchone()[0]


def notes(node):
    return [note.opened.content.body for note in node.shard("leak").amendments]


def withdraw(node, how):
    return node.forget("leak") if how == "forget" else node.annotate("leak", Kind.RETRACT)


def race(how, role=Role.WRITER):
    owner, racer, keeper = team(racer=role, keeper=Role.KEEPER)
    racer.capture("leak")
    owner.take(racer)
    owner.forget("leak")
    for _ in range(3):
        withdraw(racer, how)
        assert racer.capture("leak", revive=True, tags=["raced"]) == ["created"]
    racer.annotate("leak", Kind.AMEND, body="raced")
    return owner, racer, keeper


@pytest.mark.parametrize(
    ("how", "role"), [("forget", Role.WRITER), ("retract", Role.WRITER), ("retract", Role.ADMIN)]
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_racing_revival_is_erased_by_every_member(how, role, order):
    owner, racer, keeper = race(how, role)
    keeper.take(*(owner, racer)[::order])
    for node in (owner, racer, keeper):
        node.take(keeper)
        assert (texts(node), node.titles(), [*node.lane.incomplete]) == (0, [], [])


def test_the_admins_later_revival_and_what_follows_it_outlive_the_race_in_any_order():
    owner, racer, keeper = race("forget")
    follower = owner.invite("follower", Role.WRITER)
    sent = [owner.envelopes(), racer.envelopes()]
    owner.capture("leak", revive=True)
    follower.take(owner)
    follower.annotate("leak", Kind.AMEND, body="afterwards")
    for order in permutations([*sent, follower.envelopes()]):
        for node in (keeper.clone("a keeper"), racer.clone("a writer")):
            for envelopes in order:
                node.lane.receive(envelopes)
                node.erase()
            assert (texts(node), [*node.lane.incomplete]) == (2, [])
        assert (notes(node), list(node.shard("leak").tags)) == (["afterwards"], [])


def test_a_held_tombstone_does_not_lift_a_writer_out_of_the_next_ones_reach():
    owner, writer, thief = team(writer=Role.WRITER, thief=Role.ADMIN)
    writer.capture("leak")
    owner.take(writer)
    thief.take(writer)
    thief.forget("leak")
    thief.capture("leak", revive=True)
    owner.revoke(thief)
    writer.take(owner, thief)
    writer.forget("leak")
    assert writer.capture("leak", revive=True) == ["created"]
    owner.forget("leak")
    writer.take(owner)
    assert texts(writer) == 1  # the thief's revival, which an admin may yet accept


def test_only_an_admin_revives_past_the_end_of_an_era():
    owner, writer = team(writer=Role.WRITER)
    writer.capture("leak")
    content = Content(fingerprint=fingerprint("leak"))
    last = Plain(Kind.FORGET, writer.trail("leak").id, 65_535, 0, "", (), content)
    writing.write_new(writer.lane, [last])
    with pytest.raises(NotAllowed, match="admin"):
        writer.capture("leak", revive=True)
    owner.take(writer)
    assert owner.capture("leak", revive=True) == ["created"]


@pytest.mark.parametrize(("role", "has_heard"), [(Role.WRITER, False), (Role.ADMIN, True)])
def test_a_revival_in_another_lane_is_not_shared_past_a_forget(role, has_heard):
    owner, sharer = team(sharer=role)
    owner.capture("leak")
    sharer.take(owner)
    owner.forget("leak")
    if has_heard:
        sharer.take(owner)
    shared = sharer.lane
    sharer.lane_id = sharer.log.create("own", "sharer").id
    sharer.capture("leak")
    sharer.forget("leak")
    sharer.capture("leak", revive=True)
    copying.copy([sharer.trail("leak")], shared, links=False)
    sharer.lane_id = shared.id
    owner.take(sharer)
    assert (texts(owner), owner.titles()) == (0, [])


def test_a_shard_that_was_revived_in_both_lanes_is_shared_with_its_amendments():
    [owner] = team()
    shared = owner.lane
    for lane in (shared, owner.log.create("own", "owner")):
        owner.lane_id = lane.id
        owner.capture("leak")
        owner.forget("leak")
        owner.capture("leak", revive=True)
    owner.annotate("leak", Kind.AMEND, body="afterwards")
    copying.copy([owner.trail("leak")], shared, links=False)
    owner.lane_id = shared.id
    assert notes(owner) == ["afterwards"]


@pytest.mark.parametrize("kind", [Kind.AMEND, Kind.RETRACT, Kind.VERIFY, Kind.MARK])
def test_a_lowered_admin_cannot_put_text_beyond_a_forget_that_it_has_not_heard_of(kind):
    owner, lowered = team(lowered=Role.ADMIN)
    owner.capture("leak")
    lowered.take(owner)
    lowered.forget("leak")
    owner.set_role(lowered, Role.WRITER)
    lowered.take(owner)
    assert lowered.titles() == ["leak"]
    owner.forget("leak")

    with pytest.raises(NotAllowed, match="use another device"):
        lowered.annotate("leak", kind, body="raced")
    lowered.take(owner)
    assert texts(lowered) == 0
