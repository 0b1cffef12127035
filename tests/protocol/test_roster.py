import pytest

from lanes.log import members
from protocol.errors import NotAllowed, Rejected
from protocol.facts import Accept, Admit, Key, Revoke, Role
from protocol.keyring import box_key
from protocol.primitives import Identity, encode
from protocol.sealing import key_id
from tests.sim.node import Node, team
from tests.sim.nonsense import signed
from tests.sim.wire import sync


def names(node):
    return sorted(member.name for member in node.lane.roster.members.values())


def backdated(node, *facts):
    """Signed as if nothing had happened since the lane was made."""
    lane = node.lane
    return signed(lane.identity, [1, lane.id, node.key, [lane.id], [*map(encode, facts)], []])


def key_envelopes(node):
    return len({envelope.id for envelope, _ in node.lane.roster.facts(Key)})


def test_what_a_revoke_had_not_seen_is_held_until_accepted():
    owner, writer = team(writer=Role.WRITER)
    writer.capture("before")
    owner.take(writer)
    writer.capture("after")
    owner.revoke(writer)
    owner.take(writer)
    assert (owner.titles(), len(owner.held())) == (["before"], 1)
    owner.accept_all()
    assert (owner.titles(), owner.held(), names(owner)) == (["after", "before"], [], ["owner"])


def test_a_late_revoke_takes_back_what_was_in_effect():
    owner, writer, reader = team(writer=Role.WRITER, reader=Role.READER)
    writer.capture("after")
    reader.take(writer)
    assert reader.titles() == ["after"]
    owner.revoke(writer)
    reader.take(owner)
    reader.restart()
    assert (reader.titles(), len(reader.held())) == ([], 1)


def test_a_member_whose_admit_is_held_is_held():
    owner, thief = team(thief=Role.ADMIN)
    friend = thief.invite("friend", Role.WRITER)
    sync(friend, thief)
    friend.capture("planted")
    owner.revoke(thief)
    owner.take(friend)
    assert (owner.titles(), names(owner)) == ([], ["owner"])
    owner.accept_all()
    assert (owner.titles(), names(owner)) == (["planted"], ["friend", "owner"])


def test_admins_that_revoke_each_other_are_both_out():
    owner, thief, witness = team(thief=Role.ADMIN, witness=Role.READER)
    owner.revoke(thief)
    thief.revoke(owner)
    witness.take(owner, thief)
    assert (names(witness), witness.lane.roster.contested) == (["witness"], True)


def test_two_admins_revoking_one_member_contest_nothing():
    owner, second, writer = team(second=Role.ADMIN, writer=Role.WRITER)
    owner.revoke(writer)
    second.revoke(writer)
    owner.take(second)
    assert (names(owner), owner.lane.roster.contested) == (["owner", "second"], False)


def test_a_writers_roster_facts_do_nothing():
    owner, writer, gone = team(writer=Role.WRITER, gone=Role.WRITER)
    gone.capture("held")
    owner.revoke(gone)
    owner.take(gone)
    stranger = Identity(bytes(32)).public
    writer.lane.state(Admit(stranger, Role.ADMIN, "x"), Revoke(owner.key), Accept(owner.held()))
    owner.take(writer)
    assert (names(owner), owner.titles()) == (["owner", "writer"], [])


@pytest.mark.parametrize("role", [Role.READER, Role.KEEPER])
def test_readers_and_keepers_are_refused_at_both_ends(role):
    owner, other = team(other=role)
    with pytest.raises(NotAllowed, match=role.name.lower()):
        other.capture("note")
    with pytest.raises(Rejected, match="never admitted to write"):
        owner.lane.receive([backdated(other)])


def test_a_revoke_overrides_a_backdated_leaving():
    thief, second = team(second=Role.ADMIN)
    second.capture("mine")
    second.lane.receive([backdated(thief, Revoke(thief.key))])
    assert (names(second), second.titles()) == ([], [])
    second.revoke(thief)
    assert (names(second), second.titles()) == (["second"], ["mine"])


