"""Whether the best hits are about what was asked, or merely the least unlike it."""

from math import log10

import numpy as np

from lanes.search.columns import Array
from lanes.search.keywords import Keywords
from lanes.search.question import Question
from lanes.search.signals import Signals
from lanes.search.types import Term

JUDGED = 5  # Only this many hits are judged.
CLOSE = 0.35
FEW_WORDS = 3  # A query of no more words than this is taken for keywords.
WEIGHTS = {"passage": 0.5, "pairs": 0.2, "vector": 0.3}
UNKNOWN = 0.35
# In a smaller memory than this, even an everyday word may never have come up.
WELL_READ = 10_000


def closeness(
    question: Question, keywords: Keywords, found: Signals, hits: Array, unknown: list[Term]
) -> float:
    """Return a figure from 0 to 1, given the places of the hits among the signals.

    A score orders one query's hits, but this can be compared between queries.
    """
    hits = hits[:JUDGED]
    if question.is_about_dates:
        return float(found["date"][hits].max())
    best = {name: float(found[name][hits].max()) for name in WEIGHTS}
    if question.literal or len(keywords.terms) == 1:  # These have no meaning apart from the words.
        best["pairs"] = best["vector"] = best["passage"]
    missing = sum(term.weight for term in unknown) / sum(term.weight for term in keywords.terms)
    surprise = min(log10(max(keywords.documents, 1)) / log10(WELL_READ), 1) ** 2
    fit = sum(weight * best[name] for name, weight in WEIGHTS.items())
    return float(np.clip(fit - UNKNOWN * missing * surprise, 0, 1))
