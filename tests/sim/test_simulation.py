from collections import Counter

import pytest

from lanes.log import copies, recovering, recovery
from lanes.log.lane import Appender, Lane
from lanes.log.past import Past, Suggestion
from protocol import generations, notices, settling
from protocol.entries import Kind
from protocol.keyring import box_key, unbox_key
from protocol.merge import Stored
from protocol.recovery import open_label
from tests.sim.checks import simulate
from tests.sim.loss import Loss
from tests.sim.promises import Broken
from tests.sim.story import Story

SEEDS, PER_TEST = 180, 60


@pytest.mark.parametrize("first", range(0, SEEDS, PER_TEST))
def test_the_promises_hold(first):
    reached = Counter()
    for seed in range(first, first + PER_TEST):
        try:
            reached += simulate(seed)
        except Exception as error:
            error.add_note(f"replay with: python -m tests.sim --first {seed} --seeds 1")
            raise
    for event in ("forget", "revive", "lie", "writes after a revoke", "writes rolled back"):
        assert reached[event]
    for event in ("thefts that hid or changed shards", "lanes with changed roles", "recoveries"):
        assert reached[event]
    assert reached["pairs compared"] > PER_TEST


def test_a_seed_replays_byte_for_byte():
    def signed():
        story = Story(7)
        story.run()
        return list(story.envelopes), [node.lane.chain for node in story.nodes]

    assert signed() == signed()


def trust_a_counter(monkeypatch):
    monkeypatch.setattr(Lane, "has_cursor", lambda *_: True)


def never_change_the_key(monkeypatch):
    monkeypatch.setattr(Lane, "sealing_key", lambda lane: next(iter(lane.keys.values())))


def forget_only_the_past(monkeypatch):
    reaches = Stored.reaches

    def reaches_back(verb, other):
        return reaches(verb, other) and (verb.kind != Kind.FORGET or other.rank < verb.rank)

    monkeypatch.setattr(Stored, "reaches", reaches_back)


def forget_only_the_generations_seen(monkeypatch):
    def highest(entries, *_):
        return max(entry.generation for entry in entries)

    monkeypatch.setattr(generations, "of_forget", highest)


def fork_the_present(monkeypatch):
    monkeypatch.setattr(Past, "_includes", lambda *_: True)


def believe_a_thiefs_dates(monkeypatch):
    monkeypatch.setattr(Past, "_without_backdating", lambda _, roster: roster)


def let_a_thief_rewrite(monkeypatch):
    monkeypatch.setattr(Past, "undo", lambda _, trail: trail)


def suggest_the_first_moment(monkeypatch):
    monkeypatch.setattr("lanes.log.past.suggest", lambda *_: Suggestion([], 1))


def let_the_seven_days_run_out(monkeypatch):
    monkeypatch.setattr(Appender, "_stop_the_clock", lambda _: None)


def listen_to_members_alone(monkeypatch):
    hear = Lane.hear
    monkeypatch.setattr(Lane, "hear", lambda lane, told: lane.roster.removed or hear(lane, told))


def never_settle(monkeypatch):
    monkeypatch.setattr(settling, "settle_by_time", lambda roster, _: roster.settled)


def tell_a_newcomer_nothing(monkeypatch):
    monkeypatch.setattr(settling, "for_newcomer", lambda _: [])


def send_a_revoke_without_its_admits(monkeypatch):
    monkeypatch.setattr(notices, "admits_of", lambda *_: [])


@pytest.mark.parametrize(
    ("sabotage", "promise"),
    [
        (trust_a_counter, "members hold equal state|honest nodes do not refuse each other"),
        (never_change_the_key, "a removed member opens nothing new"),
        (forget_only_the_past, "nothing forgotten is back|what is forgotten is erased"),
        (forget_only_the_generations_seen, "a racing revival is erased"),
        (fork_the_present, "a fork gets back every shard"),
        (believe_a_thiefs_dates, "a fork gets back every shard"),
        (let_a_thief_rewrite, "a fork gets back every shard"),
        (suggest_the_first_moment, "the suggested moment keeps honest work"),
        (let_the_seven_days_run_out, "the brake holds"),
        (listen_to_members_alone, "a revoke is always heard"),
        (never_settle, "an old key can do nothing"),
        (tell_a_newcomer_nothing, "a newcomer agrees with its inviter"),
        (send_a_revoke_without_its_admits, "a revoked device finds out"),
    ],
)
def test_the_checks_notice_a_broken_rule(sabotage, promise, monkeypatch):
    sabotage(monkeypatch)
    with pytest.raises(Broken, match=promise):
        for seed in range(SEEDS):
            simulate(seed)


def cover_only_personal(monkeypatch):
    monkeypatch.setattr(recovery, "_may_cover", lambda lane: lane.name == "personal")


def keep_the_voucher_to_oneself(monkeypatch):
    monkeypatch.setattr(recovery, "_pass_on", lambda *_: None)


def leave_the_old_code_in(monkeypatch):
    monkeypatch.setattr(recovery, "_retire", lambda *_: None)


def obey_a_thiefs_revoke(monkeypatch):
    monkeypatch.setattr("protocol.recovery.before_ousting", lambda *_: None)


def give_an_ousted_code_everything(monkeypatch):
    monkeypatch.setattr(recovering, "fetchable", lambda lane, _: lane.arrivals_after(0, 10**9)[0])


def believe_any_label(monkeypatch):
    label = recovery.Label("personal", "anyone", 2**55)
    monkeypatch.setattr("protocol.recovery.open_label", lambda *given: open_label(*given) or label)


def box_alike_in_every_lane(monkeypatch):
    monkeypatch.setattr(Lane, "_box", lambda _, key, member: box_key(key, member))
    monkeypatch.setattr(recovering, "unbox_key", lambda *given: unbox_key(*given[:3]))


def go_on_sharing_a_key(monkeypatch):
    monkeypatch.setattr(copies, "take_own_keys", lambda *_: None)


@pytest.mark.parametrize(
    ("sabotage", "promise"),
    [
        (cover_only_personal, "a code gets everything back"),
        (keep_the_voucher_to_oneself, "a code gets everything back"),
        (leave_the_old_code_in, "a replaced code gets nothing"),
        (obey_a_thiefs_revoke, "a revoked code gets the past"),
        (give_an_ousted_code_everything, "a revoked code gets nothing new"),
        (believe_any_label, "a colleague cannot plant a lane"),
        (box_alike_in_every_lane, "a colleague gets no key of another lane"),
        (go_on_sharing_a_key, "a copy can shut its original out"),
    ],
)
def test_the_checks_notice_a_broken_recovery(sabotage, promise, monkeypatch):
    sabotage(monkeypatch)
    with pytest.raises(Broken, match=promise):
        for seed in range(SEEDS):
            Loss(seed).run()
