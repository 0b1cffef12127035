"""Whether an error was met before, and what was done about it then.

Errors that read alike often have different causes. So the search only proposes shards, and one
counts only if it has the error's own lines, apart from what changes between two runs.
"""

import re

from msgspec import structs

from lanes.index import prose
from lanes.index.reader import Reader
from lanes.index.recalling import Found, recall
from lanes.index.views import Hit, Showing
from lanes.intake.facts import OUTCOME
from lanes.search.excerpt import excerpt
from lanes.search.question import INCIDENTAL, TROUBLE
from lanes.search.types import Query
from protocol.entries import Sensitivity

_CANDIDATES, _LINES, _LINE_CHARS, _LEAST_WORDS = 10, 3, 200, 2
_ERROR_CHARS, _REMEDY_CHARS = 200, 380
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
# Any failure of a tool prints such lines, whatever its cause.
_BOILERPLATE = re.compile(
    r"(?i)\bexit(?:ed)? (?:with )?(?:code|status)\b|\bexited \(\d|^\W*traceback \(|\*\*\* \["
    r"|^\W*(?:FAIL|ok|PASS|at|File)\s+\S+\s*(?:[\d.]+m?s|\[[\w ]+\]|\(.*\))?$|^\W*(?:✓|"
    r"=== RUN|--- PASS|PASS|usage:|\$ )|\b\d+ (?:fail|error|problem|pass)|^\W*failed:\s+\S+$"
    r"|complete log of this run|could not compile|aborting due to|^\W*(?:\w+ )?(?:run )?failed\W*$"
    r"|failed to push some refs|(?:^|: )\s*\d+ \||\(pass\)|automatic merge failed|^hint:"
)
_PLACE = re.compile(r"\.[A-Za-z]{1,5}(?::\d|\(\d+,)")
_CHANGING = re.compile(
    r"\b\d[\d.]* ?(?:[mµn]?s|seconds)\b|\b(?=[a-f]*\d)[0-9a-f]{7,}\b|\b\d{5,}\b"
    r"|(?<![\w.@~-])(?:[\w.@~-]*[/\\])+(?=[\w.@-]+\.\w)|(?<=\.\w\w):\d+|\(eval\):\d+"
)
_IMPORTER = re.compile(r"(?<=['\"]) (?:imported )?from \S*[/\\]\S+")

_NAMED = re.compile(r"""(?<!\w)['"`][^\s'"`]+['"`]|\b\w*(?:[a-z][A-Z]|_|[A-Z]\d)\w*|\b\d{3,4}\b""")
_LABELS = frozenset(("error", "fatal"))  # Whoever quotes an error may leave these out.
_LONG, _VARYING = 8, 0.15  # Of a line with this many words, this share may differ.

Words = frozenset[str]


def telling_lines(error: str) -> dict[Words, str]:
    """Return the few lines that tell this error from others, each under its lasting words."""
    lines = [line.strip()[:_LINE_CHARS] for line in _COLOUR.sub("", error).splitlines()]
    lines = [line for line in lines if line and not _BOILERPLATE.search(line)]
    troubled = [line for line in lines if TROUBLE.search(line)]
    # A traceback's places come first, and its cause last.
    worded = [line for line in troubled if TROUBLE.search(_PLACE.sub(" ", line))]
    found: dict[Words, str] = {}
    least = _LEAST_WORDS if troubled else 2 * _LEAST_WORDS
    for line in worded or troubled or lines[-_LINES:]:
        whole = line if len(line) < _LINE_CHARS else line.rpartition(" ")[0]
        lasting = _CHANGING.sub(" ", INCIDENTAL.sub(" ", _IMPORTER.sub("", whole)))
        if len(words := _words(lasting)) >= least:
            found.setdefault(words, line)
        if len(found) == _LINES:
            break
    return found


def met_before(reader: Reader, query: Query) -> list[Found]:
    """Return the earlier meetings with the error in `query.text`, the most instructive first."""
    if not (lines := telling_lines(query.text)):
        return []
    sought = "\n".join(lines.values())
    asked = structs.replace(query, text=sought, limit=_CANDIDATES, is_error=True)
    found = []
    for hit in recall(reader, asked, Showing(Sensitivity.NORMAL, 0)).hits:
        if not (line := _same_error(hit, lines)):
            continue
        hit.prompt = None
        is_only_the_error = hit.kind == OUTCOME or hit.role == "user"
        if is_only_the_error and not hit.sequel:
            continue
        hit.excerpt = line if is_only_the_error else excerpt(hit.body, sought, 2 * _REMEDY_CHARS)[0]
        for later in hit.sequel:
            later.excerpt = _remedy(later, sought)
        found.append(hit)
    return sorted(found, key=lambda hit: (bool(hit.role), not any(map(_acts, hit.sequel))))


def _acts(later: Hit) -> bool:
    """An edit, or a command that worked, is likelier to be the fix than talk is."""
    return bool(prose.edited_in(later.body)) or (later.kind == OUTCOME and not later.failed)


def _remedy(later: Hit, sought: str) -> str:
    """Give a command from its start, and a reply's words with the first things that it did."""
    if later.kind == OUTCOME:
        return prose.shortened(later.body, _REMEDY_CHARS * 2 // 3)
    said, actions = prose.split_actions(later.body)
    done = [line for line in actions.splitlines() if line.startswith(("Edited: ", "Ran: "))]
    words = excerpt(prose.plain(said), sought, _REMEDY_CHARS)[0]
    return " ".join([words, *(prose.shortened(line, 110) for line in done[:2])]).strip()


def _same_error(hit: Found, lines: dict[Words, str]) -> str:
    """Return the hit's own line of the error, if it has at least half of what the error says."""
    own = [(_words(line), line) for line in hit.body.splitlines() if line[:2] not in ("$ ", "> ")]
    own = [(words, line) for words, line in own if not line.startswith("Ran: ")]
    shared = {
        words: line
        for words, said in lines.items()
        for theirs, line in reversed(own)
        if _is_same(words - theirs, words, said)
    }
    if 2 * sum(map(len, shared)) < sum(map(len, lines)):
        return ""
    return shared[max(shared, key=len)].strip()[:_ERROR_CHARS]


def _is_same(missing: Words, words: Words, line: str) -> bool:
    """A long message may differ in a value or two, but not in a name that it quotes."""
    named = {word for name in _NAMED.findall(line) for word in _words(name)}
    spare = len(words) * _VARYING if len(words) >= _LONG else 0
    return len(missing) <= spare and not missing & named


def _words(text: str) -> Words:
    return frozenset(re.findall(r"\w+", text.lower())) - _LABELS
