"""The commits and pull requests that a command made, and the texts that it gave them."""

import re
from collections.abc import Iterator

from lanes.intake.drafts import Result
from lanes.intake.facts import COMMIT, PULL_REQUEST, Commit
from lanes.intake.shell import Command, TooDeep, commands, program

_MAY_WRITE = re.compile(r"\bgit\b[^\n]{0,200} commit\b|\b(?:gh pr|glab mr) (?:create|edit)\b")
_COMMITTED = re.compile(r"^\[[^\]\n]{1,200} ([0-9a-f]{7,40})\] (.*)$", re.MULTILINE)
_OPENED = re.compile(r"^https://\S{1,300}/(?:pull|merge_requests)/\d+(?=\s*$)", re.MULTILINE)
_OPTIONS = {
    COMMIT: re.compile(r"(?:-[asnqv]*m|--message)(?:=?(.+))?", re.DOTALL),
    PULL_REQUEST: re.compile(r"(?:-[tb]|--title|--body|--description)(?:=(.+))?", re.DOTALL),
}


def written(script: str) -> list[tuple[str, str]]:
    """Return each commit message and pull-request description, with its form."""
    try:
        found = commands(script) if _MAY_WRITE.search(script) else []
    except TooDeep:
        return []
    files = {command.writes_to: command.documents for command in found if command.writes_to}
    texts = [(form, _text(form, each, files)) for each in found if (form := _form(each.words))]
    return [(form, text) for form, text in texts if text]


def commits_made(script: str, result: Result) -> list[Commit]:
    if "git" not in script or not re.search("commit|cherry-pick|revert", script):
        return []
    if printed := _COMMITTED.findall(result.output):
        return [Commit(sha, subject.strip()) for sha, subject in printed]
    messages = [] if result.failed else [text for form, text in written(script) if form == COMMIT]
    return [Commit("", message.partition("\n")[0]) for message in messages]


def pull_requests_made(script: str, result: Result) -> list[str]:
    opens = "pr create" in script or "mr create" in script
    return _OPENED.findall(result.output) if opens and "already exists" not in result.output else []


def _form(words: list[str]) -> str:
    name = program(words[0]) if words else ""
    if name == "git" and "commit" in words:
        return COMMIT
    is_request = name in ("gh", "glab") and words[1:2] in (["pr"], ["mr"])
    return PULL_REQUEST if is_request and words[2:3] in (["create"], ["edit"]) else ""


def _text(form: str, command: Command, files: dict[str, list[str]]) -> str:
    """Join the texts given as options, in here-documents, and in files that the script wrote."""
    options = (value for value in _values(form, command.words) if not value.startswith("$"))
    in_files = (document for word in command.words for document in files.get(word, ()))
    return "\n\n".join((*options, *command.documents, *in_files)).strip()


def _values(form: str, words: list[str]) -> Iterator[str]:
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if option := _OPTIONS[form].fullmatch(word):
            yield option[1] or following
