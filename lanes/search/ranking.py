"""From a query to its best shards: gather candidates, weigh the evidence, drop the unrelated."""

from math import log10

import numpy as np
from msgspec import structs

from lanes.search import graph, ordering, overlap, passages, signals, turns
from lanes.search.columns import Array, View, among, best
from lanes.search.confidence import CLOSE, FEW_WORDS, closeness
from lanes.search.english import STOP_WORDS
from lanes.search.excerpt import matches as places_of
from lanes.search.filters import visible
from lanes.search.keywords import Keywords
from lanes.search.manner import OUTPUTS, PROMPTS, Manner
from lanes.search.models import Loader
from lanes.search.postings import CommonWords, Lookup
from lanes.search.question import PART_WEIGHT, parse, without
from lanes.search.signals import Signals, total, weighted
from lanes.search.threads import Neighbours
from lanes.search.types import BodyReader, Findings, Query, Ranked, Term
from lanes.search.vectors import Probe
from lanes.system.database import Connection

# Each count of candidates is on top of the query's limit.
BY_WORDS = 140
BY_VECTOR = 30
BY_DATE = 30
WITH_NEIGHBOURS = 20
FINALISTS = 25  # Only this many candidates have their vectors read.
READ = 12  # Only this many have their text read.
# Among more matches than this, those below this share of the best score are not weighed at all.
CROWD, WEAK = 2000, 0.2

ENOUGH_WORDS = 0.45  # A shard with this share of a query's words is relevant by itself.
ENOUGH_OF_A_NAME = 0.6  # So is a shard with this share of an identifier's parts.
NONE = np.zeros(0, np.int64)


def chance_similarity(documents: int) -> float:
    """Return the cosine that the nearest of so many unrelated texts seldom passes."""
    return 0.22 + 0.055 * min(log10(max(documents, 3)), 4)


def _as_typed(text: str, terms: list[Term]) -> list[str]:
    """Return these terms in the query's own spelling."""
    whole = [term for term in terms if term.word not in STOP_WORDS]
    spellings = {match.term: text[match.start : match.end] for match in places_of(text, whole)}
    return list(spellings.values())


