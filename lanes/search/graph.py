"""Shards tied to a good match by a rare identifier that both mention, or by a stored link."""

import numpy as np

from lanes.search.columns import Array, View
from lanes.search.keywords import Keywords
from lanes.search.question import CHARACTERS, Question, atoms
from lanes.search.schema import LISTED, listed, select
from lanes.search.types import BodyReader
from lanes.system.database import Connection

ATOMS_FOLLOWED = 2
MOST_SHARING = 6  # An identifier in more shards than this ties none of them together.
MOST_READ = 64  # This many rows are read for each identifier, before the filters apply.
TAIL_WORDS = 3
LONGEST_CHAIN = 16  # A chain of shards that supersede one another is followed this far.

# A tie is two shards, and whether the second replaces the first or only contradicts it.
Tie = tuple[int, int, bool]


def sharing_atoms(
    view: View, keywords: Keywords, bodies: BodyReader, question: Question, matches: Array
) -> Array:
    """Return the best match and the few shards that mention its identifiers, if there are any."""
    related: set[int] = set()
    if len(matches) and not question.literal:
        [body] = view.texts(bodies, matches[[keywords.total[matches].argmax()]])
        found = [a[-TAIL_WORDS:] for a in atoms(body[:CHARACTERS]) if a not in question.atoms]
        # Identifiers with no short word are likeliest to be rare, and quickest to look up.
        for atom in sorted(found, key=lambda words: -min(map(len, words)))[:ATOMS_FOLLOWED]:
            if 1 < len(sharing := keywords.with_phrase(atom, MOST_READ)) <= MOST_SHARING:
                related.update(sharing.tolist())
    return np.array([*related], np.int64)


def links(db: Connection, view: View, mask: Array, shards: Array, as_of: int | None) -> set[Tie]:
    """Return the visible links from these shards onwards, whichever end stores them."""
    found: set[Tie] = set()
    if not view["linked"].any():
        return found
    seen = frontier = set(shards.tolist())
    for _ in range(LONGEST_CHAIN):
        ties = {
            (shard, other, replaced)
            for shard, other, replaced in _stored(db, [*frontier], as_of)
            if shard in frontier and other < view.size and mask[shard] and mask[other]
        }
        found |= ties
        frontier = {other for _, other, replaced in ties if replaced} - seen
        seen = seen | frontier
        if not frontier:
            break
    return found


def _stored(db: Connection, shards: list[int], as_of: int | None) -> list[Tie]:
    source = f"link WHERE shard IN {LISTED} OR target IN {LISTED}"
    rows = select(db, "shard, relation, target, learned_time", source, *[listed(shards)] * 2)
    ties = []
    for shard, relation, target, learned in rows:
        if as_of is None or learned <= as_of:
            if relation in ("superseded_by", "conflicts"):
                ties.append((shard, target, relation != "conflicts"))
            if relation in ("supersedes", "conflicts"):
                ties.append((target, shard, relation != "conflicts"))
    return ties
