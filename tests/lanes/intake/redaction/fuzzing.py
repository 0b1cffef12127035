"""Texts spliced from settings, look-alikes and noise, and what must hold for all of them.

A longer run than the tests make: python -m tests.lanes.redaction.fuzzing SECONDS [FIRST_SEED]
"""

import random
import sys
import time

from lanes.intake.redaction import Redactor
from lanes.intake.redaction.rules import RULES
from tests.lanes.intake.redaction.examples import LOOK_ALIKES, SETTINGS, build

TEMPLATES = [*SETTINGS, *LOOK_ALIKES, *(rule.example for rule in RULES)]
NOISE = [*" \n\r\t\0\"'`\\=:,;|-.<>[](){}%@/é İ密😀\ud800", "\\n", "[redacted:", "[redacted:key]"]
NOISE += [trigger for rule in RULES for trigger in rule.triggers[:1]]


def spliced(seed):
    rng = random.Random(seed)
    text = ""
    for _ in range(rng.randint(1, 6)):
        piece = build(rng.choice(TEMPLATES), seed)[0] if rng.random() < 0.6 else rng.choice(NOISE)
        if rng.random() < 0.3:
            cut = rng.randint(0, len(piece))
            piece = rng.choice((piece[:cut], piece[cut:]))
        at = rng.choice((len(text), rng.randint(0, len(text))))
        text = text[:at] + piece + text[at:]
    return text


def check(redactor, text):
    spans = redactor.find(text)
    edges = [0, *(edge for span in spans for edge in span[:2]), len(text)]
    assert edges == sorted(edges)
    assert all(span.start < span.end for span in spans)
    redacted, removed = redactor.redact(text)
    assert (redacted == text) == (removed == 0)
    assert redactor.redact(redacted) == (redacted, 0)


if __name__ == "__main__":
    redactors = (Redactor(), Redactor([r"\d{3}[a-z]", "é+"]))
    first = seed = int(sys.argv[2]) if len(sys.argv) > 2 else 0
    while time.process_time() < float(sys.argv[1]):
        try:
            check(redactors[seed % 2], spliced(seed))
        except Exception as error:
            print(f"seed {seed}: {error!r} on {spliced(seed)!r}")
        seed += 1
    print(f"{seed - first} texts")
