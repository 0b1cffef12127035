"""The evidence for a candidate, signal by signal. Each is near 0 to 1 before its weight."""

from zlib import crc32

import numpy as np

from lanes.search.columns import Array, View, among
from lanes.search.english import TIME_WORDS
from lanes.search.filters import in_domain
from lanes.search.keywords import Hits, Keywords
from lanes.search.manner import Manner
from lanes.search.question import Question
from lanes.search.threads import Neighbours
from lanes.search.types import Query
from lanes.search.utility import utility
from lanes.system.database import Connection

Signals = dict[str, Array]

# tests/bench/fitting.py fits these and MANNERS.
WEIGHTS = {
    "keyword": 0.5,
    "title": 0.45,
    "atom": 0.43,
    "phrase": 0.45,
    "label": 0.32,
    "vector": 0.31,
    "neighbours": 0.58,
    "reply": 0.19,
    "thread": 0.39,
    "graph": 0.01,  # This signal brings shards in, but giving it more weight helped on no data set.
    "date": 0.61,
    "when": 0.25,
    "form": 0.35,
    "domain": 0.15,
    "utility": 0.3,
    "passage": 0.08,
    "lead": 0.17,
    "pairs": 0.16,
    "manner": 1.0,
    "wanted": 0.19,
}
# This is what a shard gains or loses by the part that it plays in its session.
MANNERS = {
    Manner.REQUEST: -0.1,
    Manner.QUESTION: 0.21,  # Its answer takes its place, and goes before it.
    Manner.REPLY: 0.12,
    Manner.FINDING: 0.08,
    Manner.STEP: -0.2,
    Manner.LOOKING: -0.17,
    Manner.RECORD: -0.15,
    Manner.OUTCOME: 0.02,
    Manner.FAILURE: -0.02,
    Manner.SILENT: -0.21,
}
# A question that says what kind of answer it wants is usually answered by one of these.
WANTED = {
    "error": (Manner.FAILURE, Manner.OUTCOME),
    "reason": (Manner.PLAIN, Manner.REPLY, Manner.FINDING, Manner.RECORD),
    "command": (Manner.PLAIN, Manner.OUTCOME, Manner.STEP),
    "value": (Manner.PLAIN, Manner.OUTCOME),
    "session": (Manner.REQUEST, Manner.QUESTION, Manner.TITLE),
}
# This share of a term's score reaches a shard from each distance. Negative is earlier.
REACH = {-1: 0.8, -2: 0.7, -3: 0.4, -4: 0.3, 1: 0.6, 2: 0.5, 3: 0.3}
# A label, a length and nearby words tell only this much in an agent's session, where the next shard
# is often another command, of what they tell in talk between people.
IN_SESSIONS = 0.55
FULL_PHRASE = 6  # This many words seldom come in the same order by chance.
HALF_LENGTH = 120  # A body of this many characters has a fullness of one half.
NOTE_FORM = 0.85  # A shard outside any thread was written to be found, however short it is.
DAY = 86_400_000_000
# People tell of an event for some days after it, and seldom before.
HALF_LIFE_AFTER, HALF_LIFE_BEFORE = 7 * DAY, DAY


def weighted(signals: Signals) -> Signals:
    return {name: WEIGHTS[name] * values for name, values in signals.items()}


def total(parts: Signals) -> Array:
    scores: Array = sum(parts.values(), np.zeros(1))
    return scores


def cheap(db: Connection, view: View, query: Query, question: Question, ids: Array) -> Signals:
    """Return the signals that need no postings. They are cheap enough for every match."""
    label, named = view["label"].take(ids), np.zeros(len(ids), bool)
    for term in question.terms:
        named |= label == crc32(term.word.encode())
    signals = {"label": np.zeros(len(ids)), "utility": utility(view, ids, query.now)}
    signals["label"][named] = _talk(view, ids[named])
    manners = view["manner"].take(ids)
    signals["manner"] = np.array([MANNERS.get(manner, 0.0) for manner in Manner]).take(manners)
    if question.wants:
        signals["wanted"] = among(manners, np.array(WANTED[question.wants]))
    if question.spans:
        signals["date"] = nearness(view["event_time"][ids], question.spans)
    if query.near_domain:
        signals["domain"] = in_domain(db, view, ids, query.near_domain)
    return signals


def nearness(times: Array, spans: list[tuple[int, int]]) -> Array:
    """Return 1 for a time inside a span, and less the further outside it is."""
    halvings = np.full(len(times), 40.0)
    for start, end in spans:
        away = np.maximum((start - times) / HALF_LIFE_BEFORE, (times - end) / HALF_LIFE_AFTER)
        halvings = np.minimum(halvings, away)
    near: Array = np.exp2(-np.maximum(halvings, 0)).round(3)
    return near


def lexical(
    view: View, keywords: Keywords, neighbours: Neighbours, question: Question, ids: Array
) -> Signals:
    """Return the signals for the question's words in each shard and the conversation around it."""
    around = neighbours.around(view, ids, max(map(abs, REACH)))
    window = np.stack([ids, *(around[step] for step in REACH)])
    reach = np.array([1, *REACH.values()])[:, None]
    own, nearby, previous = (np.zeros(len(ids)) for _ in range(3))
    for hits in keywords.bodies:
        scores = hits.at(window) / keywords.scale
        own += scores[0]
        previous += scores[1]
        # Each term counts once, at its best: a neighbour adds only what the shard itself lacks.
        nearby += (scores * reach).max(axis=0)
    signals = {
        "keyword": own,
        "title": _sum(keywords.headings, ids) / keywords.scale,
        "atom": _sum(keywords.atoms, ids) / keywords.scale,
        "neighbours": (nearby - own) * _talk(view, ids),
        "reply": previous * view["asks"][around[-1]],
        "thread": _best_in_thread(view["thread"][ids], own),
        "form": _form(view, ids, opens=around[-1] == 0),
    }
    if question.asks_when:
        signals["when"] = keywords.has_any(TIME_WORDS, ids)
    return signals


def phrase(keywords: Keywords, question: Question, ids: Array, may_have_it: Array) -> Array:
    """Return the signal for the whole query, word for word. It is the slowest to look up."""
    if not question.wording[1:] or question.literal or not may_have_it.any():
        return np.zeros(len(ids))
    certainty = min(len(question.wording) / FULL_PHRASE, 1)
    return certainty * keywords.has_phrase(question.wording, ids, may_have_it)


def fullness(view: View, ids: Array) -> Array:
    full: Array = view["length"][ids] / (view["length"][ids] + HALF_LENGTH)
    return full


def _form(view: View, ids: Array, opens: Array) -> Array:
    """In a conversation, long turns and opening ones tell the most, and questions the least."""
    turn = fullness(view, ids) + 0.23 * opens - 0.17 * view["asks"][ids]
    return np.where(view["thread"][ids] != 0, turn * _talk(view, ids), NOTE_FORM)


def _talk(view: View, ids: Array) -> Array:
    return np.where(view["manner"][ids] == Manner.PLAIN, 1, IN_SESSIONS)


def _sum(found: list[Hits], ids: Array) -> Array:
    return sum((hits.at(ids) for hits in found if len(hits.shards)), np.zeros(len(ids)))


def _best_in_thread(threads: Array, scores: Array) -> Array:
    """Return the best score in each shard's thread. A shard with no thread keeps its own."""
    _, group = np.unique(threads, return_inverse=True)
    top = np.zeros(len(threads))
    np.maximum.at(top, group, scores)
    return np.where(threads != 0, top[group], scores)
