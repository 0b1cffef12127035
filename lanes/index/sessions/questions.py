"""Questions whose answer is sessions rather than passages: "where did I leave off?"."""

import re
from datetime import tzinfo
from typing import NamedTuple

from lanes.search.dates import WEEKDAYS, named_dates

_LONGEST = 200
_WE = "(?:i|we|you)"
_LEFT_OFF = (
    rf"where (?:did|had|have|do) {_WE} (?:leave|left|stop|stopped|get to|got to|end|finish)"
    rf"|where {_WE} (?:left|stopped|were|was|got to)|where (?:was|were|am|are) {_WE}"
    r"|catch me up|bring me up to speed|(?:last|previous|latest|recent) (?:session|conversation)s?"
)
_DID = (
    rf"what (?:did|have|had|was|were|am|are) {_WE} (?:been |last |just )?"
    r"(?:do|done|doing|work|worked|working|up to|get done|accomplish|accomplished|ship|finish)"
    rf"|what {_WE} (?:did|worked|(?:was|were) (?:doing|working))"
    r"|what (?:happened|got done|was done)"
    r"|(?:my|our|recent|latest) (?:work|sessions|activity|progress)|stand-?up"
    r"|(?:summary|recap) of|summari[sz]e|recap|sessions|work done"
)
_ASKS = re.compile(rf"\b(?:(?P<left_off>{_LEFT_OFF})|{_DID})\b")
_CARRY_ON = re.compile(r"(?i)\b(?:hand-?off|(?:pick|take) (?:it |this )?(?:up|over)|carry on)\b")
# Any other word names a topic, and a question about a topic is one for recall.
_FILLER = re.compile(
    r"\b(?:off|on|in|at|up|to|of|for|from|with|about|the|a|an|this|that|it|things|here|again|so|ok"
    r"|okay|hey|and|please|can|could|you|me|i|we|my|our|tell|show|list|give|remind|let|s|lets|pick"
    r"|continue|resume|carry|last|time|most|recently|lately|before|earlier|previously|project|repo"
    r"|repository|branch|work|working|session|all|exactly|what|was|were|did|do|happened|morning"
    r"|afternoon|evening|night|day|far|now|back|recap|summary|summari[sz]e|sessions)\b|\W"
)
_WEEKDAY = re.compile(rf"\b(?:(?:on|last|this) )?({WEEKDAYS.replace(' ', '|')})\b")


class Asked(NamedTuple):
    left_off: bool  # It asks for where the work stands, rather than for a list.
    after: int | None
    before: int | None


def sessions_asked(question: str, now: int, zone: tzinfo | None = None) -> Asked | None:
    if len(question) > _LONGEST:
        return None
    text = re.sub(r"['’]s\b", "", " ".join(question.lower().split()))
    if not (asks := _ASKS.search(text)):
        return None
    is_open = re.search(r"\bsince\b", text)
    rest = _WEEKDAY.sub(r"on \1", _ASKS.sub(" ", text))
    spans, rest = named_dates(rest, now, zone)
    if _FILLER.sub("", rest.replace("since", "")):
        return None
    if not spans and " " not in text:  # A lone word, such as "sessions", is a keyword.
        return None
    if not spans:
        return Asked(bool(asks["left_off"]), None, None)
    # A date with no year has a span in each year, and the latest that has begun is meant.
    start, end = max([span for span in spans if span[0] <= now] or spans)
    near = [span for span in spans if 0 <= start - span[0] < 300 * 86_400_000_000]
    return Asked(False, min(near)[0], None if is_open else end)


def asks_to_carry_on(request: str, now: int) -> bool:
    """Whether a request is itself the one for earlier work, which makes its session the asker."""
    start = request[:_LONGEST]
    asks = _ASKS.search(start.lower())
    return bool(
        _CARRY_ON.search(start) or (asks and asks["left_off"]) or sessions_asked(start, now)
    )
