"""What part a shard plays in its session, which says much about how useful it is to find."""

import re
from enum import IntEnum

from lanes.search.types import Document

# A question mark within this many characters of a body's end means that it expects an answer.
ENDING = 80
LONGEST_QUESTION = 400  # A longer prompt also states things, whatever it ends with.
LONGEST_NARRATION = 400
LEAST_STATEMENT = 28  # Anything shorter, such as "Perfect, that works!", only leads in.


class Manner(IntEnum):
    PLAIN = 0  # a note, or a turn whose speaker is not known
    REQUEST = 1  # the person's words
    QUESTION = 2  # the person's words, if they only ask
    REPLY = 3  # the agent's words, with nothing under way
    FINDING = 4  # the agent states something, and works on
    STEP = 5  # the agent only announces what it runs or edits
    LOOKING = 6  # the agent only announces that it will look, as in "Let me check"
    RECORD = 7  # a plan, a commit message, a pull request or a recap
    TITLE = 8
    OUTCOME = 9
    FAILURE = 10
    SILENT = 11  # an outcome whose output was not kept, or is only a receipt, as for a commit


PROMPTS = (Manner.REQUEST, Manner.QUESTION)
OUTPUTS = (Manner.OUTCOME, Manner.FAILURE, Manner.SILENT)
STATEMENTS = (Manner.REPLY, Manner.FINDING)

ACTION = re.compile(r"^(?:Ran|Read|Edited|Refused|Not)(?: (?:run|read|edit|edited))?: ", re.M)
_SENTENCE_END = re.compile(r"(?<=[.!?:;])\s+|\n+| — |, (?=so |and |but )")
_ANNOUNCES = re.compile(
    r"\b(?:let me (?!know)|let['’]s |i['’]ll |i will |i need to |i(?:['’]m| am) (?:\w+ )?\w+ing\b)"
    r"|^(?:check|look|search)ing ",
    re.IGNORECASE,
)
_LOOKS = re.compile(
    r"\b(?:check|look|see|read|search|find|investigat|explor|examin|inspect|recall)", re.IGNORECASE
)
_RECEIPT = re.compile(r"\$ .{0,300}\b(?:git (?:-C \S+ )?(?:commit|push)|gh pr (?:create|edit)) ")
_ASKS = re.compile(
    r"\W*(?:why|how|what|which|where|who|when (?:did|was|is|do)|did|does|is|are|can|could)\b",
    re.IGNORECASE,
)


def asks(body: str) -> bool:
    return "?" in body[-ENDING:] or "？" in body[-ENDING:]


def edits(body: str) -> bool:
    return body.startswith("Edited: ") or "\nEdited: " in body


def manner_of(document: Document) -> Manner:
    if document.kind == "outcome":
        if document.output_withheld or (not document.failed and _RECEIPT.match(document.body)):
            return Manner.SILENT
        return Manner.FAILURE if document.failed else Manner.OUTCOME
    if document.kind in ("title", "recap"):
        return Manner.TITLE if document.kind == "title" else Manner.RECORD
    if not document.thread or document.role not in ("user", "assistant"):
        return Manner.PLAIN
    body = document.body
    if document.role == "assistant":
        return Manner.RECORD if document.form else _of_reply(body)
    is_brief = len(body) <= LONGEST_QUESTION and not document.form
    return Manner.QUESTION if is_brief and (asks(body) or _ASKS.match(body)) else Manner.REQUEST


def _of_reply(body: str) -> Manner:
    action = ACTION.search(body)
    prose = body[: action.start()] if action else body
    if len(prose) > LONGEST_NARRATION:
        return Manner.FINDING if action else Manner.REPLY
    sentences = _SENTENCE_END.split(prose)
    # "Now the tests." announces the actions that follow it. With none, it may be a result.
    announced = " ".join(
        each for each in sentences if _ANNOUNCES.search(each) or (action and each[:4] == "Now ")
    )
    if not announced and not action:
        return Manner.REPLY
    if sum(map(len, sentences)) - len(announced) >= LEAST_STATEMENT:
        return Manner.FINDING
    acts = "Ran: " in body or edits(body)
    return Manner.STEP if acts and not _LOOKS.search(announced) else Manner.LOOKING
