"""Signals from reading the finalists' text: whether the query's words stand together."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from lanes.search.columns import Array
from lanes.search.excerpt import Match, matches
from lanes.search.types import Term

READ = 4096  # Only this many characters of a body are read.
PASSAGE = 200
ADJACENT = 12  # Two words with at most this many characters between them are a pair.


def density(bodies: Sequence[str], terms: Sequence[Term]) -> dict[str, Array]:
    """Return each body's shares of the query's weight: in any one passage, the first, and pairs."""
    weights = [term.weight for term in terms]
    found = [matches(body[:READ], terms) for body in bodies]
    whole = sum(weights) or 1
    return {
        "passage": np.array([_densest(each, weights) for each in found]) / whole,
        "lead": np.array([_leading(each, weights) for each in found]) / whole,
        "pairs": np.array([_paired(each, weights) for each in found]) / whole,
    }


def _densest(found: list[Match], weights: list[float]) -> float:
    most, worth, first, times = 0.0, 0.0, 0, [0] * len(weights)
    for start, _, term in found:
        worth += 0 if times[term] else weights[term]
        times[term] += 1
        while found[first].start < start - PASSAGE:
            gone, first = found[first].term, first + 1
            times[gone] -= 1
            worth -= 0 if times[gone] else weights[gone]
        most = max(most, worth)
    return most


def _leading(found: list[Match], weights: list[float]) -> float:
    """A text usually opens with what it is about."""
    return sum(weights[term] for term in {match.term for match in found if match.end <= PASSAGE})


def _paired(found: list[Match], weights: list[float]) -> float:
    paired = set()
    for one, other in pairwise(found):
        if other.term == one.term + 1 and other.start - one.end <= ADJACENT:
            paired |= {one.term, other.term}
    return sum(weights[term] for term in paired)
