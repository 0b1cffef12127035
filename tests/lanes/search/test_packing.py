"""Packed postings give the answers that FTS5 gives, and keep nothing that was removed."""

import random

import pytest

from lanes.search.fulltext import BULK, PART_IDS
from lanes.search.packing import RARE_AT_ONCE, WORTH_PACKING
from tests.lanes.search.scratch import document
from tests.lanes.search.test_writing import stored_bytes

WORDS = ["the", "buy", "bought", "retries", "retryBudget", "港口", "серверs", "apple", "applet"]
QUERIES = ["the", "buys", "retry budget", "港口 apple", "сервер", "the apple"]


def packed_terms(index):
    return {term for (term,) in index.reader.execute("SELECT term FROM packed")}


def fill(index, rng, ids):
    texts = (" ".join(rng.choices(WORDS, k=rng.choice([1, 3, 9, 3000]))) for _ in ids)
    rows = (rng.randrange(10**6, 10**9) for _ in ids)
    index.put(*(document(n, next(texts)[:1500], body_row=next(rows)) for n in ids))


def answers(index):
    index.restart()
    return [index.rank(text, limit=50) for text in QUERIES] + [index.rank("appl", prefix=True)]


def test_packing_changes_no_answer_whatever_is_written_between(index):
    rng = random.Random(1)
    fill(index, rng, [*range(1, 200), *range(300, PART_IDS, 700), PART_IDS - 1, PART_IDS + 9])
    changes = [
        lambda: fill(index, rng, [250]),
        lambda: fill(index, rng, [7, 8]),
        lambda: index.remove(*range(20, 30)),
        lambda: fill(index, rng, range(1001, 1001 + BULK)),
    ]
    for change in changes:
        index.settle()
        assert {"the", "bought", "retri", "港口"} <= packed_terms(index)
        change()
        while_some_are_packed = answers(index)
        with index.transaction() as db:
            db.execute("DELETE FROM packed")
        assert answers(index) == while_some_are_packed
        assert all(while_some_are_packed)


def test_only_full_parts_and_common_terms_are_packed(index):
    index.put(*(document(n, f"common rare{n % 2}") for n in range(1, WORTH_PACKING + 1)))
    index.put(document(999, " ".join(f"a{n}" for n in range(2 * RARE_AT_ONCE))))
    index.settle()
    assert packed_terms(index) == set()
    index.put(document(PART_IDS, "later"))
    index.settle()
    assert packed_terms(index) == {"common"}


@pytest.mark.parametrize("count", [WORTH_PACKING, BULK, None])
def test_a_removed_word_leaves_the_packed_postings(index, count):
    ids = range(1, 1 + (count or 100))
    index.put(*(document(n, "ztrace9 жtrace9s", lane=2) for n in ids), document(PART_IDS, "later"))
    index.settle()
    assert len(packed_terms(index)) == 2
    with index.transaction() as db:
        if count:
            index.search.remove(db, index.bodies, ids)
        while index.search.remove_some_of(db, index.bodies, 2) or index.search.scrub(db):
            pass
    assert "trace" not in stored_bytes(index)


def test_removing_a_shard_keeps_the_packed_postings_of_other_words(index):
    index.put(*(document(n, ("odd", "even")[n % 2]) for n in [*range(1, 200), PART_IDS]))
    index.settle()
    index.remove(2)
    assert packed_terms(index) == {"even"}
    index.settle()
    assert packed_terms(index) == {"even", "odd"}
