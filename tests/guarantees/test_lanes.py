"""Key changes and the borders between lanes, on real logs."""

import pytest

from protocol.envelopes import sign
from protocol.errors import Rejected
from protocol.facts import Role
from tests.sim.node import team


@pytest.mark.parametrize("author", ["revoker", "bystander"])
def test_a_removed_member_cannot_open_what_follows_even_if_it_gets_the_envelopes(author):
    owner, writer, removed = team(writer=Role.WRITER, removed=Role.WRITER)
    node = owner if author == "revoker" else writer
    node.capture("before")
    owner.take(writer)
    owner.revoke(removed)
    writer.take(owner)
    node.capture("after")
    removed.take(node)
    assert removed.shard("before").content.body == "body of before"
    assert [entry.plain for entry in removed.trail("after").entries] == [None]


def test_the_key_after_a_revoke_does_not_follow_from_anything_that_came_before():
    owner, removed = team(removed=Role.WRITER)
    twin, old_keys = owner.clone("twin"), set(owner.lane.keys.values())
    for node in (owner, twin):
        node.revoke(removed)
    assert len({owner.lane.sealing_key(), twin.lane.sealing_key()} - old_keys) == 2


def test_an_envelope_signed_for_another_lane_is_refused_even_from_an_admin():
    owner, reader = team(reader=Role.READER)
    heads = [*reader.lane.heads.values()]
    astray, proper = (sign(owner.lane.identity, lane, heads) for lane in (bytes(32), owner.lane_id))
    with pytest.raises(Rejected, match="another lane"):
        reader.lane.receive([astray.envelope])
    reader.lane.receive([proper.envelope])
    assert reader.lane.absent([astray.id, proper.id]) == [astray.id]
