"""The index after any series of writes, restarts and removals."""

import random
import subprocess
import sys
import threading

import pytest

from lanes.search import StaleIndex
from lanes.search.fulltext import BULK, PART_IDS, SECURED_AT_ONCE, deletion_steps
from lanes.search.types import Filters, Link
from tests.lanes.search.scratch import Scratch, document
from tests.model import PACKAGE, needs_model

WORDS = ["apple", "bridge", "copper", "delta", "engine", "forest", "glacierMelt", "港口", "\0"]


def stored_bytes(index):
    """Every value in every table, FTS5's own included."""
    query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND sql NOT LIKE '%VIRTUAL%'"
    tables = [name for (name,) in index.reader.execute(query).fetchall()]
    return repr([index.reader.execute(f"SELECT * FROM {name}").fetchall() for name in tables])


@pytest.mark.parametrize("count", [1, BULK + 50])
def test_removal_leaves_no_trace(index, count):
    (kept,) = index.add("aaa stays")
    fields = {"tags": ["ytrace9"], "thread": "xtrace9", "project": "wtrace9"}
    doomed = [
        document(
            n, f"ztrace9 {n}", title=f"vtrace9 {n}", links=[Link("conflicts", kept, 0)], **fields
        )
        for n in range(2, count + 2)
    ]
    index.put(*doomed, document(9000, "utrace9", shard=2, **fields))
    index.settle()
    assert all(f"{letter}trace9" in stored_bytes(index) for letter in "uvwxyz")
    with index.transaction() as db:
        index.search.note_access(db, [2])
        index.search.remove(db, index.bodies, [*range(2, count + 2), 0, 10**6])
        while index.search.scrub(db):
            assert count >= BULK
    assert "trace" not in stored_bytes(index)
    for table, rows in (("vector", 1 if PACKAGE else 0), ("link", 0), ("access", 0)):
        assert index.reader.execute(f"SELECT count(*) FROM {table}").fetchone() == (rows,)
    index.restart()
    assert index.search.timeline(index.reader, Filters(), "event", 9) == [kept]
    assert index.search.check(index.writer) == []


@pytest.mark.parametrize("kept", [700, PART_IDS + 700, 5 * PART_IDS])
def test_a_lane_leaves_no_trace_whether_or_not_it_shares_a_part(index, kept):
    ids = [*range(1, 600), *range(PART_IDS - 5, PART_IDS + 600)]
    index.put(*(document(n, f"ztrace9 shared {n}", title="ytrace9", lane=2) for n in ids))
    amendment = document(2 * PART_IDS, "xtrace9", shard=1, lane=2)
    index.put(document(1, "ztrace9 shared 1", lane=2), amendment, document(kept, "shared stays"))
    index.settle()
    assert len(index.find("shared")) == 10
    busy = True
    while busy:
        with index.transaction() as db:
            busy = index.search.remove_some_of(db, index.bodies, 2) or index.search.scrub(db)
        index.restart()
    assert "trace" not in stored_bytes(index)
    assert (index.find("shared"), index.search.check(index.writer)) == ([kept], [])


def test_phrases_and_amendments_are_found_across_parts(index):
    far = 2 * PART_IDS
    index.put(document(7, "first note"), document(far, "the quick brown fox jumps", shard=7))
    index.put(document(PART_IDS, "jumps fox brown quick the"))
    found = {hit.shard: "phrase" in hit.signals for hit in index.rank("quick brown fox")}
    assert found == {7: True, PART_IDS: False}


def test_becoming_secret_purges_the_body_and_amendments(index):
    index.put(document(1, "ztrace9", title="Safe"), document(2, "ytrace9", shard=1))
    index.settle()
    index.put(document(1, "", title="Safe", sensitivity=2))
    assert "trace" not in stored_bytes(index)
    assert (index.find("safe"), index.search.check(index.writer)) == ([1], [])


def test_a_body_that_is_no_longer_what_was_indexed_asks_for_a_rebuild(index):
    index.add("original")
    index.log[1] = "changed"
    with pytest.raises(StaleIndex):
        index.remove(1)
    index.restart()
    assert index.find("original") == [1]


@needs_model
def test_a_change_that_keeps_the_text_keeps_the_vector(index):
    index.add("The car needs a mechanic")
    index.settle()
    index.put(document(1, "The car needs a mechanic", useful=1))
    assert (index.search.unembedded(index.reader), index.find("automobile repair")) == (0, [1])


def test_a_document_is_hidden_until_its_transaction_commits(index):
    with index.transaction() as db:
        index.search.put(db, index.bodies, [document(1, "early")])
        assert index.search.counts(index.reader) == {}
    assert index.search.counts(index.reader) == {1: 1}


