"""Finding every shard that contains an exact text, for `forget --matching`."""

import numpy as np

from lanes.search import labels
from lanes.search.columns import Array, View, among
from lanes.search.filters import visible
from lanes.search.postings import Lookup
from lanes.search.schema import select
from lanes.search.types import BodyReader, Filters
from lanes.search.words import UNSPACED, WORD, fold, pairs
from lanes.system.database import Connection

BODIES_AT_ONCE = 256
NARROWING_WORDS = 8


def containing(
    db: Connection, view: View, bodies: BodyReader, text: str, filters: Filters
) -> list[int]:
    if not text.strip():
        return []
    phrase = text.casefold()
    mask = visible(db, view, filters)
    headings = labels.lookup(db, "heading", [id_ for (id_,) in select(db, "id", "heading")])
    named = [id_ for id_, key in headings.items() if any(phrase in s.casefold() for s in key)]
    found = mask & among(view["heading"], np.array(named, np.int64))
    suspects = np.flatnonzero(mask & ~found & _may_contain(Lookup(db, mask), view, text))
    for start in range(0, len(suspects), BODIES_AT_ONCE):
        ids = suspects[start : start + BODIES_AT_ONCE]
        found[ids] = [phrase in body.casefold() for body in view.texts(bodies, ids)]
    return sorted(set(view["shard"][found].tolist()) - {0})


def _may_contain(lookup: Lookup, view: View, text: str) -> Array:
    """Return a mask of the documents that could contain the text.

    It uses only the text's inner words, because the first and last may be parts of longer ones.
    """
    folded = fold(text)
    whole = [pair for run in UNSPACED.findall(folded[1:-1]) for pair in pairs(run)]
    spaced = UNSPACED.sub(" ", folded)
    whole += [w[0] for w in WORD.finditer(spaced) if w.start() > 0 and w.end() < len(spaced)]
    mask: Array = view["length"] > 0
    for word in sorted(whole, key=len)[-NARROWING_WORDS:]:
        mask &= among(np.arange(view.size), lookup.phrases("body", [[word]]))
    return mask
