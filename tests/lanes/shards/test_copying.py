import pytest

from lanes.log import entering, members
from lanes.log.lanes import PERSONAL
from lanes.shards import absorbing, copying
from protocol.entries import Kind
from protocol.errors import Rejected
from protocol.facts import Admit, Revoke, Role
from protocol.pairing import Terms, Welcome
from protocol.primitives import Identity, encode
from tests.sim.node import DAY, Node, PowerCut, fingerprint, team
from tests.sim.nonsense import signed
from tests.sim.wire import sync


def by_title(node):
    return {shard["title"]: shard for shard in node.state().values()}


def laptops():
    a, b = Node.founder("a", lane=PERSONAL), Node.founder("b", lane=PERSONAL)
    a.capture("of a", "of both", "b forgot")
    b.capture("of b", "of both", "b forgot", "retracted", "revived", event_time=5)
    b.annotate("of b", Kind.AMEND, body="a note")
    b.annotate("of b", Kind.MARK, body="useful")
    b.annotate("of b", Kind.LINK, kind="about", target=fingerprint("of both"))
    b.annotate("retracted", Kind.RETRACT)
    b.forget("b forgot", "revived")
    b.capture("revived", revive=True)
    b.erase()
    return a, b


def share(node, name, lane):
    return [found.status for found in copying.copy([node.trail(name)], lane, links=False)]


def test_a_first_pairing_carries_history_times_and_tombstones_then_erases_the_old_lane():
    a, b = laptops()
    before, learned, old = by_title(b), b.shard("of b").learned, b.lane
    b.clock += DAY
    sync(a.invite(b, Role.ADMIN), a)
    b.finish_copying()
    while b.log.erase_some_of(old):
        pass
    sync(a, b)
    assert a.state() == b.state()
    assert {title: shard for title, shard in by_title(a).items() if title != "of a"} == before
    assert b.shard("of b").learned == learned
    assert a.capture("b forgot") == ["forgotten"]
    assert [found.lane for found in b.key_file.keys.memberships] == [a.lane_id]
    assert b.db.execute("SELECT count(*) FROM entry").fetchone() == (b.lane.entries,)


def test_a_copy_that_is_cut_short_and_repeated_writes_each_entry_once(monkeypatch):
    def pair(fuses):
        a, b = laptops()
        sync(a.invite(b, Role.ADMIN), a)
        for fuse in fuses:
            b.fuse = fuse
            with pytest.raises(PowerCut):
                b.finish_copying()
            b.restart()
        b.finish_copying()
        return by_title(b), b.lane.entries

    monkeypatch.setattr(absorbing, "STEP_ROWS", 2)
    assert pair([0, 1, 1]) == pair([])


def test_other_roles_add_a_lane_and_copy_nothing():
    a, b = laptops()
    sync(a.invite(b, Role.WRITER), a)
    assert (b.lane.name, b.lane.membership.absorbs) == ("personal@a", None)
    assert b.titles() == a.titles()


def test_a_removed_device_comes_back_under_a_new_key_with_what_it_had():
    owner, laptop = team(laptop=Role.WRITER)
    old_key = laptop.key
    owner.revoke(laptop)
    owner.capture("new")
    sync(owner.invite(laptop, Role.WRITER), owner)
    assert (laptop.titles(), laptop.lane.role) == (["new"], Role.WRITER)
    assert laptop.key != old_key


def test_an_outsiders_invitation_cannot_take_over_a_lane_held_already():
    owner = Node.founder("owner")
    outsider, seed, key = Identity(bytes(32)), bytes([1]) * 32, owner.key
    admit = encode(Admit(Identity(seed).public, Role.ADMIN, "owner"))
    forged = signed(outsider, [1, owner.lane_id, outsider.public, [owner.lane_id], [admit], []])
    welcome = Welcome([], [(forged.header, forged.signature)], [(outsider.public, "x", Role.ADMIN)])
    terms = Terms("x", outsider.public, owner.lane_id, "team", Role.ADMIN, 0)
    with pytest.raises(Rejected, match="no admit"):
        entering.enter(owner.log, terms, seed, welcome)
    assert owner.key == key


def test_a_newcomer_whose_admit_was_lost_to_a_restore_still_gets_listed():
    owner = Node.founder("owner")
    snapshot = owner.snapshot()
    newcomer = owner.invite("newcomer", Role.READER)
    owner.restore(snapshot)
    sync(newcomer, owner)
    assert members.find_member(owner.lane, "newcomer").key == newcomer.key


def test_sharing_is_repeatable_and_leaves_links_and_tombstones_behind():
    _, b = laptops()
    personal, shared = b.lane_id, b.log.create("shared", "b")
    b.lane_id = shared.id
    b.capture("revived", tags=["theirs"])
    b.lane_id = personal
    assert [share(b, "of b", shared) for _ in range(2)] == [["created"], ["duplicate"]]
    assert share(b, "revived", shared) == ["duplicate"]
    b.lane_id = shared.id
    copied = by_title(b)
    assert (copied["of b"]["notes"], copied["of b"]["links"]) == (["a note"], [])
    assert copied["revived"]["tags"] == ["theirs"]


def test_a_writer_cannot_share_its_way_past_an_admins_tombstone():
    owner, (_, b) = Node.founder("owner"), laptops()
    owner.capture("revived")
    owner.forget("revived")
    personal = b.lane_id
    sync(owner.invite(b, Role.WRITER), owner)
    shared, b.lane_id = b.lane, personal
    assert share(b, "revived", shared) == ["forgotten"]


def test_a_fork_does_not_widen_a_writers_verbs():
    owner, writer = team(writer=Role.WRITER)
    for node in (owner, writer):
        node.capture("forgot", "retracted")
    writer.forget("forgot")
    writer.annotate("retracted", Kind.RETRACT)
    owner.take(writer)
    before = by_title(owner)
    owner.fork()
    assert by_title(owner) == before
    assert [shard["retracted"] for shard in before.values()] == [False, False]


def test_a_fork_without_the_thief_undoes_the_contest():
    owner, thief = team(thief=Role.ADMIN)
    owner.capture("old")
    thief.capture("honest")
    owner.take(thief)
    thief.take(owner)
    thief.forget("old")
    thief.capture("planted")
    thief.revoke(owner)
    owner.revoke(thief)
    owner.capture("new")
    owner.take(thief)
    assert owner.titles() == ["honest", "old"]
    owner.fork(without=thief)
    assert (owner.titles(), len(owner.lane.roster.members)) == (["honest", "new", "old"], 1)
    assert owner.trail("honest").device(owner.shard("honest").capture) == "thief"


def test_a_fork_survives_a_backdated_revoke_of_the_founder():
    owner, thief, third = team(thief=Role.ADMIN, third=Role.ADMIN)
    owner.capture("of owner")
    third.take(owner)
    third.capture("of third")
    header = [1, thief.lane_id, thief.key, thief.ids()[1:2], [encode(Revoke(owner.key))], []]
    third.lane.receive([signed(thief.lane.identity, header)])
    third.revoke(thief)
    assert third.titles() == []
    third.fork(without=thief)
    assert third.titles() == ["of owner", "of third"]
