"""Putting documents into the index, and taking every trace of them out."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np

from lanes.search import fulltext, labels
from lanes.search.columns import BODY_COLUMNS, RECORD, Array, Columns, View, among
from lanes.search.fulltext import PART_IDS
from lanes.search.manner import asks, edits, manner_of
from lanes.search.schema import LISTED, listed
from lanes.search.types import BodyReader, Document, StaleIndex
from lanes.search.utility import merit
from lanes.search.words import opening_label, searchable
from lanes.system.database import Connection, insert_rows

BODIES_AT_ONCE = 1024
WORDLESS_AT_ONCE = 4096
NO_VECTOR = (0, 0, 0, 0, 0)


def put(
    db: Connection, columns: Columns, bodies: BodyReader, documents: Sequence[Document]
) -> None:
    documents = [document for _, document in sorted({d.id: d for d in documents}.items())]
    ids = np.array([document.id for document in documents])
    old = columns.read(ids)
    if old["amended"].any():
        dropped = np.setdiff1d(_family(columns.view, ids[old["amended"]]), ids)
        _erase(db, columns, bodies, dropped)

    facts = _facts(db, documents)
    kept = old["body_row"] == [document.body_row for document in documents]
    kept &= old["digest"] == [
        _crc(d.body) if k else 0 for d, k in zip(documents, kept.tolist(), strict=True)
    ]
    stale = ~kept & (old["length"] > 0)
    _unindex(db, bodies, ids[stale], old[stale])
    rows, texts = [], []
    for document, fact, keep in zip(documents, facts, kept.tolist(), strict=True):
        text = "" if keep else searchable(document.body)
        rows.append(fact + _body_facts(document.body, text) + NO_VECTOR)
        if text:
            texts.append((document.id, text))
    fulltext.add(db, "body", texts)

    new = np.array(rows, RECORD)
    if kept.any():
        for name in BODY_COLUMNS:
            new[name][kept] = old[name][kept]
    columns.write(db, ids, new, erase=bool(stale.any()))
    columns.touch_threads(new["thread"])
    if old["shard"].any():
        _release(db, columns, ids, old, new)
    links = [(d.id, k.relation, k.target, k.learned_time) for d in documents for k in d.links]
    insert_rows(db, "INSERT OR IGNORE INTO link", links)


def remove(db: Connection, columns: Columns, bodies: BodyReader, shards: Sequence[int]) -> None:
    ids = np.unique(np.array(shards, np.int64))
    old = columns.read(ids)
    known = (old["shard"] == ids) & (ids > 0)
    _erase(db, columns, bodies, _family(columns.view, ids[known]))


def remove_some_of(db: Connection, columns: Columns, bodies: BodyReader, lane: int) -> list[int]:
    """Take one short step of removing a lane. Return the documents that went, if any."""
    view = columns.view
    in_lane = view["lane"] == lane
    if not in_lane.any():
        columns.release_gaps()
        return []
    part = int(in_lane.argmax()) // PART_IDS
    start, end = part * PART_IDS, (part + 1) * PART_IDS
    ids = start + np.flatnonzero(in_lane[start:end])
    indexed = start + np.flatnonzero(view["length"][start:end])
    # If the lane fills this part, the part is emptied without reading any body again.
    if (is_alone := in_lane[indexed].all()) and len(indexed):
        fulltext.clear(db, "body", part)
        records = columns.read(indexed)
        records["length"] = 0
        columns.write(db, indexed, records)
    step = ids[:WORDLESS_AT_ONCE].tolist()
    step = step if is_alone else fulltext.deletion_steps(step)[0]
    family = _family(view, np.array(step))
    _erase(db, columns, bodies, family)
    removed: list[int] = family.tolist()
    return removed


def note_access(db: Connection, columns: Columns, shards: Sequence[int]) -> None:
    ids = np.array(shards, np.int64)
    db.execute(
        "INSERT INTO access SELECT value, 1 FROM json_each(?) WHERE true"
        " ON CONFLICT DO UPDATE SET count = count + 1",
        (listed(ids[columns.read(ids)["shard"] != 0].tolist()),),
    )


def _family(view: View, shards: Array) -> Array:
    """Return these shards and their amendments."""
    if not view["amended"][shards].any():
        return shards
    return np.flatnonzero(among(view["shard"], shards))


def _facts(db: Connection, documents: Sequence[Document]) -> list[tuple[object, ...]]:
    """Return the part of each record that does not follow from the body."""
    origins = labels.intern(db, "origin", [labels.origin_of(d) for d in documents])
    headings = labels.intern(
        db, "heading", [(d.title, *d.tags) if d.title or d.tags else () for d in documents]
    )
    threads = labels.intern(
        db, "thread", [(d.thread, d.lane) if d.thread else () for d in documents]
    )
    amended = {d.shard for d in documents if d.shard != d.id}
    return [
        (
            d.body_row,
            d.lane,
            origin,
            heading,
            thread,
            d.position,
            d.sensitivity,
            d.event_time,
            d.learned_time,
            0 if d.retracted_time is None else d.retracted_time or 1,
            0 if d.valid_until is None else d.valid_until or 1,
            d.verified_time or 0,
            merit(d.prior, d.useful, d.wrong),
            bool(d.links),
            d.id in amended,
            d.recaptured,
            manner_of(d),
            d.shard,
        )
        for d, origin, heading, thread in zip(documents, origins, headings, threads, strict=True)
    ]


def _crc(text: str) -> int:
    return crc32(text.encode())


def _body_facts(body: str, text: str) -> tuple[object, ...]:
    digest = _crc(body)
    checksum = digest if text is body else _crc(text)
    return digest, checksum, len(body), _crc(opening_label(body)), asks(body), edits(body)


def _erase(db: Connection, columns: Columns, bodies: BodyReader, ids: Array) -> None:
    if not len(ids):
        return
    old = columns.read(ids)
    _unindex(db, bodies, ids, old)
    new = np.zeros(len(ids), RECORD)
    columns.write(db, ids, new, erase=True)
    _release(db, columns, ids, old, new)
    db.execute(f"DELETE FROM link WHERE target IN {LISTED}", (listed(ids.tolist()),))
    db.execute(f"DELETE FROM access WHERE shard IN {LISTED}", (listed(ids.tolist()),))


def _unindex(db: Connection, bodies: BodyReader, ids: Array, records: Array) -> None:
    if embedded := ids[records["model"] != 0].tolist():
        db.execute(f"DELETE FROM vector WHERE id IN {LISTED}", (listed(embedded),))
    indexed = records["length"] > 0
    ids, records = ids[indexed], records[indexed]
    for start in range(0, len(ids), BODIES_AT_ONCE):
        batch = slice(start, start + BODIES_AT_ONCE)
        body_rows = records["body_row"][batch].tolist()
        opened = bodies(body_rows)
        texts = [searchable(opened.get(row, "")) for row in body_rows]
        if [_crc(text) for text in texts] != records["checksum"][batch].tolist():
            raise StaleIndex
        # A body that folds to nothing was never added, and deleting it would corrupt the table.
        rows = zip(ids[batch].tolist(), texts, strict=True)
        fulltext.delete(db, "body", [(id_, text) for id_, text in rows if text])


def _release(db: Connection, columns: Columns, ids: Array, old: Array, new: Array) -> None:
    """Drop the links of replaced records, and the labels that they were the last to use."""
    columns.touch_threads(old["thread"])
    if old["linked"].any():
        db.execute(f"DELETE FROM link WHERE shard IN {LISTED}", (listed(ids.tolist()),))
    for table in labels.LABEL_TABLES:
        left = np.unique(old[table][(old[table] != new[table]) & (old[table] != 0)])
        if len(left):
            column = columns.view[table]
            labels.drop(db, table, left[~among(left, column[among(column, left)])].tolist())
