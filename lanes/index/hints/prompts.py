"""Past work that bears on a prompt.

Most prompts steer the work in hand, and match earlier steering word for word. So a prompt must
have a subject of its own, and a passage must be about that subject.
"""

import re
from functools import cache

from msgspec import structs

from lanes.index import prose
from lanes.index.passages import cut
from lanes.index.reader import Reader
from lanes.index.recalling import Found
from lanes.index.views import Hit, Showing
from lanes.search.english import STOP_WORDS
from lanes.search.excerpt import matches
from lanes.search.question import CHARACTERS, PART_WEIGHT, terms
from lanes.search.types import Query, Term
from lanes.search.words import stems
from protocol.entries import Sensitivity

_CANDIDATES, _READ_CHARS, _PASSAGE_CHARS = 5, 4096, 440
_LEAST_SUBJECT = 2  # words
# Each pair is the least closeness of the search, and the least share of the subject in a passage.
_FOR_A_QUESTION, _FOR_A_TASK, _FOR_A_FOLLOW_UP = (0.43, 0.42), (0.45, 0.55), (0.55, 0.75)
_FOR_A_NOTE = (0.35, 0.4)  # A note was written to be found.
_POINTER = re.compile(r"(?<!\S)\S*/\S*")
_ASKS = re.compile(r"(?i)\W*(?:why|how|what|which|where|when|who)\b")
_LOOKS_BACK = re.compile(
    r"(?i)\b(?:why|how|what|which|where|when)\b[^.?!]{0,60}\b(?:did|didn'?t|was|were)\b"
    r"|\b(?:did|didn'?t|have|haven'?t) (?:we|i) (?:ever|already|not|have)\b|\bremind me\b"
    r"|\b(?:last time|remember when)\b|\bthe (?:\w+ ){0,2}where (?:we|i|the)\b"
)
# These words are about the routine of the work, in any project, and never its subject.
_ROUTINE = """
    add address again agree ahead also amend answer anything apply approach approve awesome back
    better branch broken bug build carry change check ci clean code comment commit compile conflict
    continue cool correct create current delete describe description diff doc documentation done
    draft else error everything explain fail failure feedback file find fine finish first fix full
    get git give go good great green happen hello help idea implement implementation instead issue
    just keep last latest leave let lgtm like lint linter local log look main make master maybe mean
    meaningful merge message missing need new next nice no now ok okay one open option origin output
    pass perfect plan please pr proceed pull push ready really rebase redo remove request resolve
    rest result retry revert review right run second see ship short shorter show sorry sound squash
    stage start state status step still stop suggest summarize summary sure take tell test thank
    thing think try undo update use verify wait want way work write wrong yeah yep yes
"""


def bearing_on(reader: Reader, query: Query, is_opening: bool) -> list[Found]:
    """`is_opening` says that the prompt is its session's first, and so stands by itself."""
    text = query.text
    is_question = bool(_LOOKS_BACK.search(text[:300]) or (is_opening and _ASKS.match(text)))
    bar = _FOR_A_QUESTION if is_question else _FOR_A_TASK if is_opening else _FOR_A_FOLLOW_UP
    # A task that only points at a file or a page has its subject there, and not in the prompt.
    own_words = terms(text if is_question else _POINTER.sub(" ", text[:CHARACTERS]))
    named = len(_subject([term for term in own_words if term.weight > PART_WEIGHT]))
    if named < _LEAST_SUBJECT:
        return []
    asked = structs.replace(query, limit=_CANDIDATES, readable=Sensitivity.NORMAL)
    findings = reader.search.findings(reader.db, reader.log.bodies, asked)
    if not findings.confident or not (subject := _subject(findings.terms)):
        return []
    showing, found = Showing(Sensitivity.NORMAL, 0), []
    for ranked in findings.ranked:
        for hit in reader.hits([ranked.shard], query.filters, showing):
            closeness, share = bar if hit.role else _FOR_A_NOTE
            if findings.closeness < closeness or not _tells(hit, is_question):
                continue
            if hit.role and bar == _FOR_A_FOLLOW_UP and named == _LEAST_SUBJECT:
                continue  # So short a follow-up takes its meaning from the turn before.
            if hit.role and not is_question:
                hit.body = prose.split_actions(hit.body)[0]
            hit.excerpt, hit.matches = cut(hit, findings.terms, _PASSAGE_CHARS)
            judged = [hit.title, *(note.text for note in hit.amendments)]
            if is_question:  # An answer need not repeat the words of its question.
                prompts = reader.hits([ranked.prompt], query.filters, showing)
                judged += [prompt.body[:_PASSAGE_CHARS] for prompt in prompts]
            judged.append(hit.body if is_question or not hit.role else hit.excerpt)
            if _share("\n".join(judged), subject) >= share:
                found.append(Found(**structs.asdict(hit)))
    # A second session says more than a second passage of the first.
    return sorted(found, key=lambda hit: hit is not found[0] and _is_beside(hit, found[0]))


def _is_beside(hit: Hit, first: Hit) -> bool:
    return bool(hit.session) and hit.session == first.session


def _tells(hit: Hit, is_question: bool) -> bool:
    """Only a question is helped by a command or an earlier request. A task needs conclusions."""
    if not hit.role or is_question:
        return hit.kind != "title"
    if hit.role == "user":
        return not hit.subagent and len(hit.body) < 600 and bool(prose.rules_in(hit.body))
    return hit.role == "assistant" and len(prose.split_actions(hit.body)[0]) > 200


def _share(text: str, subject: list[Term]) -> float:
    present = {match.term for match in matches(text[:_READ_CHARS], subject)}
    return sum(subject[at].weight for at in present) / sum(term.weight for term in subject)


def _subject(found: list[Term]) -> list[Term]:
    return [
        term
        for term in found
        if term.word not in STOP_WORDS
        and not (term.word.isascii() and len(term.word) < 2)
        and _routine_stems().isdisjoint(term.stems)
    ]


@cache
def _routine_stems() -> frozenset[str]:
    return frozenset(stems(_ROUTINE.split()))
