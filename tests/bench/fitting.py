"""Fit recall's weights, and measure them on questions that they were not fitted to.

MEMLANE_SHARED=FOLDER python -m tests.bench.fitting

Each project's questions are asked with weights fitted to the other project's, and to LoCoMo's. The
weights for lanes/search/signals.py, fitted to everything, are printed last.
"""

import asyncio
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from lanes.search.manner import Manner, manner_of
from lanes.search.signals import MANNERS, WEIGHTS
from lanes.vault import Vault, VaultSettings
from node.server.mcp import answers
from tests.bench import coding_recall, locomo
from tests.bench.measuring import settle
from tests.harness import Device
from tests.lanes.search.scratch import document
from tests.node.operations.working import tenant_of

CANDIDATES = 150
SHARPNESS, PULL, STEPS, RATE, MOMENTUM = 7, 1.0, 150, 0.03, 0.8
# The fit starts from the weights of 0.1.0, and is pulled back towards them. They owe nothing to the
# coding questions. New signals start at zero, and shards that state nothing a little below it.
START = {
    "keyword": 0.45,
    "atom": 0.35,
    "label": 0.25,
    "vector": 0.3,
    "neighbours": 0.4,
    "reply": 0.12,
    "thread": 0.22,
    "date": 0.58,
    "when": 0.2,
    "form": 0.32,
    **dict.fromkeys(("passage", "lead", "pairs", "wanted", *list(Manner)[1:]), 0.0),
    **dict.fromkeys((Manner.STEP, Manner.LOOKING, Manner.SILENT), -0.15),
}
# Neither data set has anything to say about these.
FIXED = ("title", "phrase", "graph", "domain", "utility")


class Example(NamedTuple):
    """One question's candidates."""

    group: str
    signals: np.ndarray
    fixed: np.ndarray
    is_evidence: np.ndarray


def example(device, group, text, is_evidence):
    hits = device.call("recall", query=text, limit=CANDIDATES, explain=True)["hits"]
    rows = []
    for hit in hits:
        facts = ("kind", "role", "thread", "form", "failed", "output_withheld")
        manner = manner_of(document(1, hit["body"], **{name: hit[name] for name in facts}))
        values = {name: hit["signals"].get(name, 0) / weight for name, weight in WEIGHTS.items()}
        rows.append([values.get(name, name == manner) for name in START])
    fixed = [sum(hit["signals"].get(name, 0) for name in FIXED) for hit in hits]
    return Example(
        group, np.array(rows, float), np.array(fixed), np.array([*map(is_evidence, hits)])
    )


def gradient(examples, weights, needs_all):
    """This is of the cross-entropy between the softmax of the scores and the evidence."""
    examples = [each for each in examples if each.is_evidence.any()]
    total = np.zeros(len(weights))
    for _, signals, fixed, is_evidence in examples:
        chances = np.exp(SHARPNESS * (signals @ weights + fixed))
        wanted = is_evidence * (1.0 if needs_all else chances)
        total += SHARPNESS * (chances / chances.sum() - wanted / wanted.sum()) @ signals
    return total / len(examples)


def fit(coding, talk):
    start = np.array([*START.values()])
    weights, speed = start, 0
    for _ in range(STEPS):
        slope = gradient(coding, weights, False) + gradient(talk, weights, True)
        speed = MOMENTUM * speed + slope + PULL * (weights - start)
        weights = weights - RATE * speed
    return dict(zip(START, weights.round(2).tolist(), strict=True))


def talk_examples():
    examples = []
    for rows, questions in locomo.conversations():
        with TemporaryDirectory() as folder:
            device = Device(folder, "bench")
            try:
                device.import_rows(rows)
                settle(device)
                examples += [
                    example(device, group, text, lambda hit, known=known: hit["source"] in known)
                    for group, text, known in questions
                ]
            finally:
                device.kill()
    return examples


def coding_example(device, question):
    def is_evidence(hit):
        return any(phrase in coding_recall.plain(hit["body"]) for phrase in question.evidence)

    return example(device, question.project, question.text, is_evidence)


async def ask(device, questions, weights):
    """Run the MCP tool's code here, on the stopped node's memory, so that weights can be set."""
    signals = {name: weight for name, weight in weights.items() if isinstance(name, str)}
    manners = {name: weight for name, weight in weights.items() if isinstance(name, Manner)}
    with patch.dict(WEIGHTS, signals), patch.dict(MANNERS, manners):
        async with Vault(device.home, VaultSettings(device.name)) as vault:
            await vault.settle()
            visitor = answers.Visitor(tenant_of(vault, is_agent=True), "bench", "")
            texts = [await answers.recall(visitor, {"query": q.text}) for q in questions]
    return [(q, coding_recall.judge(q, text)) for q, text in zip(questions, texts, strict=True)]


def main():
    talk, questions, judged = talk_examples(), coding_recall.read_questions(), []
    with coding_recall.node_with_sessions() as device:
        coding = [coding_example(device, question) for question in questions if question.evidence]
        device.stop()
        for project in dict.fromkeys(question.project for question in questions):
            weights = fit([each for each in coding if each.group != project], talk)
            held_out = [question for question in questions if question.project == project]
            judged += asyncio.run(ask(device, held_out, weights))
    coding_recall.report(judged)
    for name, weight in fit(coding, talk).items():
        print(getattr(name, "name", name), weight)


if __name__ == "__main__":
    main()