class Ranking:
    """One query's work."""

    def __init__(
        self,
        db: Connection,
        view: View,
        neighbours: Neighbours,
        common: CommonWords,
        loader: Loader,
        bodies: BodyReader,
        query: Query,
    ) -> None:
        self.db, self.view, self.bodies, self.query = db, view, bodies, query
        self.neighbours = neighbours
        self.question = question = parse(
            query.text, query.now, prefix=query.prefix, zone=query.zone
        )
        if query.is_error:
            self.question = question = structs.replace(question, wants="error")
        self.mask = visible(db, view, query.filters)
        if query.live_on:
            self.mask[turns.live(db, view, neighbours, query)] = False
        weights = np.array([term.weight for term in question.terms])
        if len(weights) > 1:
            weights *= loader.salience([term.word for term in question.terms])
        self.keywords = Keywords(Lookup(db, self.mask, common), view, self.mask, question, weights)
        self.probe: Probe | None = None
        self.topic, self.model = without(question.topic, self.keywords.everywhere), loader.model()
        if self.model and not question.literal:
            probe = Probe(view, self.model, self.topic)
            self.probe = probe if probe.vector.any() else None

    def _evidence(self) -> tuple[Array, Signals, set[graph.Tie]]:
        """Return the finalists, their signals, and the links among them."""
        db, view, query, question = self.db, self.view, self.query, self.question
        matches, leaders = self._by_words()
        similar = self.probe.nearest(self.mask, query.limit + BY_VECTOR) if self.probe else NONE
        tied = NONE
        if len(matches) < query.limit:  # A shared identifier never outweighs a match.
            tied = graph.sharing_atoms(view, self.keywords, self.bodies, question, leaders)
        around = self.neighbours.around(view, leaders, 2).values()
        answers = self.neighbours.answer[matches[view["manner"][matches] == Manner.QUESTION]]
        ids = np.concatenate(
            [matches, self._by_date(), view["shard"][similar], tied, answers, *around]
        )
        links = graph.links(db, view, self.mask, ids, query.filters.as_of)
        linked = np.array([shard for link in links for shard in link[:2]], np.int64)
        ids = np.unique(np.concatenate([ids, linked]))
        ids = ids[self.mask[ids]]
        if not len(ids):
            return ids, {}, links

        found = signals.cheap(db, view, query, question, ids)
        found |= signals.lexical(view, self.keywords, self.neighbours, question, ids)
        found["graph"] = among(ids, tied)
        # The exact wording helps to choose finalists only if too many have all of the words.
        if np.count_nonzero(complete := self._has_every_word(ids)) > READ:
            found["phrase"] = signals.phrase(self.keywords, question, ids, complete)
        # The nearest vectors go through however they score so far: they may share no word.
        if len(ids) > (finalists := query.limit + FINALISTS):
            nearest = view["shard"][similar[: query.limit]]
            chosen = np.isin(ids, np.concatenate([nearest, tied, linked]))
            scores = total(weighted(found))
            chosen[ordering.shortlist(view, ids, scores, finalists, query.now)] = True
            asked = ids[chosen & (view["manner"][ids] == Manner.QUESTION)]
            chosen |= among(ids, self.neighbours.answer[asked])
            ids, found = ids[chosen], {name: values[chosen] for name, values in found.items()}
        found["vector"] = self._similarity(ids, similar)
        found |= self._density(ids, found)
        if "phrase" not in found:
            likely = (found["pairs"] > 0.5) | (found["title"] > 0) | view["amended"][ids]
            likely |= len(question.terms) < 3
            likely &= self._has_every_word(ids)
            found["phrase"] = signals.phrase(self.keywords, question, ids, likely)
        return ids, found, links

    def _has_every_word(self, ids: Array) -> Array:
        complete: Array = self.keywords.coverage(ids) > 0.999
        return complete

    def _density(self, ids: Array, found: Signals) -> Signals:
        """Read the likeliest finalists. The others score nothing for how close their words are."""
        view, query = self.view, self.query
        worded = np.flatnonzero(found["keyword"] > 0)
        scores = total(weighted(found))[worded]
        read = worded[ordering.shortlist(view, ids[worded], scores, query.limit + READ, query.now)]
        shares = passages.density(view.texts(self.bodies, ids[read]), self.keywords.terms)
        density = {name: np.zeros(len(ids)) for name in shares}
        for name, values in shares.items():
            density[name][read] = values
        # A note's title, or an amendment, is short, and counts as part of every passage.
        is_headed = (found["title"] > 0) & (view["manner"][ids] == Manner.PLAIN)
        if (is_whole := is_headed | view["amended"][ids]).any():
            density["passage"][is_whole] = self.keywords.shares(ids[is_whole])
        return density

    def findings(self) -> Findings:
        view, query = self.view, self.query
        unknown = self.keywords.unknown(query.readable)
        findings = Findings(unknown_words=_as_typed(self.question.topic, unknown))
        ids, found, links = self._evidence()
        if not len(ids):
            return findings
        related, parts = self._related(ids, found), weighted(found)
        ordering.cap_borrowed_scores(parts)
        is_idle = ordering.put_answers_first(view, ids, parts, related, self.neighbours.answer[ids])
        ordering.follow_links(ids, parts, related, links)
        ordering.sink_expired(view, ids, parts, query.now)
        findings.ranked = ordering.top(view, ids, parts, related, query.limit)
        for ranked in findings.ranked:
            self._add_company(ranked)
        weighed = zip(self.question.terms, self.keywords.terms, strict=True)
        findings.terms = [term for asked, term in weighed if asked.weight >= PART_WEIGHT]
        places = np.searchsorted(ids, [ranked.shard for ranked in findings.ranked])
        # A hit that tells nothing is no answer to a question, but it is a match for a few words.
        if len(self.question.wording) > FEW_WORDS:
            places = places[~is_idle[places]]
        if len(places):
            findings.closeness = closeness(self.question, self.keywords, found, places, unknown)
            findings.confident = findings.closeness >= CLOSE
        return findings

    def _add_company(self, ranked: Ranked) -> None:
        """Name the shards that a hit makes little sense without."""
        neighbours, mask, shard = self.neighbours, self.mask, ranked.shard
        manner = self.view["manner"][shard]
        if manner == Manner.FAILURE or (manner in OUTPUTS and self.question.wants == "error"):
            ranked.sequel = turns.remedy(self.view, neighbours, mask, self.keywords.total, shard)
        elif manner in PROMPTS:
            ranked.sequel = [answer] if mask[answer := int(neighbours.answer[shard])] else []
        elif manner != Manner.PLAIN and mask[prompt := int(neighbours.prompt[shard])]:
            is_answer = neighbours.answer[prompt] == shard
            ranked.prompt = prompt if is_answer or self.question.wants == "session" else 0

    def _by_words(self) -> tuple[Array, Array]:
        """Return the best matches, and those of them whose neighbours are worth a look."""
        query, keywords = self.query, self.keywords
        weighed = keywords.total > 0
        if np.count_nonzero(weighed) > CROWD and not self.question.spans:
            is_strong = keywords.total > WEAK * keywords.total.max()
            weighed = is_strong if np.count_nonzero(is_strong) > CROWD // 4 else weighed
        ids = np.flatnonzero(weighed)
        if len(ids) <= query.limit + WITH_NEIGHBOURS:
            return ids, ids
        found = signals.cheap(self.db, self.view, query, self.question, ids)
        found["keyword"] = keywords.total[ids] / keywords.scale
        scores = total(weighted(found))
        places = ordering.shortlist(self.view, ids, scores, query.limit + BY_WORDS, query.now)
        ids, scores = ids[places], scores[places]
        return ids, ids[best(scores, query.limit + WITH_NEIGHBOURS)]

    def _by_date(self) -> Array:
        """Return the longest shards of the dates named, for a question about what happened then."""
        view, query = self.view, self.query
        if not self.question.spans:
            return NONE
        times, inside = view["event_time"], np.zeros(view.size, bool)
        for start, end in self.question.spans:
            inside |= (times >= start) & (times < end)
        ids = np.flatnonzero(inside & self.mask & view.shards())
        fullness = signals.fullness(view, ids)
        return ids[ordering.shortlist(view, ids, fullness, query.limit + BY_DATE, query.now)]

    def _similarity(self, ids: Array, similar: Array) -> Array:
        """Return each shard's cosine with the query, or its amendment's if that is nearer."""
        if not self.model and not self.question.literal:
            return overlap.cosines(self.topic, self.view.texts(self.bodies, ids))
        if not self.probe:
            return np.zeros(len(ids))
        shards = self.view["shard"][similar]
        amending = (shards != similar) & np.isin(shards, ids)
        cosines = self.probe.cosines(self.db, self.bodies, np.concatenate([ids, similar[amending]]))
        own = cosines[: len(ids)].copy()
        np.maximum.at(own, np.searchsorted(ids, shards[amending]), cosines[len(ids) :])
        return own

    def _related(self, ids: Array, found: Signals) -> Array:
        """Return a mask of the candidates worth showing: none, unless one is relevant by itself."""
        coverage, cosine = self.keywords.coverage(ids), found["vector"]
        convincing = (found["atom"] > 0) | (found.get("date", np.zeros(len(ids))) == 1)
        if self.question.literal:
            convincing |= coverage >= ENOUGH_OF_A_NAME
            around = self.neighbours.around(self.view, ids[convincing], 2).values()
            supporting = among(ids, np.concatenate([*around]))
        else:
            chance = chance_similarity(self.keywords.documents)
            convincing |= (coverage >= ENOUGH_WORDS) | (cosine > chance)
            convincing |= coverage + np.maximum(cosine, 0) > 1.45 * chance
            supporting = (coverage > 0) | (found["neighbours"] > 0) | found["graph"]
        related: Array = convincing | (supporting & convincing.any())
        return related
