"""What stands in for a model's cosine when there is no model: the cosine of two sets of words.

Like the model's, it favours a text that is about the query over one that mentions it among much
else. It knows no synonyms, and finds no candidates of its own.
"""

import re
from collections.abc import Sequence
from math import sqrt

import numpy as np

from lanes.search.columns import Array
from lanes.search.english import STOP_WORDS
from lanes.search.static_model import CHARACTERS
from lanes.search.words import fold

ROOT = 5  # Words that begin with this many of the same letters count as one.
# A text with up to this many times as many words as the query loses nothing for its length. That
# brings the figures near a model's, and keeps a short text from gaining much by one shared word.
ROOM = 3
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")  # A camelCase name is several words.


def cosines(query: str, texts: Sequence[str]) -> Array:
    asked, owned = _roots(query), [*map(_roots, texts)]
    size = max(len(asked), 1)
    return np.array([len(asked & own) / sqrt(size * max(len(own) / ROOM, size)) for own in owned])


def _roots(text: str) -> set[str]:
    words = set(map(str.lower, _WORD.findall(fold(text[:CHARACTERS]))))
    return {word[:ROOT] for word in words - STOP_WORDS}
