"""Credentials that are given in a sentence in a language other than English.

No grammar is parsed. A value counts if it follows the word for a credential closely, in the same
sentence, and looks like a password or token rather than a word.
"""

from lanes.intake.redaction.judging import Place
from lanes.intake.redaction.languages import (
    FOREIGN_LINK,
    FOREIGN_PASSWORD,
    FOREIGN_TOKEN,
    MAYBE_PASSWORD,
    in_each_case,
)
from lanes.intake.redaction.names import Hint, names_something_else
from lanes.intake.redaction.rule import Found, Lazy, Rule
from lanes.intake.redaction.values import secret_at

PROSE, CODE, LITERAL = Place

_REACH = 60
_LINKS_TRIED = 4


def _any_of(names: frozenset[str]) -> str:
    return "|".join(sorted(names, key=lambda name: (-len(name), name)))


# An ending may inflect the word, as in "şifresi" or "salasanani", but not as in "passed".
_NAME = Lazy(
    rf"(?u:(?i:(?P<sure>{_any_of(FOREIGN_PASSWORD - {'passe'})}|(?<=de )passe\b|(?<=-)passe\b)"
    r"|(?:(?<![a-zа-я])|(?![a-zа-я]))"
    rf"(?:(?P<maybe>{_any_of(MAYBE_PASSWORD - {'sandi'})}|sandi(?:nya)?\b)"
    rf"|(?P<token>{_any_of(FOREIGN_TOKEN)}))|(?P<english>password)"
    r")(?i:[a-zıüöäёа-яά-ώ]{0,5}+)(?![a-z_]))"
)
_LINK = Lazy(FOREIGN_LINK)
# English keeps its own rules, so after "password" only words that English lacks may link a value.
_ENGLISH_LINK = Lazy(r"(?:to|on|a|e|is|war|era|sea|till|[-–—→:]|->)?:?$")
# Hindi, Turkish, Russian and others need no word between the name, or its owner, and the value.
_NO_LINK = Lazy(
    r"(?: (?:от|для|к|до|від|do|dla|cho|của|untuk)(?: [^\s:=]{1,30}+){1,2}?)?"
    r"[ \u3000]*+(?=[^\s\u0080-\U0010ffff]*\d|[「“«\"'`])"
)
# This cheap test dismisses most sentences: a value has a digit, a symbol, a quote or mixed case.
_COULD_HOLD_VALUE = Lazy(r"""[0-9０-９!#$%&*@^"'`“‘«「『„【-]|[a-z][A-Z]""")
_CLAUSE = Lazy(r"(?:[^\n.。!?！？;；]|\.(?=\w))*+")
# A new clause has begun, or the sentence is about the password's hash, length, field or file.
_ABOUT_SOMETHING_ELSE = Lazy(
    r"[,，、]|哈希|算法|长度|字段|文件|ハッシュ|ファイル|해시|хеш|хэш|алгоритм|algorit|variab"
)


def _find(text: str, at: int) -> Found:
    name = _NAME.re.match(text, at, at + 32)
    if not name:
        return ()
    end = name.end()
    if not _COULD_HOLD_VALUE.re.search(text, end, end + 2 * _REACH):
        return ((end, end),)
    hint = Hint.RANDOM if name["token"] else Hint.PASSWORD
    gap = None if name["english"] else _NO_LINK.re.match(text, end, end + _REACH)
    if gap and name["sure"] and (found := secret_at(text, gap.end(), hint, PROSE, PROSE)):
        return found
    clause = _CLAUSE.re.match(text, end, end + _REACH)
    links = _LINK.re.finditer(text, end, clause.end() if clause else end)
    for _, link in zip(range(_LINKS_TRIED), links, strict=False):
        between = text[end : link.start()]
        if _ABOUT_SOMETHING_ELSE.re.search(between) or names_something_else(between):
            break
        if name["english"] and _ENGLISH_LINK.re.match(link[0].strip()):
            continue
        # A spaced link may be a preposition, as in "senha para 'root'", so it proves less.
        quoted = LITERAL if name["sure"] and not between and link[0][0] != " " else PROSE
        if found := secret_at(text, link.end(), hint, quoted, PROSE):
            return found
    return ((end, end),)


RULES = (
    Rule(
        "password",
        ("password", *in_each_case(FOREIGN_PASSWORD | MAYBE_PASSWORD)),
        _find,
        "La contraseña del panel es «<password:12>» desde hoy",
    ),
    Rule("token", in_each_case(FOREIGN_TOKEN), _find, "令牌是«<alnum:32>»。"),
)
