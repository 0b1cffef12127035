"""What comes first, and why."""

import pytest

from lanes.search.types import Link
from tests.lanes.search.scratch import DAY, NOW, at, document
from tests.model import needs_model

FILLER = [f"Unrelated remark number {n} on gardening" for n in range(20)]


@needs_model
def test_a_paraphrase_with_no_shared_word_is_found_by_vector(index):
    (car,) = index.add("The mechanic says the car needs a new gearbox")
    index.add(*FILLER)
    assert index.search.unembedded(index.reader) == 21
    index.settle()
    (hit,) = index.rank("automobile repair")
    assert (hit.shard, "keyword" in hit.signals, hit.signals["vector"] > 0) == (car, False, True)
    assert index.search.unembedded(index.reader) == 0


@needs_model
def test_an_amendment_is_found_by_vector_too(index):
    index.put(document(1, "Friday errands"), document(2, "The car needs a mechanic", shard=1))
    index.settle()
    assert index.find("automobile repair") == [1]


def test_scores_are_the_sum_of_their_signals_before_and_after_embedding(index):
    index.add("The cache is flushed nightly", "Flushing the toilet", "A cache of weapons")
    early = index.rank("when is the cache flushed")
    index.settle()
    late = index.rank("when is the cache flushed")
    assert [hit.score for hit in late] == pytest.approx([hit.score for hit in early], abs=1e-4)
    assert [sum(h.signals.values()) for h in late] == pytest.approx(
        [h.score for h in late], abs=1e-4
    )


def test_the_answer_follows_the_question_that_has_the_words(index):
    index.add(*FILLER, thread="garden")
    asked, answered = index.add(
        "Which queue broker?", "RabbitMQ. " + "It is proven. " * 30, thread="t"
    )
    hits = index.rank("queue broker")
    assert [hit.shard for hit in hits] == [asked, answered]
    assert {"neighbours", "reply"} <= hits[1].signals.keys()


def test_neighbours_follow_event_time_not_arrival(index):
    turns = [document(n + 1, body, thread="t", position=2 * n) for n, body in enumerate(FILLER)]
    index.put(*turns)
    index.find("gardening")
    index.put(document(50, "Which queue broker?", thread="t", position=21))
    assert set(index.find("broker")) == {50, 10, 11, 12, 13}
    index.remove(12)
    assert set(index.find("broker")) == {50, 10, 11, 13, 14}


def test_an_exact_token_beats_its_neighbours(index):
    long = "The port is 5432, and the port matters. " * 10
    ids = index.add(long, "port 5433?", long + "Yes.", thread="t")
    assert index.find("port 5433")[0] == index.find("5433")[0] == ids[1]


def test_the_exact_wording_beats_the_same_words_in_another_order(index):
    exact, _ = index.add("saw connection reset by peer", "peer reset by connection")
    assert index.find("connection reset by peer")[0] == exact


def test_a_shared_identifier_brings_in_a_shard_with_none_of_the_words(index):
    index.add(*FILLER)
    match, tied = index.add(
        "Checkout hangs inside acquire_ledger_lock", "acquire_ledger_lock: 30 s"
    )
    hits = index.rank("checkout hangs")
    assert [hit.shard for hit in hits] == [match, tied]
    assert hits[1].signals["graph"] > 0


def test_a_label_that_the_query_names_counts(index):
    labelled, _ = index.add("Decision: drop the old importer", "decision to drop the old importer")
    assert index.find("importer decision")[0] == labelled


def test_identical_bodies_appear_once_and_crowd_nothing_out(index):
    index.add(*["restart the gateway"] * 400)
    (other,) = index.add("Should the gateway ever fail, somebody has to drive there and look")
    assert index.find("restart gateway") == [400, other]


def test_a_named_date_prefers_its_shards(index):
    (march,) = index.add("Released the importer", event_time=at("2026-03-04T10:00"))
    (yesterday,) = index.add("Released the exporter", event_time=NOW - DAY)
    assert index.find("what was released on 4 March") == [march, yesterday]
    assert index.find("what was released yesterday") == [yesterday, march]
    assert index.find("what did we do in March 2026") == [march]


def test_the_working_domain_boosts_and_never_excludes(index):
    (shop,) = index.add("Build with make one", domain="shop")
    (blog,) = index.add("Build with make two", domain="blog")
    assert index.find("build", near_domain="shop") == [shop, blog]
    assert index.find("build", near_domain="blog") == [blog, shop]
    assert len(index.find("build", near_domain="elsewhere")) == 2


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        ({"useful": 1}, {}),
        ({}, {"wrong": 1}),
        ({"prior": 0.9}, {}),
        ({}, {"prior": 0.1}),
        ({"event_time": NOW}, {}),
        ({"verified_time": NOW}, {}),
    ],
)
def test_utility_orders_equal_matches(index, better, worse):
    index.put(document(1, "cache size 10", **better), document(2, "cache size 20", **worse))
    assert index.find("cache size") == [1, 2]


def test_accesses_are_counted_and_change_no_score(index):
    index.add("cache size 10", "cache size 20")
    before = index.rank("cache")
    with index.transaction() as db:
        index.search.note_access(db, [1, 1, 99])
    assert [index.search.accesses(index.reader, shard) for shard in (1, 2, 99)] == [2, 0, 0]
    assert index.rank("cache") == before


def test_expired_shards_rank_below_every_live_one(index):
    (live,) = index.add("Somewhere in this long and rambling note a token is mentioned", wrong=3)
    index.add(*(f"token rotation {n}" for n in range(300)), valid_until=NOW - 1)
    hits = index.rank("token rotation")
    assert hits[0].shard == live and hits[0].score > hits[1].score
    assert hits[1].signals["expired"] < 0
    assert live not in index.find("token rotation", now=NOW - DAY)


@pytest.mark.parametrize("stored_on_successor", [True, False])
def test_a_visible_successor_outranks_what_it_supersedes(index, stored_on_successor):
    old, new = document(1, "Sessions live in redis"), document(2, "Moved to memcached", lane=2)
    if stored_on_successor:
        new.links = [Link("supersedes", 1, NOW)]
    else:
        old.links = [Link("superseded_by", 2, NOW)]
    index.put(old, new)
    assert index.find("sessions redis") == [2, 1]
    for hidden in ({"lanes": [1]}, {"as_of": NOW - 1}):
        (hit,) = index.rank("sessions redis", **hidden)
        assert "superseded" not in hit.signals


def test_a_chain_of_successors_comes_newest_first(index):
    index.put(
        document(1, "Sessions live in redis"),
        document(2, "Moved to memcached", links=[Link("supersedes", 1, 0)]),
        document(3, "Cookies now", links=[Link("supersedes", 2, 0)]),
    )
    assert index.find("sessions redis") == [3, 2, 1]


def test_a_contradiction_is_shown_after_the_match(index):
    index.put(
        document(1, "Indent by tabs"), document(2, "Four blanks", links=[Link("conflicts", 1, 0)])
    )
    assert index.find("tabs") == [1, 2]
