"""What an agent is shown of real coding sessions, through the MCP shim with default settings.

MEMLANE_SHARED=FOLDER python -m tests.bench.coding_recall [--questions FILE]

The sessions and their model-labelled questions are in the folder's transcripts/.
"""

import argparse
import csv
import json
import re
import tarfile
from contextlib import contextmanager
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tests.bench.measuring import Shim, settle
from tests.bench.quality import shared
from tests.harness import Device

FORMS = ("question", "keywords")


class Question(NamedTuple):
    kind: str
    form: str
    text: str
    sessions: list[str]
    evidence: list[str]  # Any one of these phrases suffices.
    project: str


class Verdict(NamedTuple):
    shown: bool
    first: bool
    doubted: bool
    size: int


def plain(text):
    return re.sub(r"\s+", " ", re.sub("[`*]", "", text)).lower()


def read_questions(path=None):
    folder = shared() / "transcripts"
    with (folder / "SOURCES.tsv").open(encoding="utf-8", newline="") as file:
        sources = list(csv.DictReader(file, delimiter="\t"))
    lines = Path(path or folder / "questions.jsonl").read_text(encoding="utf-8").splitlines()
    questions = []
    for row in map(json.loads, lines):
        evidence, sessions = [plain(each["text"]) for each in row["evidence"]], row["sessions"]
        projects = [s["repository"] for s in sources for each in sessions if each in s["file"]]
        questions += [
            Question(row["kind"], form, row[form], sessions, evidence, min(projects, default=""))
            for form in FORMS
            if form in row
        ]
    return questions


@contextmanager
def node_with_sessions():
    with TemporaryDirectory() as folder:
        device = Device(folder, "laptop")
        with tarfile.open(shared() / "transcripts/sessions.tar.xz") as archive:
            archive.extractall(device.user_home, filter="data")
        try:
            device.run("scan")
            settle(device)
            yield device
        finally:
            device.kill()


def judge(question, text):
    """The question's own words are removed first, even where a passage really has them."""
    answer = plain(text).replace(plain(question.text), "")
    first = re.search(r"^# Session (\S+)", text, re.MULTILINE)
    return Verdict(
        shown=any(phrase in answer for phrase in question.evidence),
        first=bool(first) and any(each.startswith(first[1]) for each in question.sessions),
        doubted=text.startswith(("No close match", "Nothing found")),
        size=len(text.encode()),
    )


def report(judged):
    """Print a row for each form of question, given pairs of a question and its verdict."""
    kinds = list(dict.fromkeys(question.kind for question, _ in judged if question.evidence))
    print(
        "| | Shown | First | Bytes | Real, doubted | Absent, doubted |", *(f"{k} |" for k in kinds)
    )
    for form in dict.fromkeys(question.form for question, _ in judged):
        real = [(q, verdict) for q, verdict in judged if q.form == form and q.evidence]
        absent = [verdict.doubted for q, verdict in judged if q.form == form and not q.evidence]
        shown, first, doubted, size = map(mean, zip(*(verdict for _, verdict in real), strict=True))
        by_kind = [mean(v.shown for q, v in real if q.kind == kind) for kind in kinds]
        cells = [f"{shown:.2f}", f"{first:.2f}", f"{size:.0f}", f"{doubted:.2f}"]
        cells += [f"{sum(absent)} of {len(absent)}", *(f"{share:.2f}" for share in by_kind)]
        print(f"| {form} |", *(f"{cell} |" for cell in cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", help="other questions on the same sessions")
    questions = read_questions(parser.parse_args().questions)
    with node_with_sessions() as device, Shim(device) as shim:
        answers = [shim.call("recall", query=q.text)["content"][0]["text"] for q in questions]
    report([(q, judge(q, text)) for q, text in zip(questions, answers, strict=True)])


if __name__ == "__main__":
    main()
