"""A search index on a real encrypted file, with a dictionary in place of the log."""

from contextlib import contextmanager
from datetime import datetime

import sqlite_vec
from sqlcipher3 import dbapi2

from lanes.search import Search
from lanes.search.models import Loader
from lanes.search.types import Document, Filters, Query

DAY = 86_400_000_000


def at(text):
    return int(datetime.fromisoformat(text).timestamp()) * 1_000_000


NOW = at("2026-06-17T12:00")
DEFAULTS = {
    **dict.fromkeys(("title", "domain", "project", "agent", "user", "thread", "role"), ""),
    "lane": 1,
    "tags": (),
    "sensitivity": 0,
    "kind": "note",
    "machine": "desk",
    "position": 0,
    **dict.fromkeys(("event_time", "learned_time"), NOW - 100 * DAY),
}


def document(id, body, **fields):
    own = {"id": id, "shard": id, "body": body, "body_row": id if body else 0}
    return Document(**{**DEFAULTS, **own, **fields})


def connect(path):
    db = dbapi2.connect(str(path), isolation_level=None, check_same_thread=False)
    db.execute(f"PRAGMA key = \"x'{'5a' * 32}'\"")
    for pragma in (
        "cipher_hmac_algorithm = HMAC_SHA256",
        "journal_mode = WAL",
        "synchronous = OFF",
        "secure_delete = ON",
    ):
        db.execute(f"PRAGMA {pragma}")
    db.enable_load_extension(True)
    sqlite_vec.load(db)
    return db


class Scratch:
    def __init__(self, path, model=""):
        self.log = {}
        self.writer, self.reader = connect(path), connect(path)
        self.restart(model)

    def restart(self, model=""):
        self.models = Loader(model)
        self.search = Search(self.models)
        with self.transaction() as db:
            self.search.create(db)

    def close(self):
        self.writer.close()
        self.reader.close()

    def bodies(self, rows):
        return {row: self.log[row] for row in rows if row in self.log}

    @contextmanager
    def transaction(self):
        with self.writer:
            self.writer.execute("BEGIN IMMEDIATE")
            yield self.writer
        self.search.committed()

    def put(self, *documents):
        self.log.update((d.body_row, d.body) for d in documents if d.body_row)
        with self.transaction() as db:
            self.search.put(db, self.bodies, documents)

    def add(self, *bodies, **fields):
        """Store each body under the next id, and return the ids."""
        ids = list(range(first := max(self.log, default=0) + 1, first + len(bodies)))
        self.put(*(document(id, body, **fields) for id, body in zip(ids, bodies, strict=True)))
        return ids

    def remove(self, *shards):
        with self.transaction() as db:
            self.search.remove(db, self.bodies, shards)

    def settle(self):
        busy = True
        while busy:
            with self.transaction() as db:
                search = self.search
                busy = search.pack(db) or search.embed(db, self.bodies, 256) or search.tidy(db)

    def rank(self, text, limit=10, near_domain="", prefix=False, now=NOW, **filters):
        options = {"limit": limit, "now": now, "near_domain": near_domain, "prefix": prefix}
        query = Query(text=text, filters=Filters(**filters), **options)
        return self.search.rank(self.reader, self.bodies, query)

    def find(self, text, **options):
        return [hit.shard for hit in self.rank(text, **options)]
