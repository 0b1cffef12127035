"""BM25 over bodies and headings, computed in numpy so that filters come first."""

from collections.abc import Iterable
from math import log
from typing import NamedTuple

import numpy as np
from msgspec import structs

from lanes.search.columns import Array, View, among
from lanes.search.fulltext import PART_IDS
from lanes.search.postings import Lookup, Postings, distinct
from lanes.search.question import PART_WEIGHT, Atom, Question
from lanes.search.types import Term

SATURATION = 0.9  # This is BM25's k1.
LENGTH_EFFECT = 0.4  # This is BM25's b.
LENGTH_SAMPLE = 4096
COMMON_SHARE, COMMON_COUNT = 0.3, 30
LEAST_SCALE = 0.5  # The scale is at least this share of the score of a shard that has every term.


class Hits(NamedTuple):
    """A score for some shards, in ascending order, and zero for the rest."""

    shards: Array
    scores: Array

    def at(self, shards: Array) -> Array:
        if not len(self.shards):
            return np.zeros(shards.shape)
        places = np.searchsorted(self.shards, shards)
        found = self.shards.take(places, mode="clip") == shards
        scores: Array = self.scores.take(places, mode="clip") * found
        return scores


class Keywords:
    """Scores for a question's words, with statistics from the documents that pass the filters."""

    def __init__(
        self, lookup: Lookup, view: View, mask: Array, question: Question, weights: Array
    ) -> None:
        self._lookup, self._view, self._mask = lookup, view, mask
        self._asked = question.terms
        self.documents = int(np.count_nonzero(mask))
        self._amended = bool(view["amended"].any())
        sample = slice(None, None, self.documents // LENGTH_SAMPLE | 1)
        lengths = view["length"][sample][mask[sample]]
        self._mean_length = max(float(lengths.mean()), 1) if len(lengths) else 1

        self.bodies: list[Hits] = []
        self.headings: list[Hits] = []
        self.total = np.zeros(view.size, np.float32)
        # Coverage is the share of the question's words that each shard has.
        self.coverage = np.zeros(view.size, np.float32)
        # These are the question's terms, each weighed by its rarity too.
        self.terms: list[Term] = []
        for term, weight in zip(question.terms, weights.tolist(), strict=True):
            self.bodies.append(self._in_bodies(lookup.occurrences("body", term), weight))
            matches = len(self.bodies[-1].shards)
            self.headings.append(self._in_headings(term, weight, matches))
            self.coverage[self._having(-1)] += weight / float(weights.sum())
            rarity = self._rarity(max(matches, len(self.headings[-1].shards), 1))
            self.terms.append(structs.replace(term, weight=weight * rarity))
        attainable = sum(term.weight for term in self.terms)
        self._add(self.bodies + self.headings)
        # `everywhere` has the words that are in so many shards that they tell none apart.
        often = max(COMMON_SHARE * self.documents, COMMON_COUNT)
        counts = zip(question.terms, self.bodies, strict=True)
        self.everywhere = {term.word for term, hits in counts if len(hits.shards) > often}
        # The best match sets the scale, unless it is a poor one.
        self.scale = max(float(self.total.max()), LEAST_SCALE * attainable, 1e-9)
        known: dict[Atom, int] = {
            (t.word,): at for at, t in enumerate(question.terms) if not t.prefix
        }
        self.atoms = [self._atom(atom, known.get(atom)) for atom in question.atoms]
        self._add(self.atoms)

    def unknown(self, readable: int) -> list[Term]:
        """Return the query's whole words that are in no text that the caller may read."""
        found = zip(self._asked, self.terms, self.bodies, self.headings, strict=True)
        return [
            term
            for asked, term, bodies, headings in found
            if asked.weight > PART_WEIGHT
            and not len(headings.shards)
            and not (self._view["sensitivity"][bodies.shards] <= readable).any()
        ]

    def shares(self, shards: Array) -> Array:
        """Return the share of the terms' weight that each shard has, wherever in it."""
        shares = np.zeros(len(shards))
        for term, bodies, headings in zip(self.terms, self.bodies, self.headings, strict=True):
            shares += term.weight * (bodies.at(shards) + headings.at(shards) > 0)
        return shares / max(sum(term.weight for term in self.terms), 1e-9)

    def _having(self, term: int) -> Array:
        return np.concatenate([self.bodies[term].shards, self.headings[term].shards])

    def _add(self, found: list[Hits]) -> None:
        for shards, scores in found:
            self.total[shards] += scores

    def with_phrase(self, words: Atom, limit: int = -1, near: Array | None = None) -> Array:
        """Return the shards that have these words in this order.

        If `near` is given, shards that are not in it may be left out.
        """
        found = self._lookup.phrases("body", [words], limit, self._parts_of(near))
        found = found[self._is_visible(found)]
        titled = self._under(self._lookup.phrases("heading", [words], limit))
        return distinct(self._view["shard"][np.concatenate([found, titled])])[0]

    def has_any(self, words: Iterable[str], shards: Array) -> Array:
        runs = [[word] for word in words]
        return among(shards, self._lookup.phrases("body", runs, only=self._parts_of(shards)))

    def _parts_of(self, shards: Array | None) -> set[int] | None:
        """Return the parts to search for these shards, or None for all: amendments lie anywhere."""
        if shards is None or self._view["amended"][shards].any():
            return None
        return set((shards // PART_IDS).tolist())

    def _atom(self, words: Atom, term: int | None) -> Hits:
        """Score an atom. One with a single word has been looked up already, as the given term."""
        shards = self.with_phrase(words) if term is None else distinct(self._having(term))[0]
        return Hits(shards, np.full(len(shards), self._rarity(len(shards)), np.float32))

    def _rarity(self, matches: int) -> float:
        return log(1 + (self.documents - matches + 0.5) / (matches + 0.5))

    def _is_visible(self, ids: Array) -> Array:
        """FTS5 may already hold documents that came after the view was taken."""
        shown: Array = self._mask.take(ids, mode="clip") & (ids < self._view.size)
        return shown

    def _under(self, headings: Array) -> Array:
        if not len(headings):
            return headings
        return np.flatnonzero(among(self._view["heading"], headings) & self._mask)

    def _in_bodies(self, found: Postings, weight: float) -> Hits:
        shown = self._is_visible(found[0])
        ids, times = found[0][shown], found[1][shown].astype(np.float32)
        length = self._view["length"][ids].astype(np.float32)
        damping = length * (SATURATION * LENGTH_EFFECT / self._mean_length)
        damping += SATURATION * (1 - LENGTH_EFFECT)
        weight *= self._rarity(len(ids)) * (SATURATION + 1)
        return self._per_shard(ids, weight * times / (times + damping))

    def _in_headings(self, term: Term, weight: float, in_bodies: int) -> Hits:
        ids = self._under(self._lookup.occurrences("heading", term)[0])
        weight *= self._rarity(max(len(ids), in_bodies))
        return self._per_shard(ids, np.full(len(ids), weight, np.float32))

    def _per_shard(self, ids: Array, scores: Array) -> Hits:
        """An amendment's score goes to its shard, which takes the best of them."""
        if self._amended and ((shards := self._view["shard"][ids]) != ids).any():
            order = np.argsort(shards, kind="stable")
            ids, times = distinct(shards[order])
            scores = np.maximum.reduceat(scores[order], np.cumsum(times) - times)
        return Hits(ids, scores)
