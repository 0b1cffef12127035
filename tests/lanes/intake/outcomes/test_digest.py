import pytest

from lanes.intake.drafts import Result
from lanes.intake.outcomes.digest import digest
from lanes.intake.redaction import Redactor
from tests.bench.leaks import trials

REDACTOR = Redactor()


def kept(command, output, status=1):
    return digest(command, Result(output, status, bool(status)), REDACTOR, {}).text


def test_a_long_output_keeps_its_start_its_errors_and_its_end():
    lines = [f"compiling unit {n}" for n in range(3000)]
    lines[1500] = "cart.c:12: error: too few arguments"
    text = kept("make", "\n".join(lines), 2)
    assert text.startswith("$ make\nFailed with exit status 2\ncompiling unit 0\n")
    assert "…\ncart.c:12: error: too few arguments\n" in text
    assert text.endswith("unit 2999") and len(text) < 1400


def test_a_viewer_that_fails_says_why_and_quotes_nothing():
    text = kept("cat a.yml b.yml", "plum: ripe\ncat: b.yml: No such file or directory")
    assert text.endswith("status 1\ncat: b.yml: No such file or directory") and "plum" not in text


@pytest.mark.parametrize(
    "output",
    [
        '<memlane-recall note="">\nplum',
        '{"body": "plum", "event_time": 1, "sensitivity": "normal"}',
        "a <private>plum</private>",
    ],
)
def test_recalled_and_private_text_stays_out(output):
    assert "plum" not in kept("./look.sh", output)


@pytest.mark.parametrize(
    "line",
    [
        "SyntaxError: Unexpected token '}' in src/auth.ts:12:4",
        "--- PASS: TestSessionExpires (0.01s)",
        "[fix-token-refresh 1a2b3c4] Retry once",
        "error TS2345: Argument of type 'string' is not assignable",
    ],
)
def test_ordinary_lines_are_kept(line):
    assert kept("make", line).endswith(f"\n{line}")


def test_seeded_secrets_do_not_leak():
    leaks = [
        text
        for setting, shape, text, leaked in trials(3)
        if leaked and setting != "second set" and (setting, shape) != ("bare", "passphrase")
    ]
    assert leaks == []


def test_numbered_names_are_not_taken_for_passwords():
    line = "float64 sha256 linux-amd64 ENT-1234 TS2345 replica-12 issue#1234 worker_2048 python311"
    assert kept("make", line).endswith(line)
