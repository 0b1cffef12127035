"""Ancestry, by either walk."""

import random

import pytest

from protocol.graph import ancestry, ancestry_from_heads, first_difference


@pytest.mark.parametrize("seed", range(20))
def test_both_walks_find_the_same_ancestors(seed):
    chance, parents, ancestors = random.Random(seed), {1: []}, {1: 1 << 1}
    for number in sorted(chance.sample(range(2, 90), 50)):
        recent = [*parents][-6:]
        parents[number] = chance.sample(recent, min(len(recent), chance.randint(1, 3)))
        ancestors[number] = 1 << number
        for parent in parents[number]:
            ancestors[number] |= ancestors[parent]
    heads = parents.keys() - {parent for some in parents.values() for parent in some}
    lane = sum(1 << number for number in parents)
    for number, expected in ancestors.items():
        assert ancestry(number, parents.get, {}) == expected
        assert ancestry_from_heads(number, parents.get, heads) & lane == expected


def test_a_recent_envelope_does_not_walk_the_lane():
    asked = []

    def parents_of(number):
        asked.append(number)
        return [999_998] if number == 1_000_000 else [number - 1]

    found = ancestry_from_heads(1_000_000, parents_of, [999_999, 1_000_000])
    assert (asked, first_difference(found, -1)) == ([1_000_000, 999_999], 999_999)
