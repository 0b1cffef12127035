"""The text of an outcome: a command, how it ended, and the telling lines of its output."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick

from lanes.intake.drafts import Result
from lanes.intake.outcomes.printing import prints_stored_data
from lanes.intake.redaction import Redactor, marker, replace
from lanes.intake.redaction.private import without_private
from lanes.intake.redaction.redactor import fold
from lanes.intake.redaction.strict import redact_line

COMMAND_CHARS = 300
HEAD_CHARS, ERROR_CHARS, TAIL_CHARS = 300, 600, 400
LINE_CHARS = 300
GAP = "…"
_READ_CHARS = 128_000  # agents cut output well below this, so more is a runaway log
_SECRETS_KEPT = 100
_LONGEST_LINE = 4000  # a longer one is minified code or encoded data

_CONTROL = re.compile(
    r"\x1b(?:\[[0-9;?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"
)
_TROUBLE = (
    *("error", "fail", "fatal", "panic", "exception", "denied", "refused", "not found", "cannot"),
    *("no such", "undefined", "unable", "expected", "invalid", "timed out", "conflict"),
)
_FIND_TROUBLE = BytesAhoCorasick([bytes(fold(word)) for word in _TROUBLE])
_TROUBLES_READ = 200
_PADDING = re.compile(" {3,}")
_SYSTEM_ERRORS = (
    *("No such file or directory", "Permission denied", "Is a directory", "Not a directory"),
    *("command not found", "no matches found", "Operation not permitted", "Connection refused"),
    *("not a git repository", "unknown revision", "bad revision", "regex parse error"),
    *("syntax error", "parse error", "timed out", "No such container", "Unauthorized"),
)


class Digest(NamedTuple):
    text: str
    removed: int  # secrets
    withheld: bool


def digest(command: str, result: Result, redactor: Redactor, typed: Mapping[str, str]) -> Digest:
    """Describe how a command ended. Every text is redacted before it is cut.

    `typed` holds the secrets that the session has used so far, each with the rule that found it.
    """
    secrets = redactor.find(command)
    shown = _without(typed, replace(command, secrets, 0, len(command)))
    shown = _shortened(shown, COMMAND_CHARS)
    lines = ["$ " + shown.replace("\n", "\n> "), _ending(result)]
    removed = len(secrets)
    withheld = result.withheld or _is_from_memlane(result.output) or prints_stored_data(command)
    if withheld:
        lines += _system_errors(shown, result.output) if result.failed else ()
    elif output := _plain(result.output):
        given = {command[start:end]: rule for start, end, rule in secrets if end - start > 3}
        output = _without({**typed, **given}, output)
        output, ordinary = redactor.redact(without_private(output))
        kept, strict = _telling_lines(output, result.failed)
        lines += kept
        removed += ordinary + strict
    return Digest("\n".join(lines), removed, withheld)


def note_secrets(text: str, redactor: Redactor, typed: dict[str, str]) -> None:
    """Add a text's secrets to `typed`. One such as `postgres` is left out, being a word too."""
    for start, end, rule in redactor.find(text):
        secret = text[start:end]
        if len(secret) >= (12 if secret.isalpha() else 6):
            typed[secret] = rule
    for oldest in list(typed)[:-_SECRETS_KEPT]:
        del typed[oldest]


def _without(secrets: Mapping[str, str], text: str) -> str:
    """Output may repeat a secret without the words that marked it as one."""
    for secret in sorted((each for each in secrets if each in text), key=len, reverse=True):
        text = text.replace(secret, marker(secrets[secret]))
    return text


def _ending(result: Result) -> str:
    if result.exit_status is None:
        return "Failed" if result.failed else "Ended"
    return f"{'Failed with exit' if result.failed else 'Exit'} status {result.exit_status}"


def _is_from_memlane(output: str) -> bool:
    """Recognise a recall frame, or shards as JSON, which a script or `curl` may have fetched."""
    return "memlane-recall" in output or ('"event_time"' in output and '"sensitivity"' in output)


def _system_errors(command: str, output: str) -> list[str]:
    """Say why a command failed in fixed phrases and its own words, and so quote no output."""
    own_words = set(re.split(r"""[\s"'|;&()<>]+""", command))
    found: dict[str, None] = {}
    for phrase in _SYSTEM_ERRORS:
        if (at := output.find(phrase)) >= 0:
            line = output[max(0, at - 200) : at].rpartition("\n")[2]
            line += output[at + len(phrase) :][:200].partition("\n")[0]
            named = [word for word in re.split(r"""[\s:'"]+""", line) if word and word in own_words]
            found[": ".join([*named[:2], phrase])] = None
    return list(found) if output.strip() else ["It printed nothing."]


def _plain(output: str) -> str:
    """Return the output as a terminal would show it, since colours can split a secret in two."""
    if len(output) > _READ_CHARS:
        head, tail = output[: _READ_CHARS // 2], output[-_READ_CHARS // 2 :]
        output = "\n".join((head.rpartition("\n")[0], GAP, tail.partition("\n")[2]))
    if not output.replace("\n", "").replace("\t", "").isprintable():
        lines = _CONTROL.sub("", output).split("\n")
        output = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
    return output.strip()


def _telling_lines(output: str, failed: bool) -> tuple[list[str], int]:
    """Keep the first lines, those that tell of trouble, and the last, and count what is removed."""
    lines = [line for line in map(str.rstrip, output.split("\n")) if line]
    kept: dict[int, str] = {}
    removed = 0

    def take(numbers: list[int] | range, room: int) -> int:
        nonlocal removed
        for number in numbers:
            if room <= 0:
                break
            if number not in kept:
                line = GAP if len(lines[number]) > _LONGEST_LINE else lines[number]
                line, count = redact_line(line, lines[number - 1] if number else "")
                line = _PADDING.sub("  ", line) if "   " in line else line
                kept[number] = line if len(line) <= LINE_CHARS else _shortened(line, LINE_CHARS)
                room -= len(kept[number]) + 1
                removed += count
        return room

    take(range(len(lines)), HEAD_CHARS)
    take(range(len(lines) - 1, -1, -1), TAIL_CHARS)
    if len(kept) < len(lines):
        take(_troubled(lines), ERROR_CHARS if failed else ERROR_CHARS // 3)
    shown = []
    for number in sorted(kept):
        shown += [kept[number]] if not number or number - 1 in kept else [GAP, kept[number]]
    return shown, removed


def _troubled(lines: list[str]) -> list[int]:
    """Number each distinct line that tells of trouble, and the next, which often says what."""
    text = "\n".join(lines)
    first: dict[str, int] = {}
    number = counted = 0
    for _, at, _ in _FIND_TROUBLE.find_matches_as_indexes(fold(text))[:_TROUBLES_READ]:
        number, counted = number + text.count("\n", counted, at), at
        if not lines[number].lstrip().startswith(("=== RUN", "--- PASS", "(pass)", "✓", "ok ")):
            first.setdefault(lines[number], number)
    return [n for number in first.values() for n in (number, number + 1) if n < len(lines)]


def _shortened(text: str, chars: int) -> str:
    if len(text) <= chars:
        return text
    head = text[:chars]
    return f"{head.rpartition(' ')[0] if ' ' in head[chars // 2 :] else head} {GAP}"
