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
from lanes.search.english import STOP_WORDS
from lanes.search.excerpt import excerpt
from lanes.search.question import INCIDENTAL, TROUBLE
from lanes.search.types import Query
from protocol.entries import Sensitivity

_CANDIDATES, _LINES, _LINE_CHARS, _LEAST_WORDS = 10, 3, 200, 2
_ERROR_CHARS, _REMEDY_CHARS = 200, 380
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
# Any failure of a tool prints such lines, whatever its cause.
_BOILERPLATE = re.compile(
    r"""
    # how the run ended, and how much failed
    \bexit(?:ed)?[ ](?:with[ ])?(?:code|status)\b | \bexited[ ]\(\d | \*\*\*[ ]\[
    | \b(?:\d+|many)[ ](?:fail|error|problem|pass|successful) | ^\W*(?:\w+[ ]){0,2}failed\W*$
    | ^\W*failed:\s+\S+$ | ^\W*(?:FAIL|ok)\s+\S+\s*(?:[\d.]+m?s|\[[\w ]+\]|\(cached\))?$
    # what passed, what was run, a stack's frames, and quoted source
    | \(pass\) | ^\W*(?:✓|===[ ]RUN|PASS) | ^(?:\$[ ]|usage:|hint:)
    | ^traceback[ ]\( | ^at[ ] | ^File[ ]" | ^\W*\d+[ ][|│]
    # the closing words of some common tools
    | complete[ ]log[ ]of | could[ ]not[ ]compile | aborting[ ]due | automatic[ ]merge
    | failed[ ]to[ ]push[ ]some | error[ ]between[ ]tests
    """,
    re.IGNORECASE | re.VERBOSE,
)
# A task runner puts the task's name before each line, as in `web:test: ` or `[lint:go] `.
_TASK = re.compile(r"^(?:[\w@/.-]+:[a-z][\w:-]*:|\[[\w-]+:[\w:-]+\])\s*")
_LOOK = re.compile(r"\$ (?:ls|find|cat|head|tail|grep|rg|sed|pwd|git (?:status|log|diff|show))\b")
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
    lines = _lines(_COLOUR.sub("", error), _LINE_CHARS)
    # Short output is the error, whatever its words. The end of a long one is only a summary.
    is_short = len(lines) <= 2 * _LINES
    lines = [line for line in lines if not _BOILERPLATE.search(line)]
    troubled = [line for line in lines if TROUBLE.search(line)]
    # A traceback's places come first, and its cause last.
    worded = [line for line in troubled if TROUBLE.search(_PLACE.sub(" ", line))]
    found: dict[Words, str] = {}
    least = _LEAST_WORDS if troubled else 2 * _LEAST_WORDS
    for line in worded or troubled or lines[-_LINES:] * is_short:
        whole = line if len(line) < _LINE_CHARS else line.rpartition(" ")[0]
        if len(words := _lasting_words(whole)) >= least:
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
        hit.prompt, hit.sequel = None, _responses(hit.sequel, _words(sought))
        is_only_the_error = hit.kind == OUTCOME or hit.role == "user"
        if is_only_the_error and not hit.sequel:
            continue
        hit.excerpt = line if is_only_the_error else excerpt(hit.body, sought, 2 * _REMEDY_CHARS)[0]
        for later in hit.sequel:
            later.excerpt = _remedy(later, sought)
        found.append(hit)
    return sorted(found, key=lambda hit: (bool(hit.role), not any(map(_acts, hit.sequel))))


def _responses(sequel: list[Hit], error: Words) -> list[Hit]:
    """Leave out a mere look. A long reply, or a later one, must also speak of the error."""
    telling = {word for word in error if len(word) > 3 and word not in STOP_WORDS}

    def responds(later: Hit) -> bool:
        if later.kind == OUTCOME:
            return not _LOOK.match(later.body)
        said = prose.split_actions(later.body)[0]
        is_reaction = later is sequel[0] and len(said) <= _REMEDY_CHARS
        is_the_fix = bool(prose.edited_in(later.body)) and not _acts(sequel[0])
        return is_reaction or is_the_fix or len(telling & _words(said)) >= _LEAST_WORDS

    return list(filter(responds, sequel))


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
    own = [
        (_lasting_words(line), line)
        for line in _lines(hit.body, 3 * _LINE_CHARS)
        if not line.startswith(("$ ", "Ran: ") + ("> ",) * (hit.kind == OUTCOME))
        and any(2 * len(words & _words(line)) > len(words) for words in lines)
        and not (hit.kind == OUTCOME and _BOILERPLATE.search(line))
    ]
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


def _lines(text: str, chars: int) -> list[str]:
    lines = (_TASK.sub("", line.strip()[: 2 * chars])[:chars] for line in text.splitlines())
    return list(filter(None, lines))


def _lasting_words(line: str) -> Words:
    return _words(_CHANGING.sub(" ", INCIDENTAL.sub(" ", _IMPORTER.sub("", line))))


def _words(text: str) -> Words:
    return frozenset(re.findall(r"\w+", text.lower())) - _LABELS
