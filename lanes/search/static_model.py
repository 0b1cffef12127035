"""The default embedding model: wordllama's token vectors, averaged.

Only its two data files are read. Importing the package would configure logging,
and its tokenizer takes 20 MB and a pool of threads to do what one dictionary does here.
"""

import mmap
import sys
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path
from string import punctuation

import numpy as np
from msgspec import Struct, json

from lanes.search.columns import Array
from lanes.search.english import STOP_WORDS
from lanes.search.model_files import TOKENIZER, WEIGHTS
from lanes.search.words import fold, parts

DIMENSIONS = 256
CHARACTERS = 1000  # Only this much of a text is embedded, since an average over more says little.
WORD_CHARACTERS = 24
TELLING_LENGTH = 20
SHORTEST_PIECES = 2.1  # A real word's pieces have at least this many letters on average.
WORD_START = "▁"
_PUNCTUATION_TO_SPACE = bytes.maketrans(punctuation.encode(), b" " * len(punctuation))


class _Pieces(Struct):
    vocab: dict[str, int]


class _TokenizerFile(Struct):
    model: _Pieces


class StaticModel:
    tag = 1
    fast = True

    def __init__(self, folder: Path) -> None:
        tokenizer = (folder / TOKENIZER).read_bytes()
        self._ids = json.decode(tokenizer, type=_TokenizerFile).model.vocab
        with (folder / WEIGHTS).open("rb") as file:
            mapped = self._mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        # The file is the length of its header, the header, and one tensor.
        start = 8 + int.from_bytes(mapped[:8], "little")
        self._vectors = np.frombuffer(mapped, "<f2", offset=start).reshape(-1, DIMENSIONS)
        self._tokens = lru_cache(maxsize=12_000)(self._tokenize)

    def rest(self) -> None:
        """Unmap the pages that were read. A query needs only a few of them back."""
        if sys.platform != "win32":
            self._mapped.madvise(mmap.MADV_DONTNEED)

    def _tokenize(self, name: bytes) -> tuple[int, ...]:
        words = {part.lower() for part in parts(name.decode())} - STOP_WORDS
        return tuple(token for word in words for token in self._merge(word[:WORD_CHARACTERS]))

    def _merge(self, word: str) -> list[int]:
        """Split a word by byte-pair encoding. The vocabulary lists pieces in merging order."""
        ids, never = self._ids, len(self._ids)
        if whole := ids.get(WORD_START + word):
            return [whole]
        pieces = [WORD_START, *word]
        while len(pieces) > 1:
            rank, at = min(
                (ids.get(pieces[i] + pieces[i + 1], never), i) for i in range(len(pieces) - 1)
            )
            if rank == never:
                break
            pieces[at : at + 2] = [pieces[at] + pieces[at + 1]]
        if len(pieces) > 2 and len(word) < SHORTEST_PIECES * len(pieces):
            return []  # This is no word, and its pieces would resemble those of any other jumble.
        return [ids[piece] for piece in pieces if piece in ids and piece != WORD_START]

    def embed(self, texts: Sequence[str]) -> Array:
        sums = np.zeros((len(texts), DIMENSIONS), np.float32)
        for row, text in enumerate(texts):
            # The model knows English words. To it all numbers are alike, and so is all Chinese.
            words = fold(text[:CHARACTERS]).encode().translate(_PUNCTUATION_TO_SPACE).split()
            tokens = set(chain.from_iterable(map(self._tokens, filter(bytes.isalpha, set(words)))))
            sums[row] = self._vectors[sorted(tokens)].astype(np.float32).sum(axis=0)
        return sums

    def salience(self, words: Sequence[str]) -> Array:
        """Return how much each word says, from 0 to 1. Vague words have short vectors."""
        lengths = np.linalg.norm(self.embed(words), axis=1)
        return np.where(lengths > 0, np.minimum(lengths / TELLING_LENGTH, 1) ** 0.7, 1.0)


@cache
def static_model(folder: Path) -> StaticModel:
    """All the vaults of a process share one copy."""
    return StaticModel(folder)
