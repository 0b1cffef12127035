"""Documents' vectors, each kept in two forms.

One bit for each dimension stays in memory, and finds candidates. One byte for each dimension is in
SQLite, and scores them.
"""

import time
from collections.abc import Sequence

import numpy as np

from lanes.search.columns import BIT_COLUMNS, Array, Columns, View
from lanes.search.models import Model
from lanes.search.schema import LISTED, listed, select
from lanes.search.types import BodyReader
from lanes.system.database import Connection, insert_rows

BITS = 64 * len(BIT_COLUMNS)
# A candidate may differ in this many bits. Unrelated vectors differ in 128, give or take 8.
FURTHEST = 118
BOUNDS = (70, 80, 90, 100, FURTHEST)
FEW_ELIGIBLE = 0.1  # Below this share of all, only the documents that pass are compared.
STEP_SECONDS = 0.01
EMBEDDED_WHILE_RANKING = 64
# This many documents are compared at a time, so that the arrays stay in the processor's cache.
BLOCK = 65_536


def missing(view: View, model: Model | None) -> Array:
    """Return a mask of the documents that lack a vector from this model."""
    mask: Array = view["length"] > 0
    return mask & (view["model"] != model.tag) if model else mask


def embed_some(
    db: Connection, columns: Columns, bodies: BodyReader, model: Model, limit: int
) -> int:
    """Embed for a few milliseconds, in order of id, which keeps the table's pages full."""
    waiting = np.flatnonzero(missing(columns.view, model))[:limit]
    if not len(waiting):
        return 0
    step = 16 if model.fast else 1
    deadline = time.monotonic() + STEP_SECONDS
    done = []
    for start in range(0, len(waiting), step):
        done.append(_encode(model, columns.view.texts(bodies, waiting[start : start + step])))
        if time.monotonic() > deadline:
            break
    vectors = np.concatenate(done)
    ids = waiting[: len(vectors)]
    rows = [(id_, model.tag, v.tobytes()) for id_, v in zip(ids.tolist(), vectors, strict=True)]
    insert_rows(db, "REPLACE INTO vector", rows)
    records = columns.read(ids)
    records["model"] = model.tag
    for name, bits in zip(BIT_COLUMNS, _bits(vectors).T, strict=True):
        records[name] = bits
    columns.write(db, ids, records)
    return len(ids)


class Probe:
    """A query's vector, and what lies near it."""

    def __init__(self, view: View, model: Model, text: str) -> None:
        self._view, self._model = view, model
        self.vector = _encode(model, [text])[0]

    def nearest(self, mask: Array, count: int) -> Array:
        """Return the documents whose bits are most like the query's, nearest first."""
        eligible = mask & (self._view["model"] == self._model.tag)
        if np.count_nonzero(eligible) < FEW_ELIGIBLE * len(eligible):
            few = np.flatnonzero(eligible)
            return few[self._closest([self._view[n].take(few) for n in BIT_COLUMNS], True, count)]
        return self._closest([self._view[name] for name in BIT_COLUMNS], eligible, count)

    def _closest(self, columns: list[Array], eligible: Array | bool, count: int) -> Array:
        # One byte is enough, since only an exact opposite would overflow it.
        distance = np.zeros(len(columns[0]), np.uint8)
        for column, bits in zip(columns, _bits(self.vector[None])[0], strict=True):
            for start in range(0, len(column), BLOCK):
                block = slice(start, start + BLOCK)
                distance[block] += np.bitwise_count(column[block] ^ bits)
        # Selecting among few is much quicker than among all, so try tight bounds first.
        for bound in BOUNDS:
            if np.count_nonzero(near := (distance <= bound) & eligible) >= count:
                break
        places = np.flatnonzero(near)
        return places[np.argsort(distance[places], kind="stable")[:count]]

    def cosines(self, db: Connection, bodies: BodyReader, ids: Array) -> Array:
        """Return each document's similarity. One that has no vector yet is embedded on the spot."""
        columns = "id, vec_distance_cosine(vec_int8(embedding), vec_int8(?))"
        source = f"vector WHERE id IN {LISTED} AND model = ?"
        parameters = (self.vector.tobytes(), listed(ids.tolist()), self._model.tag)
        known = {
            id_: 1 - far for id_, far in select(db, columns, source, *parameters) if far is not None
        }
        cosines = np.array([known.get(id_, 0.0) for id_ in ids.tolist()])
        late = np.flatnonzero(self._view["model"][ids] != self._model.tag)[:EMBEDDED_WHILE_RANKING]
        if len(late) and self._model.fast:
            vectors = _encode(self._model, self._view.texts(bodies, ids[late])).astype(np.float32)
            lengths = np.linalg.norm(vectors, axis=1) * np.linalg.norm(self.vector)
            cosines[late] = (vectors * self.vector).sum(axis=1) / np.maximum(lengths, 1)
        return cosines


def _encode(model: Model, texts: Sequence[str]) -> Array:
    vectors = model.embed(texts)
    scale = 127 / np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-9)
    quantised: Array = np.rint(vectors * scale).astype(np.int8)
    return quantised


def _bits(vectors: Array) -> Array:
    signs = np.zeros((len(vectors), BITS), bool)
    signs[:, : vectors.shape[1]] = vectors[:, :BITS] > 0
    return np.packbits(signs, axis=1).view("<u8")
