import pytest

from lanes.search.types import Filters
from tests.lanes.search.scratch import document

ALL = Filters()


@pytest.fixture
def filled(index):
    index.put(
        document(1, "one", event_time=30, learned_time=1, thread="t", project="shop"),
        document(2, "two", event_time=10, learned_time=2, thread="t", position=1, project="shop"),
        document(3, "three", event_time=10, learned_time=3, thread="t", project="blog"),
        document(4, "amended", shard=3, event_time=10, learned_time=4, thread="t"),
        document(5, "other lane", event_time=49, learned_time=5, thread="t", lane=2),
        document(6, "withdrawn", event_time=20, learned_time=6, thread="t", retracted_time=7),
    )
    return index.search, index.reader


def test_timeline_pages_by_either_clock(filled):
    search, db = filled
    assert search.timeline(db, ALL, "event", 9) == [5, 1, 2, 3]
    assert search.timeline(db, ALL, "event", 1, offset=2) == [2]
    assert search.timeline(db, ALL, "event", 1, oldest_first=True) == [3]
    assert search.timeline(db, ALL, "learned", 3) == [5, 3, 2]


def test_activity_counts_every_shard_once(filled):
    search, db = filled
    assert search.activity(db, ALL, "event", 2) == [(10, 30, 2), (30, 50, 2)]
    assert search.activity(db, Filters(lanes=[]), "event", 2) == []


def test_a_thread_keeps_to_its_lane_and_its_order(filled):
    search, db = filled
    assert search.thread(db, 2, 5, 5, ALL) == [3, 2, 1]
    assert search.thread(db, 2, 0, 1, Filters(retracted=True)) == [2, 6]
    assert search.thread(db, 6, 1, 1, ALL) == [2, 6, 1]


def test_counts_and_facets_leave_out_amendments_and_retracted_shards(filled):
    search, db = filled
    assert search.counts(db) == {1: 3, 2: 1}
    assert search.facets(db, ALL)["project"] == [("shop", 2), ("blog", 1)]
