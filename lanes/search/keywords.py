"""BM25 over bodies and headings, computed in numpy so that filters come first."""

from collections.abc import Iterable
from itertools import pairwise
from math import log
from typing import NamedTuple

import numpy as np
from msgspec import structs

from lanes.search.columns import Array, View, among
from lanes.search.fulltext import PART_IDS
from lanes.search.packing import Postings, distinct
from lanes.search.postings import Lookup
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
        self._amendments, self._weights = view.amendments(), weights
        sample = slice(None, None, self.documents // LENGTH_SAMPLE | 1)
        lengths = view["length"][sample][mask[sample]]
        self._mean_length = max(float(lengths.mean()), 1) if len(lengths) else 1

        self.bodies: list[Hits] = []
        self.headings: list[Hits] = []
        self.total = np.zeros(view.size, np.float32)
        # These are the question's terms, each weighed by its rarity too.
        self.terms: list[Term] = []
        for term, weight in zip(question.terms, weights.tolist(), strict=True):
            self.bodies.append(self._in_bodies(lookup.occurrences("body", term), weight))
            matches = len(self.bodies[-1].shards)
            self.headings.append(self._in_headings(term, weight, matches))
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
            and not (self._view["sensitivity"].take(bodies.shards) <= readable).any()
        ]

    def coverage(self, shards: Array) -> Array:
        """Return the share of the question's words that each shard has, whatever their rarity."""
        return self._share_of(self._weights.tolist(), shards)

    def shares(self, shards: Array) -> Array:
        """Return the share of the terms' weight that each shard has, wherever in it."""
        return self._share_of([term.weight for term in self.terms], shards)

    def _share_of(self, weights: list[float], shards: Array) -> Array:
        shares = np.zeros(len(shards))
        for weight, bodies, headings in zip(weights, self.bodies, self.headings, strict=True):
            shares += weight * (bodies.at(shards) + headings.at(shards) > 0)
        return shares / max(sum(weights), 1e-9)

    def _having(self, term: int) -> Array:
        return np.concatenate([self.bodies[term].shards, self.headings[term].shards])

    def _add(self, found: list[Hits]) -> None:
        for shards, scores in found:
            np.add.at(self.total, shards, scores)

    def with_phrase(self, words: Atom, limit: int = -1, only: set[int] | None = None) -> Array:
        """Return the shards that have these words in this order.

        If `only` is given, bodies are searched in those parts alone.
        """
        found = self._lookup.phrases("body", [words], limit, only)
        found = found[self._is_visible(found)]
        titled = self._under(self._lookup.phrases("heading", [words], limit))
        return distinct(self._view["shard"][np.concatenate([found, titled])])[0]

    def has_phrase(self, words: Atom, shards: Array, likely: Array) -> Array:
        """Return a mask of the shards with the phrase. One that is not `likely` may be missed."""
        parts = self._parts_of(shards[likely])
        if len(words) > 2:  # Its rarest pair of words is far quicker to find, and rules most out.
            paired = self._lookup.phrases("body", [self._rarest_pair(words)], only=parts)
            paired = paired[self._is_visible(paired)]
            parts = set((paired[among(self._view["shard"][paired], shards)] // PART_IDS).tolist())
        return among(shards, self.with_phrase(words, only=parts))

    def _rarest_pair(self, words: Atom) -> Atom:
        """A word that is no term is a stop word, and may be everywhere."""
        counts = {
            t.word: len(hits.shards) for t, hits in zip(self._asked, self.bodies, strict=True)
        }
        return min(
            pairwise(words),
            key=lambda pair: sum(counts.get(w.lower(), self.documents) for w in pair),
        )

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
        """The ids ascend. FTS5 may already hold documents that came after the view was taken."""
        shown: Array = self._mask.take(ids, mode="clip")
        shown[np.searchsorted(ids, self._view.size) :] = False
        return shown

    def _under(self, headings: Array) -> Array:
        if not len(headings):
            return headings
        return np.flatnonzero(among(self._view["heading"], headings) & self._mask)

    def _in_bodies(self, found: Postings, weight: float) -> Hits:
        ids, times = found
        if not (shown := self._is_visible(ids)).all():
            ids, times = ids.compress(shown), times.compress(shown)
        scores = times.astype(np.float32)
        damping = self._view["length"].take(ids).astype(np.float32)
        damping *= SATURATION * LENGTH_EFFECT / self._mean_length
        damping += SATURATION * (1 - LENGTH_EFFECT)
        damping += scores
        scores *= weight * self._rarity(len(ids)) * (SATURATION + 1)
        scores /= damping
        return self._per_shard(ids, scores)

    def _in_headings(self, term: Term, weight: float, in_bodies: int) -> Hits:
        ids = self._under(self._lookup.occurrences("heading", term)[0])
        weight *= self._rarity(max(len(ids), in_bodies))
        return self._per_shard(ids, np.full(len(ids), weight, np.float32))

    def _per_shard(self, ids: Array, scores: Array) -> Hits:
        """An amendment's score goes to its shard, which takes the best of them."""
        if not len(ids) or not len(self._amendments):
            return Hits(ids, scores)
        places = np.searchsorted(ids, self._amendments)
        places = places[ids.take(places, mode="clip") == self._amendments]
        if not len(places):
            return Hits(ids, scores)
        shards, amending = self._view["shard"][ids[places]], scores[places]
        ids, scores = np.delete(ids, places), np.delete(scores, places)
        new = np.unique(shards[Hits(ids, scores).at(shards) == 0])
        gaps = np.searchsorted(ids, new)
        ids, scores = np.insert(ids, gaps, new), np.insert(scores, gaps, 0)
        np.maximum.at(scores, np.searchsorted(ids, shards), amending)
        return Hits(ids, scores)
