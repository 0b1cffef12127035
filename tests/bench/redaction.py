"""Redaction: its speed, its worst cases, and what it removes from text that holds no secret.

    python tests/bench/redaction.py [speed] [adversarial] [ordinary] [--show]

Times are CPU time. With MEMLANE_SHARED set, the public conversations are measured as well.
"""

import contextlib
import json
import os
import random
import re
import sys
import sysconfig
import time
from pathlib import Path
from pydoc_data.topics import topics

from lanes.intake.drafts import Draft
from lanes.intake.prepare import prepare
from lanes.intake.redaction import Redactor
from lanes.intake.redaction.rules import RULES

ADVERSARIAL = (
    *("a", " ", "\n", "\\", '"', "é", "[redacted:a]", "key=", "key ", "key,", "pw:", "sk-"),
    *("password=", 'password="', "password is ", "token: Bearer ", "password=a1b2c3d4 "),
    *("user,password\n", "| a | key |\n", "://a:", "://a:b@", "cookie: a=b; ", "eyJaaaaaaaa."),
    *("curl -u ", "mysql ", "login ", "echo a |", "kind: Secret\ndata:\n", '"kty"'),
    *("token=1a", "pw 1a ", "acme_live_a1b2c3d4e5f6g7h8.", f"SK{'0123456789abcdef' * 2}-"),
    *("MHcCAQEEIinthestation", "insert into a(key) values("),
    *(f"-----{edge} PRIVATE KEY-----\n" for edge in ("BEGIN", "END")),
)


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def json_strings(folder):
    """Every distinct string of the JSON and JSON Lines files in a folder."""
    found = {}
    for path in sorted(folder.rglob("*.json*")):
        text = path.read_text(errors="replace")
        for document in text.split("\n") if path.suffix == ".jsonl" else [text]:
            with contextlib.suppress(ValueError):
                found |= dict.fromkeys(strings(json.loads(document)))
    return list(found)


def corpora():
    library = Path(sysconfig.get_path("stdlib"))
    sources = [
        path
        for path in sorted(library.rglob("*.py"))
        if not {"site-packages", "test", "idle_test"} & set(path.relative_to(library).parts)
    ]
    yield "Python reference (technical English)", list(topics.values())
    code = [path.read_text(errors="replace") for path in sources]
    comments = re.findall(r"(?m)^ *# ([A-Za-z].{35,})$", "\n".join(code))
    yield "standard library comments (technical English)", comments
    yield "standard library code", code
    if shared := os.environ.get("MEMLANE_SHARED"):
        yield "agent transcripts", json_strings(Path(shared, "samples"))
        yield "LoCoMo", json_strings(Path(shared, "locomo"))


def seconds(function, items):
    started = time.process_time()
    for item in items:
        function(item)
    return time.process_time() - started


def speed():
    redactor = Redactor()
    for name, texts in corpora():
        whole = "\n".join(text for text in texts if " " in text)
        messages = [whole[at : at + 500] for at in range(0, len(whole), 500)][:8000]
        drafts = [Draft(text, "tool · project", record=str(n)) for n, text in enumerate(messages)]
        redact = min(seconds(redactor.redact, messages) for _ in range(3)) / len(messages)
        full = min(seconds(lambda d: prepare(d, redactor), drafts) for _ in range(3)) / len(drafts)
        print(
            f"{name}: 500 characters take {redact * 1e6:.1f} µs ({500 / redact / 1e6:.0f} MB/s) "
            f"to redact and {full * 1e6:.1f} µs to prepare"
        )


def adversarial():
    """Four times the input should take four times as long; quadratic time would show as 16."""
    plain = Redactor()
    triggers = sorted({trigger for rule in RULES for trigger in rule.triggers})
    cases = [(plain, unit) for unit in (*ADVERSARIAL, *triggers)]
    rng = random.Random(0)
    cases += [(plain, rng.choice(triggers) + rng.choice(ADVERSARIAL)) for _ in range(100)]
    cases += [(Redactor([pattern]), "a") for pattern in ("(a+)+b", "a*b|a")]
    results = []
    for redactor, unit in cases:
        redactor.redact(unit * 8)
        texts = [unit * (size // len(unit)) for size in (5_000, 20_000)]
        small, large = (seconds(redactor.redact, [text]) for text in texts)
        results.append((large / 0.02, large / max(small, 5e-4), unit))
    for title, column in (("slowest", 0), ("fastest growing", 1)):
        print(f"{title} of {len(cases)} repeated inputs:")
        for cost, growth, unit in sorted(results, key=lambda row: -row[column])[:6]:
            print(f"  {cost:5.2f} s/MB, {growth:4.1f} times as long at 4 times the size: {unit!r}")
    costs = sorted(cost for cost, _, _ in results)
    print(f"median {costs[len(costs) // 2]:.2f} s/MB; {sum(cost > 2 for cost in costs)} over 2")
    mixed = "".join(rng.choice(triggers) + rng.choice(ADVERSARIAL) for _ in range(20_000))
    print(f"all of them shuffled: {seconds(plain.redact, [mixed]) / len(mixed) * 1e6:.2f} s/MB")


def ordinary():
    redactor = Redactor()
    for name, texts in corpora():
        found = [(text, span) for text in texts for span in redactor.find(text)]
        print(f"{name}: {len(found)} removals in {sum(map(len, texts)) / 1e6:.1f} MB")
        for text, (start, end, rule) in found if "--show" in sys.argv else ():
            print(f"  {rule}: {text[max(0, start - 50) : start]!r} {text[start:end][:60]!r}")


if __name__ == "__main__":
    parts = (speed, adversarial, ordinary)
    for part in [part for part in parts if part.__name__ in sys.argv] or parts:
        part()