def test_a_common_word_is_found_in_whatever_was_written_since_it_was_last_read(index):
    index.put(*(document(n, f"common {n}") for n in range(10, 1300)))
    for id_, lane in ((2000, 2), (5, 3)):
        assert index.find("common", lanes=[lane]) == []
        index.put(document(id_, "common", lane=lane))
        assert index.find("common", lanes=[lane]) == [id_]
    index.put(document(5, "rare", lane=3, body_row=3000))
    assert index.find("common", lanes=[3]) == []


@pytest.mark.parametrize("seed", range(3))
def test_any_history_ends_like_a_fresh_index(index, tmp_path, seed):
    rng, held, rows = random.Random(seed), {}, iter(range(1, 10**6))

    def made(id_):
        body = " ".join(rng.choices(WORDS, k=rng.randint(1, 6)))
        labels = {"title": rng.choice(WORDS), "thread": rng.choice(["", "a", "b"])}
        return document(id_, body, body_row=next(rows), position=rng.randrange(99), **labels)

    for _ in range(25):
        start = rng.choice([2500, PART_IDS, 3 * PART_IDS]) + rng.randrange(-2499, 2500)
        ids = range(start, start + rng.choice([1, 2, 200]))
        if rng.random() < 0.7:
            held |= {id_: made(id_) for id_ in ids}
            index.put(*(held[id_] for id_ in ids))
        elif held:
            gone = rng.sample(sorted(held), min(len(held) // 2, rng.choice([1, 30, 300])))
            index.remove(*(held.pop(id_).id for id_ in gone))
        rng.choice([index.restart, index.settle, lambda: index.find("apple")])()

    fresh = Scratch(tmp_path / "fresh.db")
    fresh.put(*held.values())
    for scratch in (index, fresh):
        scratch.settle()
    assert index.search.check(index.writer) == []
    for text in ("apple bridge", "glacier", "港口 engine"):
        assert index.rank(text) == fresh.rank(text) != []
    fresh.close()


def test_a_reader_ranks_while_the_writer_works(index):
    index.add("anchor harbour", thread="t")

    def write():
        for first in range(2, 6000, 300):
            index.put(*(document(n, f"harbour {n}", thread="t") for n in range(first, first + 300)))
            index.remove(first, first + 1)

    writer = threading.Thread(target=write)
    writer.start()
    while writer.is_alive():
        assert index.find("anchor harbour")[0] == 1
    assert index.search.counts(index.reader) == {1: 1 + 20 * 298}


@needs_model
def test_check_notices_lost_rows(index):
    index.add("The car needs a mechanic")
    index.settle()
    index.writer.execute("DELETE FROM vector")
    index.writer.execute("DELETE FROM unpacked")
    assert len(index.search.check(index.writer)) == 2


def test_an_empty_index_never_loads_a_model():
    script = """
from lanes.system.database import connect
from lanes.search import Search
from lanes.search.static_model import static_model
from lanes.search.types import Filters, Query
db, search = connect(":memory:"), Search()
search.create(db), search.warm(db), search.put(db, dict, []), search.remove(db, dict, [1])
assert not (search.embed(db, dict, 9) or search.tidy(db) or search.counts(db) or search.check(db))
assert not search.rank(db, dict, Query(text="x", filters=Filters(), limit=1, now=0))
assert not search.unembedded(db)
print(bool(static_model.cache_info().currsize))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.mark.parametrize("id_", [3, PART_IDS, 2 * PART_IDS + 5])
@pytest.mark.parametrize("table", [pytest.param("vector", marks=needs_model), "unpacked", "origin"])
def test_checking_in_spans_notices_what_one_whole_check_does(index, id_, table):
    def in_spans():
        spans = index.search.spans_to_check(index.writer)
        return [said for ids in spans for said in index.search.check(index.writer, ids)]

    index.put(*(document(n, "a car") for n in {id_, 1, *range(PART_IDS + 3000, PART_IDS + 3200)}))
    index.settle()
    assert in_spans() == []
    index.writer.execute(f"DELETE FROM {table} WHERE id = ?", (1 if table == "origin" else id_,))
    assert len(in_spans()) == 1
    assert in_spans() == index.search.check(index.writer)


@pytest.mark.parametrize("count", [1, 8, 9, BULK - 1, BULK, 2 * BULK - 1, 1000])
def test_each_step_of_a_deletion_is_small_or_in_bulk(count):
    ids = [*range(1, count + 1), PART_IDS + 1]
    *steps, last = deletion_steps(ids)
    assert ([id_ for step in steps for id_ in step], last) == (ids[:-1], ids[-1:])
    sizes = range(BULK, 2 * BULK) if count >= BULK else range(1, SECURED_AT_ONCE + 1)
    assert all(len(step) in sizes for step in steps)
