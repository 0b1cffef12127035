from collections import Counter

import pytest

from lanes.log.lane import Lane
from protocol import generations
from protocol.entries import Kind
from protocol.merge import Stored
from tests.sim.checks import Broken, simulate
from tests.sim.story import Story

SEEDS, PER_TEST = 240, 60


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


@pytest.mark.parametrize(
    ("sabotage", "promise"),
    [
        (trust_a_counter, "members hold equal state|honest nodes do not refuse each other"),
        (never_change_the_key, "a removed member opens nothing new"),
        (forget_only_the_past, "nothing forgotten is back|what is forgotten is erased"),
        (forget_only_the_generations_seen, "a racing revival is erased"),
    ],
)
def test_the_checks_notice_a_broken_rule(sabotage, promise, monkeypatch):
    sabotage(monkeypatch)
    with pytest.raises(Broken, match=promise):
        for seed in range(SEEDS):
            simulate(seed)
