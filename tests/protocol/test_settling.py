"""Changes of role, and how long a key that is out can still revoke."""

import pytest

from lanes.index.summary import held_envelopes
from lanes.log import members
from protocol.errors import NotAllowed
from protocol.facts import Revoke, Role, SetRole
from tests.protocol.test_roster import backdated, names
from tests.sim.node import DAY, team
from tests.sim.wire import sync


def role_of(node, other):
    return node.lane.roster.members[other.key].role


@pytest.mark.parametrize(("days", "left"), [(6, []), (8, ["owner"])])
def test_a_removed_admin_can_contest_for_seven_days(days, left):
    owner, old = team(old=Role.ADMIN)
    owner.revoke(old)
    owner.clock += days * DAY
    owner.lane.receive([backdated(old, Revoke(owner.key))])
    owner.clock -= 400 * DAY
    owner.restart()
    assert (names(owner), owner.lane.roster.contested) == (left, not left)


def test_a_reader_invited_after_a_revoke_cannot_carry_the_old_key_in():
    owner, old = team(old=Role.ADMIN)
    owner.capture("kept")
    owner.revoke(old)
    reader = owner.invite("reader", Role.READER)
    sync(reader, owner)
    reader.lane.receive([backdated(old, Revoke(owner.key))])
    sync(reader, owner)
    assert owner.titles() == reader.titles() == ["kept"]
    assert [held.facts for held in held_envelopes(owner.lane)] == [["revokes owner"]]


def test_a_late_revoke_is_reported_and_an_admin_can_accept_it():
    owner, thief, third = team(thief=Role.ADMIN, third=Role.ADMIN)
    thief.revoke(owner)
    third.take(thief)
    third.clock += 8 * DAY
    owner.revoke(thief)
    sync(owner, third)
    assert [key for key, _ in third.lane.roster.late_revokes] == [thief.key]
    assert names(third) == ["thief", "third"]
    third.take(owner)
    third.accept_all()
    assert names(third) == ["third"]


def test_a_removed_device_cannot_make_a_node_keep_more_and_more_notices():
    owner, gone, third = team(gone=Role.ADMIN, third=Role.READER)
    owner.revoke(gone)
    for _ in range(5):
        gone.revoke(third)
        sync(gone, owner)
    assert len(owner.lane.membership.notices) == 1


@pytest.mark.parametrize("role", [Role.WRITER, Role.READER, Role.KEEPER])
def test_lowering_keeps_what_was_written_and_whom_it_invited(role):
    owner, second = team(second=Role.ADMIN)
    second.capture("before")
    second.invite("friend", Role.READER)
    owner.take(second)
    second.invite("unseen", Role.ADMIN)
    second.capture("unseen")
    owner.set_role(second, role)
    owner.take(second)
    assert (names(owner), role_of(owner, second)) == (["friend", "owner", "second"], role)
    assert owner.titles() == ["before", "unseen"][: 1 + (role == Role.WRITER)]
    owner.accept_all()
    assert (owner.titles(), len(names(owner))) == (["before", "unseen"], 3)


def test_a_keeper_gets_no_new_key_until_it_is_raised_again():
    owner, other = team(other=Role.WRITER)
    owner.capture("old")
    owner.set_role(other, Role.KEEPER)
    owner.capture("new")
    sync(other, owner)
    assert other.titles() == ["old"]
    with pytest.raises(NotAllowed, match="keeper"):
        other.capture("reply")
    owner.set_role(other, Role.ADMIN)
    sync(other, owner)
    other.capture("reply")
    other.invite("friend", Role.READER)
    sync(other, owner)
    assert (owner.titles(), len(names(owner))) == (["new", "old", "reply"], 3)
    assert other.state() == owner.state()


def test_raising_a_writer_does_not_widen_its_old_forgets():
    owner, writer = team(writer=Role.WRITER)
    for node in (owner, writer):
        node.capture("both wrote this")
    writer.forget("both wrote this")
    owner.take(writer)
    owner.set_role(writer, Role.ADMIN)
    assert owner.titles() == ["both wrote this"]


def test_admins_that_lower_each_other_contest_the_lane():
    owner, thief = team(thief=Role.ADMIN)
    owner.set_role(thief, Role.READER)
    thief.set_role(owner, Role.READER)
    owner.take(thief)
    assert {role_of(owner, owner), role_of(owner, thief)} == {Role.READER}
    assert owner.lane.roster.contested


def test_an_admin_lowered_long_ago_can_leave_but_not_revoke_or_raise_itself():
    owner, old = team(old=Role.ADMIN)
    owner.set_role(old, Role.WRITER)
    old.take(owner)
    owner.clock += 8 * DAY
    old.lane.state(Revoke(owner.key), SetRole(old.key, Role.ADMIN))
    owner.take(old)
    assert (names(owner), role_of(owner, old)) == (["old", "owner"], Role.WRITER)
    old.lane.state(Revoke(old.key))
    owner.take(old)
    assert names(owner) == ["owner"]


def test_nobody_changes_its_own_role():
    owner, _ = team(other=Role.ADMIN)
    with pytest.raises(NotAllowed, match="its own role"):
        members.set_role(owner.lane, owner.key, Role.READER)
