"""Filters mean the same in ranking and in browsing, and come before any cut."""

import pytest

from lanes.search.types import Filters
from tests.lanes.search.scratch import DAY, NOW, document

OTHERS = {"sensitivity": 1, "event_time": NOW, "learned_time": NOW, "tags": ["a"], "thread": "t2"}
TEXTS = ("kind", "domain", "project", "agent", "user", "machine", "role")
WANTED = {
    **{field: f"my {field}" for field in TEXTS},
    "lane": 2,
    "tags": ["a", "b"],
    "thread": "t",
    "event_time": NOW - DAY,
}


@pytest.mark.parametrize(
    ("shows", "hides"),
    [
        *(({field: f"my {field}"}, {field: "my"}) for field in TEXTS),
        ({"project": "my domain"}, {"domain": "my project"}),
        ({"thread": "t"}, {"thread": "t%"}),
        ({"lanes": [2, 7]}, {"lanes": []}),
        ({"tags": ["a", "b"]}, {"tags": ["b", "c"]}),
        ({"before": NOW - DAY + 1}, {"before": NOW - DAY}),
        ({"after": NOW - DAY, "before": NOW}, {"after": NOW - DAY + 1, "before": NOW}),
        ({"as_of": NOW - 100 * DAY}, {"as_of": NOW - 100 * DAY - 1}),
        ({"max_sensitivity": 0}, {"max_sensitivity": 0, "lanes": [1]}),
    ],
)
def test_a_filter_finds_the_one_weak_match_among_hundreds(index, shows, hides):
    index.add(*(f"deploy deploy {n}" for n in range(300)), **OTHERS)
    (wanted,) = index.add("A long note which says deploy only once, in passing", **WANTED)
    search, db = index.search, index.reader
    for options, expected in ((shows, [wanted]), (hides, [])):
        assert index.find("deploy", **options) == expected
        assert search.timeline(db, Filters(**options), "event", 5) == expected


def test_as_of_undoes_later_amendments_and_retractions(index):
    index.put(
        document(1, "Use yarn", learned_time=10, retracted_time=30),
        document(2, "pnpm instead", shard=1, learned_time=20, retracted_time=30),
    )
    assert [index.find("yarn", as_of=t) for t in (9, 10, 29, 30, None)] == [[], [1], [1], [], []]
    assert [index.find("pnpm", as_of=t) for t in (19, 20)] == [[], [1]]
    assert index.find("pnpm", retracted=True) == [1]


def test_a_hidden_shard_lends_nothing_to_its_neighbours(index):
    index.add("What is the salary?", thread="t", sensitivity=1)
    index.add("Enough", thread="t")
    assert index.find("salary") == [1, 2]
    assert index.find("salary", max_sensitivity=0) == []
