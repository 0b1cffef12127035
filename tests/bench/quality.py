"""Judging the order of hits: scoring, the BM25 baseline and the ablations."""

import argparse
import json
import os
import re
import sqlite3
import time
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

from lanes.search.english import STOP_WORDS
from lanes.search.signals import WEIGHTS
from tests.bench.measuring import settle
from tests.harness import Device
from tests.lanes.search.scratch import Scratch, at, document

LIMIT = 10


class Question(NamedTuple):
    group: str
    text: str
    evidence: set[str]


def options(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--ablate", action="store_true", help="also leave out each signal in turn")
    parser.add_argument("--model", default="", help="an ONNX model in place of the built-in one")
    return parser.parse_args()


def shared():
    return Path(os.environ["MEMLANE_SHARED"])


def score(questions, find):
    """For each question: its group, the share of its evidence found, and the reciprocal rank."""
    scores = []
    for group, text, evidence in questions:
        ranks = [rank for rank, key in enumerate(find(text), 1) if key in evidence]
        scores.append((group, len(ranks) / len(evidence), 1 / ranks[0] if ranks else 0))
    return scores


class Comparison:
    """Gathers each method's scores over one or more nodes."""

    def __init__(self, chosen, key):
        self.chosen, self.key, self.scores = chosen, key, {}

    @contextmanager
    def node(self):
        with TemporaryDirectory() as folder:
            device = Device(folder, "bench", MEMLANE_EMBEDDING_MODEL=self.chosen.model)
            try:
                yield device
            finally:
                device.kill()

    def run(self, device, questions):
        """Ask a node that has only just stored its shards."""

        def recall(text):
            return map(self.key, device.call("recall", query=text, limit=LIMIT)["hits"])

        self._add("memlane, straight after import", questions, recall)
        settle(device)
        self._add("memlane", questions, recall)
        shards = [json.loads(line) for line in device.run("export").stdout.splitlines()]
        self._baselines(shards, questions)
        if self.chosen.ablate:
            self._ablate(shards, questions, device.user_home / "ablation.db")

    def _add(self, method, questions, find):
        self.scores.setdefault(method, []).extend(score(questions, find))

    def _baselines(self, shards, questions):
        with closing(sqlite3.connect(":memory:")) as db:
            db.execute("CREATE VIRTUAL TABLE t USING fts5(key UNINDEXED, body, tokenize=porter)")
            db.executemany(
                "INSERT INTO t VALUES (?, ?)", [(self.key(s), s["body"]) for s in shards]
            )

            def bm25(text, ignored=()):
                words = [f'"{w}"' for w in re.findall(r"\w+", text.lower()) if w not in ignored]
                query = "SELECT key FROM t(?) ORDER BY rank LIMIT ?"
                return [key for (key,) in db.execute(query, (" OR ".join(words), LIMIT))]

            self._add("BM25", questions, bm25)
            self._add("BM25 without stop words", questions, lambda text: bm25(text, STOP_WORDS))

    def _ablate(self, shards, questions, path):
        """The node's ranking code, run here so that a weight can be set to zero."""
        with closing(Scratch(path, self.chosen.model)) as index:
            index.put(*(_document(n, shard) for n, shard in enumerate(shards, 1)))
            index.settle()

            def find(text):
                found = index.find(text, limit=LIMIT, now=time.time_ns() // 1000)
                return [self.key(shards[n - 1]) for n in found]

            context = ("neighbours", "reply", "thread")
            for names in [*((name,) for name in WEIGHTS), context]:
                with patch.dict(WEIGHTS, dict.fromkeys(names, 0.0)):
                    self._add(f"without {', '.join(names)}", questions, find)

    def report(self):
        groups = list(dict.fromkeys(group for group, _, _ in self.scores["memlane"]))
        print(f"{len(self.scores['memlane'])} questions")
        print(f"| | recall@{LIMIT} | MRR |", *(f"{group} |" for group in groups))
        for method, scores in self.scores.items():
            figures = [mean(row[column] for row in scores) for column in (1, 2)]
            figures += [mean(row[1] for row in scores if row[0] == group) for group in groups]
            print(f"| {method} |", *(f"{figure:.3f} |" for figure in figures))


def _document(number, shard):
    kept = {field: shard[field] for field in ("title", "tags", "thread", "position")}
    return document(number, shard["body"], event_time=at(shard["event_time"]), **kept)
