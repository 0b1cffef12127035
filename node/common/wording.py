"""What the command line and the MCP tools say alike about hits."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from node.common.framing import cut_to

ANSWER_TOKENS, USUAL_LIMIT = 800, 10
TOKENS_PER_PASSAGE = 150
WITHOUT_MODEL = "recall goes by words alone, since the embedding model is not installed"
_WORDS_NAMED, _WORD_BYTES = 4, 24
_FORMS = {"pull_request": "pull request", "name": "title"}

T = TypeVar("T")


def tokens_for(limit: int) -> int:
    """Return an answer's budget. Whoever asks for more hits than usual is given room for all."""
    return ANSWER_TOKENS if limit <= USUAL_LIMIT else TOKENS_PER_PASSAGE * limit


def by_session(hits: Iterable[T], session_of: Callable[[T], Hashable]) -> list[list[T]]:
    """Group hits, and keep their order of rank both among the groups and within each."""
    groups: dict[Hashable, list[T]] = {}
    for hit in hits:
        groups.setdefault(session_of(hit), []).append(hit)
    return list(groups.values())


def label_of(kind: str, role: str, form: str, failed: bool, exit_status: int | None) -> str:
    """Say in a word or two what a session's shard is."""
    if kind == "outcome":
        status = f" ({exit_status})" if exit_status else ""
        return f"failed{status}" if failed else "ran"
    if kind != "import":
        return kind
    return _FORMS.get(form, form) if form and role == "assistant" else role


def doubts(query: str, has_hits: bool, confident: bool, unknown_words: Sequence[str]) -> list[str]:
    """Return the sentences that warn against trusting an answer."""
    said = ["No close match: what follows may be unrelated."] if has_hits and not confident else []
    if unknown_words and len(query.split()) > 1:  # Of one word, "Nothing found" says as much.
        words = [cut_to(word, _WORD_BYTES) for word in unknown_words[:_WORDS_NAMED]]
        words += ["…"] * (len(unknown_words) > len(words))
        said.append(f"Never seen in the text searched: {', '.join(words)}.")
    return said