def test_names_cannot_carry_control_characters():
    owner = Node.founder("owner")
    owner.lane.state(Admit(Identity(bytes(32)).public, Role.READER, "a\x1b[2J\nb"))
    assert names(owner) == ["a\ufffd[2J\ufffdb", "owner"]


def test_a_key_is_admitted_once():
    owner, writer = team(writer=Role.WRITER)
    with pytest.raises(NotAllowed):
        members.admit(owner.lane, writer.key, "again", Role.ADMIN)


def test_a_revoke_brings_one_new_key_for_all_who_may_read():
    owner, writer, keeper, gone = team(writer=Role.WRITER, keeper=Role.KEEPER, gone=Role.READER)
    old = owner.lane.sealing_key()
    owner.revoke(gone)
    for node in (writer, keeper, gone):
        node.take(owner)
    assert writer.lane.sealing_key() == owner.lane.sealing_key() != old
    assert [len(node.lane.keys) for node in (writer, keeper, gone)] == [2, 0, 1]


def test_a_key_must_follow_every_revoke():
    owner, second, x, y = team(second=Role.ADMIN, x=Role.READER, y=Role.READER)
    owner.revoke(x)
    second.revoke(y)
    owner.take(second)
    owner.capture("new")
    for gone in (x, y):
        gone.take(owner)
        assert gone.titles() == []


def test_a_key_made_before_a_revoke_is_not_used_even_if_no_box_shows_a_leak():
    owner, writer = team(writer=Role.WRITER)
    gone = owner.invite("gone", Role.READER)
    key = bytes(range(32))
    for _ in range(5):
        writer.lane.state(Key(key_id(key), True, [(writer.key, box_key(key, writer.key))]))
    owner.lane.state(Revoke(gone.key))
    writer.take(owner)
    assert writer.lane.sealing_key() != key


@pytest.mark.parametrize("suffix", [None, bytes(16)])
def test_an_old_key_cannot_be_passed_off_as_new(suffix):
    owner, writer, gone = team(writer=Role.WRITER, gone=Role.READER)
    old = owner.lane.sealing_key()
    owner.revoke(gone)
    writer.take(owner)
    writer.lane.state(Key(key_id(old)[:16] + (suffix or key_id(old)[16:]), True, []))
    owner.take(writer)
    assert owner.lane.sealing_key() != old


def test_a_keeper_promoted_by_a_thief_cannot_choose_the_key():
    owner, thief, keeper = team(thief=Role.ADMIN, keeper=Role.KEEPER)
    owner.revoke(thief)
    thief.lane.state(Admit(keeper.key, Role.WRITER, "keeper"))
    keeper.take(thief, owner)
    key = bytes(range(32))
    keeper.lane.state(Key(key_id(key), True, [(owner.key, box_key(key, owner.key))]))
    owner.take(keeper)
    assert key in owner.lane.keys.values()
    assert owner.lane.sealing_key() != key


def test_a_false_box_does_not_shut_a_member_out():
    owner, liar, reader = team(liar=Role.WRITER, reader=Role.READER)
    key = bytes(range(32))
    boxes = [(owner.key, box_key(key, owner.key)), (reader.key, bytes(80))]
    liar.lane.state(Key(key_id(key), True, boxes))
    owner.take(liar)
    owner.capture("for all")
    reader.take(owner)
    assert (owner.lane.sealing_key(), reader.titles()) == (key, ["for all"])


def test_a_member_admitted_during_a_rotation_is_sent_the_key_once():
    owner, second, gone = team(second=Role.ADMIN, gone=Role.READER)
    newcomer = second.invite("newcomer", Role.READER)
    owner.revoke(gone)
    owner.capture("new")
    owner.take(second)
    sent = key_envelopes(owner)
    for node in (second, newcomer):
        node.take(owner)
    assert (newcomer.titles(), key_envelopes(second)) == (["new"], sent)
