"""Picking the telling words out of a session's messages, by rules and with no model.

Every function reads a bounded start or end of its text, because people paste whole logs.
"""

import re

TITLE_CHARS = 80
_READ_CHARS = 4000
_ACTION = re.compile(r"(?m)^(?:Ran|Edited|Read|Refused(?: edit| read)?|Not (?:run|edited|read)): ")
_EDITED = re.compile(r"^Edited: (.+)$", re.MULTILINE)
_FENCED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\([^()\s]{1,400}\)")
_DECORATION = re.compile(r"^(?:#{1,6} |> |-{3,}$|::[\w-]+\{.*\}$)|\\$", re.MULTILINE)
_BOLD = re.compile(r"(?<![\w/*])\*\*(?=[\w`])([^*\n]{1,200})\*\*(?![\w/*])")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\d\.)(?<!e\.g\.)(?<!i\.e\.)(?<!\.\.\.)\s+|\n+")
_COURTESY = re.compile(
    r"(?i)(?:(?:ok(?:ay)?|hi|hey|hello|so|now|great|please|(?:can|could|would) you)[,.!]? +)+"
)
_CHATTER = re.compile(
    r"(?i)(?:(?:y|yes|yeah|yep|no|ok|okay|sure|hi|hey|hello|thanks|thank you|great|good|nice|please"
    r"|continue|go on|go ahead|go|proceed|resume|do it|do that|implement|it|exit|quit|test|warmup"
    r"|try again|retry|again|and|now|commit|push|ship|create a pr|lgtm|done"
    r"|let'?s|do this|then)\b\W*)*"
)
_RULE = re.compile(
    r"(?i)\b(?:always|never(?! mind)|from now on|going forward|make sure"
    r"|remember (?:to|that)|keep in mind|every time|must(?: not|n't)?|(?:i|we)(?:'d| would)? prefer"
    r"|(?:i|we) (?:do not|don'?t) want|(?:we|you) should(?: not|n'?t| only)"
    r"|let'?s not|no need to)\b"
    r"|(?:^|[,;:.!] |\b(?:but|and|please|just|also) )(?:do not|don'?t|avoid|stop \w+ing|only use)\b"
    r"(?! (?:know|think|see|understand|get|have|worry)\b)|(?:^|[.!] )(?:keep|prefer|use) ",
    re.MULTILINE,
)
_CHOICE = re.compile(
    r"(?i)\b(?:decided|decision(?: is|:)|(?:i|we) (?:chose|went with|kept|opted|picked|settled)"
    r"|let'?s (?:go with|stick|use|keep|switch|drop|do (?:option|\d))|go with|change (?:in|of) plan"
    r"|instead of|rather than|root cause|deliberately|intentionally|on purpose)\b"
)
_NEXT = re.compile(
    r"(?i)^\W*(?:next(?: steps?| action| up)?\b|remaining\b|still (?:to do|open|needs?)|to-?do\b)"
    r"|\b(?:next (?:step|action|thing|move)s?|want me to|should i|shall i|would you like"
    r"|if you want|you(?:'ll| will)? (?:still )?need to|still (?:needs?|fails?|failing)"
    r"|left to do|remains? to|not yet|waiting (?:on|for))\b"
)
_PASTED = re.compile(r"^(?:\s|[-*|>$#❯@]|\d+[.:]|\w+=)|\*\*|\t")


def shortened(text: str, chars: int) -> str:
    """Put the text on one line, and cut it after a sentence or else after a word."""
    text = " ".join(text[: 4 * chars].split())
    if len(text) <= chars:
        return text
    head = text[: chars - 1]
    if (stop := head.rfind(". ")) > chars * 2 // 3:
        return f"{head[: stop + 1]} …"
    return f"{head[:space] if (space := head.rfind(' ')) > chars // 2 else head}…"


def split_actions(reply: str) -> tuple[str, str]:
    """Return what a reply says, and the lines after that which list what it did."""
    found = _ACTION.search(reply)
    return (reply[: found.start()].rstrip(), reply[found.start() :]) if found else (reply, "")


def edited_in(reply: str) -> list[str]:
    return _EDITED.findall(reply) if "Edited: " in reply else []


def plain(text: str) -> str:
    """Drop the Markdown that only decorates. Code and paths keep every character."""
    return _DECORATION.sub("", _BOLD.sub(r"\1", _LINK.sub(r"\1", text[:_READ_CHARS]))).strip()


def is_chatter(request: str) -> bool:
    """Whether a request, such as "yes, go on", says nothing without the turn before it."""
    return len(request) < 60 and bool(_CHATTER.fullmatch(request.strip()))


def title_from(request: str) -> str:
    text = plain(request[:600])
    if courtesy := _COURTESY.match(text):
        text = text[courtesy.end() :] or text
    first = text.partition("\n")[0]
    return shortened(first if len(first) >= 30 and first[-1] != ":" else text, TITLE_CHARS)


def sentences(text: str) -> list[str]:
    found = _SENTENCE_END.split(plain(_FENCED.sub("\n", text[:_READ_CHARS])))
    return [each.strip() for each in found if each.strip()]


def summary_of(reply: str) -> str:
    """Put a reply's sentences on one line, with a stop after each heading and item of a list."""
    parts = (each.removeprefix("- ") for each in sentences(reply))
    return " ".join(part if part[-1] in ".!?:;," else f"{part}." for part in parts)


def rules_in(request: str) -> list[str]:
    """Return the sentences in which the person says how the work must be done."""
    if not _RULE.search(request[:_READ_CHARS]):
        return []
    return [each for each in _own_sentences(request) if _RULE.search(each)]


def choices_in(text: str, by_person: bool) -> list[str]:
    candidates = _own_sentences(text) if by_person else sentences(text)
    return [s for s in candidates if 25 < len(s) < 400 and s[-1] not in "?:" and _CHOICE.search(s)]


def next_step_in(text: str) -> str:
    """Return what the end of a reply or a recap proposes, with the list that it may introduce."""
    last = sentences(text[-1500:])[-8:]
    for place, sentence in enumerate(last):
        if _NEXT.search(sentence):
            return " ".join(last[place:])
    return last[-1] if last and last[-1].endswith("?") else ""


def _own_sentences(request: str) -> list[str]:
    """Leave out questions, and what was pasted: only a long message's first lines are typed."""
    lines = _FENCED.sub("\n", request[:_READ_CHARS]).splitlines()
    if len(request) > 1200:
        lines = [line for line in lines[:2] if not _PASTED.search(line)]
    typed = sentences("\n".join(line for line in lines if not line.startswith((">", "$", "  "))))
    return [each for each in typed if 8 < len(each) < 500 and not each.endswith("?")]
