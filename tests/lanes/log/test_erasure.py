from lanes.log import erasure
from lanes.shards import reviving, writing
from lanes.system.database import truncate_journal
from protocol.entries import Content, Kind
from protocol.facts import Role
from protocol.generations import LAST_GENERATION
from protocol.sealing import Plain
from tests.sim.node import DAY, Node, fingerprint, team
from tests.sim.wire import sync

MANY = [f"shard {number:03}" for number in range(130)]


def stored(node):
    """How many captures still have their payloads."""
    return node.db.execute("SELECT count(payload) FROM entry WHERE kind = 1").fetchone()[0]


def mass_forget(**roles):
    owner, thief, *others = team(thief=Role.ADMIN, **roles)
    owner.capture(*MANY)
    thief.take(owner)
    thief.forget(*MANY)
    return owner, thief, *others


def forge_tombstones(thief, generation):
    thief.lane.write(
        [
            Plain(
                Kind.FORGET,
                writing.id_in(thief.lane, mark),
                generation,
                0,
                "",
                (),
                Content(fingerprint=mark),
            )
            for mark in map(fingerprint, MANY)
        ]
    )


def rescue(node):
    reviving.rescue(node.lane, erasure.braked_rows(node.lane))
    node.erase()


def stripped(node):
    envelopes = node.envelopes()
    for envelope in envelopes:
        envelope.payloads = [None] * len(envelope.payloads)
    return envelopes


def test_a_forgotten_title_is_in_no_file(tmp_path):
    node = Node.founder("owner", path=tmp_path / "log.db")
    node.capture("a telling title", "another")
    node.forget("a telling title")
    node.erase()
    assert truncate_journal(node.db)
    files = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"another" in files
    assert b"a telling title" not in files
    assert b"body of" not in files


def test_keepers_erase_and_a_late_peer_brings_nothing_back():
    owner, late, keeper = team(late=Role.WRITER, keeper=Role.KEEPER)
    owner.capture("secret")
    late.capture("secret")
    keeper.take(owner)
    owner.forget("secret")
    for node in (owner, keeper):
        node.take(owner, late)
        node.erase()
        assert (stored(node), node.titles(), [*node.lane.incomplete]) == (0, [], [])
    assert owner.capture("secret") == ["forgotten"]


def test_a_mass_forget_is_hidden_at_once_and_erased_after_a_week():
    owner, thief = mass_forget()
    thief.erase()
    owner.take(thief)
    owner.erase()
    assert (stored(thief), stored(owner), owner.titles()) == (0, 30, [])
    owner.clock += 7 * DAY - 1000
    owner.restart()
    owner.erase()
    assert stored(owner) == 30
    owner.clock += 1000
    owner.erase()
    assert stored(owner) == 0


def test_the_allowance_comes_back_each_day():
    owner, other = team(other=Role.ADMIN)
    owner.capture(*MANY)
    other.take(owner)
    for names in (MANY[:90], MANY[90:]):
        other.forget(*names)
        owner.take(other)
        owner.clock += DAY + 1
    owner.erase()
    assert stored(owner) == 0


def test_confirming_releases_the_brake():
    owner, thief = mass_forget()
    owner.take(thief)
    erasure.release_brake(owner.lane, erasure.braked_rows(owner.lane))
    owner.erase()
    assert stored(owner) == 0


def test_a_rescue_restores_what_the_brake_caught_on_every_device():
    owner, thief, second = mass_forget(second=Role.ADMIN)
    owner.take(thief)
    second.take(owner)
    owner.erase()
    rescue(owner)
    second.take(owner)
    end = second.lane.end
    rescue(second)
    assert len(owner.titles()) == 30
    assert (second.state(), second.lane.end) == (owner.state(), end)


def test_a_rescue_survives_more_tombstones_and_the_last_generation():
    for generation in (0, 5, LAST_GENERATION):
        owner, thief = mass_forget()
        owner.take(thief)
        owner.erase()
        forge_tombstones(thief, generation)
        owner.take(thief)
        rescue(owner)
        assert len(owner.titles()) == 30


def test_a_rescue_keeps_text_that_a_thief_wrote_over():
    owner, thief = mass_forget()
    thief.capture(*MANY, revive=True, body="junk")
    owner.take(thief)
    rescue(owner)
    assert sum(shard["body"] != "junk" for shard in owner.state().values()) == 30


def test_a_rescue_does_not_renew_an_old_retraction(monkeypatch):
    monkeypatch.setattr(erasure, "DAILY_ALLOWANCE", 0)
    owner, thief = team(thief=Role.ADMIN)
    owner.capture("note")
    owner.annotate("note", Kind.AMEND, body="kept")
    owner.annotate("note", Kind.RETRACT)
    owner.capture("note", revive=True)
    before = owner.state()
    thief.take(owner)
    thief.forget("note")
    owner.take(thief)
    rescue(owner)
    assert owner.state() == before


def test_a_held_tombstone_erases_nothing_until_accepted():
    owner, thief = mass_forget()
    owner.revoke(thief)
    owner.take(thief)
    owner.erase()
    assert len(owner.titles()) == stored(owner) == 130
    owner.accept_all()
    owner.erase()
    assert (owner.titles(), stored(owner)) == ([], 30)


def test_a_contested_lane_stops_erasing_and_a_fork_saves_what_is_left():
    owner, thief = mass_forget()
    thief.revoke(owner)
    owner.take(thief)
    owner.erase()
    owner.revoke(thief)
    owner.clock += 30 * DAY
    owner.erase()
    assert (owner.lane.roster.contested, stored(owner)) == (True, 30)
    owner.fork(without=thief)
    assert len(owner.titles()) == 30


def test_what_a_tombstone_erased_before_it_was_held_is_fetched_again():
    owner, thief, witness = team(thief=Role.ADMIN, witness=Role.READER)
    owner.capture("note")
    thief.take(owner)
    thief.forget("note")
    witness.take(thief)
    witness.erase()
    owner.revoke(thief)
    assert stored(witness) == 0
    sync(witness, owner)
    assert witness.titles() == ["note"]


def test_a_missing_payload_is_counted_asked_for_once_and_passed_on_when_it_comes():
    owner, relay, reader = team(relay=Role.KEEPER, reader=Role.READER)
    owner.capture("note")
    relay.lane.receive(stripped(owner))
    wire = sync(reader, relay)
    assert (reader.titles(), [*reader.lane.incomplete]) == ([], owner.ids()[-1:])
    assert sum(b"want" in message for message in wire.sent[0]) == 2  # the envelope, then its gap
    end = relay.lane.end
    sync(relay, owner)
    assert relay.lane.end == end + 1
    sync(reader, relay)
    assert (reader.titles(), [*reader.lane.incomplete]) == (["note"], [])
    assert reader.db.execute("SELECT count(*) FROM revisit").fetchone() == (1,)
