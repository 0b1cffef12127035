"""The last resort: a string that is plainly random, shortly after a word such as "token"."""

from lanes.intake.redaction.judging import Place, is_secret
from lanes.intake.redaction.names import Hint, names_something_else
from lanes.intake.redaction.randomness import has_words, wordiness
from lanes.intake.redaction.rule import Found, Lazy

_DISTANCE = 80
# A candidate stands alone, outside any path or address, and has no prefix such as an id's `cus_`.
_STRING = r"""(?![a-z]{2,12}[_-])[A-Za-z0-9][\w+-]{11,200}+={0,2}(?![^\s"'`)\]},.;<\\])(?!\.\w)"""
_CANDIDATE = Lazy(rf"""(?<![^\s"'`(\[{{=:>,]){_STRING}""")
_NEXT_ITEM = Lazy(rf"[\s,\"'-]{{1,40}}+({_STRING})")
_VARIED = Lazy(r"(?=.*[a-z])(?=.*[A-Z])(?=.*[A-Za-z]\d|.{24})(?!.*_.*_.*_)")


def secret_near(text: str, at: int) -> Found:
    for match in _CANDIDATE.re.finditer(text, at, at + _DISTANCE + 210):
        if match.start() > at + _DISTANCE:
            break
        if _looks_random(match[0]):
            label = text[max(at, match.start() - 24) : match.start()]
            if names_something_else(label) or label.endswith((" user ", " account ")):
                break
            return _with_rest_of_list(text, match.span())
    return ()


def _with_rest_of_list(text: str, first: tuple[int, int]) -> Found:
    found = [first]
    while (item := _NEXT_ITEM.re.match(text, found[-1][1])) and _looks_random(item[1]):
        found.append(item.span(1))
    return found


def _looks_random(value: str) -> bool:
    if not _VARIED.re.match(value) or wordiness(value) >= 0.5 or has_words(value):
        return False
    return is_secret(value, Hint.TOKEN, Place.CODE)
