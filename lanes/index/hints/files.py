"""A decision or warning about a file."""

import re

import numpy as np
from msgspec import structs

from lanes.index import landmarks, prose
from lanes.index.reader import Reader
from lanes.index.recalling import Found
from lanes.index.views import Hit, Showing
from lanes.search.columns import among
from lanes.search.excerpt import excerpt
from lanes.search.manner import Manner
from lanes.search.schema import select
from lanes.search.types import Filters
from protocol.entries import Sensitivity

_READ, _CHARS = 24, 400
_SPEAKERS = (Manner.PLAIN, Manner.REQUEST, Manner.REPLY)  # They are heard in this order.
# An agent's reply names many files in passing. Only these words make it a warning.
_WARNS = re.compile(
    r"(?i)\b(?:(?:do not|don'?t|never|must not|should not|shouldn'?t) (?:\w+ )?"
    r"(?:edit|touch|change|modify|remove|delete|commit)\w*|is (?:auto-?)?generated"
    r"|must (?:be kept|stay) in sync|on purpose|(?:we|i) decided)\b"
)


def said_about(reader: Reader, path: str, filters: Filters) -> list[Found]:
    """Return notes that name the file, then rules and warnings from sessions, newest first."""
    parts = landmarks.path_parts(path)
    name = parts[-1]
    view, numbers = reader.search.naming(reader.db, name, filters)
    numbers = numbers[among(view["manner"][numbers], np.array(_SPEAKERS))]
    numbers = numbers[np.lexsort((-view["event_time"][numbers], view["manner"][numbers]))][:_READ]
    if not len(numbers):
        return []
    namesakes = {stored for (stored,) in select(reader.db, "path", "edit WHERE name = ?", name)}
    # A name before `:12:` is a place in a compiler's message, which someone has pasted.
    mention = re.compile(
        rf"(?<![\w.@/\\-])((?:[\w.@-]+[/\\]){{0,12}}){re.escape(name)}(?![\w/-]|\.\w|:\d+:)", re.I
    )

    def names_it(text: str, needs_folder: bool) -> bool:
        for found in mention.finditer(text):
            named = landmarks.path_parts(found[0])
            if parts[-len(named) :] == named and (found[1] or not needs_folder):
                return True
        return False

    # A bare name may be an everyday word, such as `build`, or be shared by several files.
    is_word = "." not in name and not name.endswith("file")
    found = []
    for hit in reader.hits(numbers.tolist(), filters, Showing(Sensitivity.NORMAL, 0)):
        if not hit.thread or hit.kind != "import":
            if names_it(f"{hit.title}\n{hit.body}", is_word):
                hit.excerpt = excerpt(hit.body, name, _CHARS)[0]
        else:
            rules = (s for s in _rules(hit) if names_it(s, is_word or len(namesakes) > 1))
            hit.excerpt = prose.shortened(next(rules, ""), _CHARS)
        if hit.excerpt:
            found.append(Found(**structs.asdict(hit)))
    return found


def _rules(hit: Hit) -> list[str]:
    if hit.role == "user":
        is_persons = not hit.subagent  # A subagent's orders are for its one task.
        return prose.rules_in(hit.body) if is_persons else []
    return [each for each in prose.sentences(hit.body) if _WARNS.search(each)]
