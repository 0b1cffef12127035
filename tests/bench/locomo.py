"""Recall on LoCoMo (Maharana et al., ACL 2024; CC BY-NC 4.0), through a node's HTTP API.

MEMLANE_SHARED=FOLDER python -m tests.bench.locomo [--ablate] [--model MODEL]

One node for each conversation and one shard for each turn, with the session as its thread.
"""

import json
from datetime import datetime

from tests.bench.quality import Comparison, Question, options, shared

ANSWERABLE = (1, 2, 3, 4)  # categories; the fifth asks about things that were never said


def turns(conversation):
    for session, said in conversation.items():
        if isinstance(said, list):
            time = datetime.strptime(conversation[f"{session}_date_time"], "%I:%M %p on %d %B, %Y")
            for turn in said:
                body = f"{turn['speaker']}: {turn['text']}"
                yield {
                    "body": body,
                    "thread": session,
                    "event_time": time.isoformat(),
                    "source": turn["dia_id"],
                }


def conversations():
    """Yield each conversation's rows to import, and its questions."""
    (path,) = shared().glob("locomo/*.json")
    for sample in json.loads(path.read_text(encoding="utf-8")):
        # Evidence is taken as written: the few malformed labels count as misses.
        questions = [
            Question(sample["sample_id"], qa["question"], set(qa["evidence"]))
            for qa in sample["qa"]
            if qa["category"] in ANSWERABLE and qa.get("evidence")
        ]
        yield turns(sample["conversation"]), questions


def main():
    comparison = Comparison(options(__doc__), key=lambda shard: shard["source"])
    for rows, questions in conversations():
        with comparison.node() as device:
            device.import_rows(rows)
            comparison.run(device, questions)
    comparison.report()


if __name__ == "__main__":
    main()
