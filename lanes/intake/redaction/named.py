"""Values whose name says that they are credentials: in code, settings, headers, flags and prose."""

from string import ascii_letters, digits

from lanes.intake.redaction.judging import CREDENTIAL, Place, is_secret
from lanes.intake.redaction.languages import FOREIGN_PASSWORD, in_each_case
from lanes.intake.redaction.links import AFTER_ASSIGNMENT, AFTER_NAME, ASIDE, ASSIGNMENT, follow
from lanes.intake.redaction.names import PAIRS, Hint, hint_of
from lanes.intake.redaction.nearby import secret_near
from lanes.intake.redaction.randomness import BASE64_CHARS, wordiness
from lanes.intake.redaction.rule import Found, Lazy, Rule, word_start
from lanes.intake.redaction.values import secret_at

PROSE, CODE, LITERAL = Place

# This matches from the trigger to the end of the name, and rejects "keyword" and "author".
_REST_OF_NAME = Lazy(
    r"(?i:(?P<human>pass(?:word|wd|phrase|code)?|pwd?|pswd?|psk|mnemonic|phrase)|secret|token|key"
    r"|bearer|jwt|_pat|hmac|pepper|_salt|auth(?:orization)?|cred(?:ential)?"
    rf"|{'|'.join(PAIRS).replace(' ', '[ ._-]?')})s?(?![a-z])"
    r"\w*+(?:[.-][A-Za-z0-9]\w*+)*+"
    rf"|(?P<foreign>(?u:(?i:{'|'.join(sorted(FOREIGN_PASSWORD))})))(?:(?<![a-z])|(?![a-z]))"
)
_NAME_CHARS = f"{ascii_letters}{digits}_.-"
# Two cheap tests dismiss most triggers: nothing nearby looks random, or only plain words follow.
_RANDOM = Lazy(r"[0-9A-Z](?:(?<=\d)[A-Za-z]|(?<=[A-Za-z]\d)|(?<=[a-z][A-Z])[a-z]?[A-Z])")
_SENTENCE = Lazy(
    r"(?:,? [A-Za-z][a-z']{0,14}+(?![^ ,.])){0,8}+(?:\.(?:\s|$)|,? [a-z]+ [a-z]+[ ,.])"
)
# No value is made of these words, so in a long run of them only the last few need to be examined.
_FLOOD = Lazy(
    rf"(?i)(?:[\s\"'=:,;|(_-]*+(?:{'|'.join(sorted(CREDENTIAL, reverse=True))}|is)){{16,}}+"
)

_BASE64 = Lazy(r"[\w+/-]{28,}")
_SPACE = Lazy(r"[ \t]+(?:\\\r?\n\s*)?")
_TO = Lazy(rf"{ASIDE} to:? ")
_CHANGE = Lazy(r"(?i)\b(?:(?:re)?set|chang|updat|rotat)\w* (?:\S+ ){0,3}$")
_CIPHER = Lazy(r"(?i)crypt|cipher|\baes|hmac|pragma")
_FOR_SERVICE = Lazy(r" (?:for|to) (?:\w{1,20} ){0,3}API\b")
_OWNED = Lazy(r"\b(?:[Mm]y|[Oo]ur|[Yy]our) (?:[A-Z]\w+ |new )?\Z")
_DECLARES = Lazy(r"(?:\bENV|\bARG|setx|setenv|set -\w+|\blogin \S+)\s+$")
_LAST_ARGUMENT = Lazy(r"\S++(?<!s)(?<!ed)(?<!ing)(?: -|\r?\n|$)")  # and not a verb or a plural
_IN_LIST = Lazy(r"[a-z]+(?:[&;]| \w+=)")
_AFTER_PAIR = Lazy(r"\buser=\w+ \Z")
_LINE_START = Lazy(r"(?:(?:^|\n|\\n)(?: *\d+[\t→]|\+)?[ \t]*(?:- )?|(?i:user(?:name)?): \S+ +)$")
_WORD_ENDS_LINE = Lazy(r"[a-z]{6,40}(?:\r?\n|\\n|$| +#)")
_PHRASE = Lazy(r"(?:[a-z]{3,10} ){3,23}[a-z]{3,10}(?=[\r\n]|$)")
_APP_PASSWORD = Lazy(r"[a-z]{4}(?: [a-z]{4}){3}(?![ ]?\w)")
_SECTION = Lazy(r"(?m)^\[[\w .-]+\]\r?$")


def _find(text: str, at: int) -> Found:
    tail = _REST_OF_NAME.re.match(text, at, at + 64)
    if not tail:
        return ()
    end = tail.end()
    nothing = ((end, end),)
    assignment = ASSIGNMENT.re.match(text, end)
    has_random = _RANDOM.re.search(text, end, end + (260 if text[end : end + 3] == '" {' else 120))
    if not (assignment or has_random or (tail.lastgroup and not _SENTENCE.re.match(text, end))):
        return nothing
    if (flood := _FLOOD.re.match(text, end)) and flood.end() - 120 > end:
        return ((flood.end() - 120,) * 2,)
    start = at if tail["foreign"] else word_start(text, at, _NAME_CHARS)
    hint = Hint.PASSWORD if tail["foreign"] else _hint(text, start, end)
    if not hint or (has_random and _is_in_blob(text, at)):
        return nothing
    if assignment and (found := _assigned(text, start, end, assignment.end(), hint)):
        return found
    if not has_random and hint < Hint.SECRET:
        return nothing
    return (
        _option(text, start, end, hint)
        or follow(AFTER_NAME, text, end, hint)
        or (has_random and hint >= Hint.RANDOM and secret_near(text, end))
        or nothing
    )


def _hint(text: str, start: int, end: int) -> Hint:
    name = text[start:end]
    if name == "PASS" and text[end : end + 1] != "=":
        return Hint.RANDOM  # mostly a test's verdict
    if text[start - 1 : start] == ":" == text[end : end + 1]:
        return Hint.NONE  # one segment of an ARN or of a cache key
    if name.isalpha() and text[start - 1 : start] == " ":
        before = text[max(0, start - 17) : start - 1].rpartition(" ")[2].rpartition("\n")[2]
        name = f"{before.lower()} {name}"  # "API key", "page token"
    hint = hint_of(name)
    if hint is Hint.FAINT and _CIPHER.re.search(text, max(0, start - 24), start):
        return Hint.TOKEN
    if hint is Hint.FAINT and _FOR_SERVICE.re.match(text, end):
        return Hint.RANDOM
    if hint is Hint.FAINT and _OWNED.re.search(text, max(0, start - 32), start):
        return Hint.RANDOM
    return hint


def _is_in_blob(text: str, at: int) -> bool:
    """Whether the trigger is inside base64, which often spells "key" and "pw" by chance."""
    before = text[max(0, at - 32) : at]
    run = _BASE64.re.match(text, at - len(before) + len(before.rstrip(BASE64_CHARS)), at + 32)
    blob = run[0] if run else ""
    return not (blob.isupper() or blob.islower()) and wordiness(blob) < 0.5


def _assigned(text: str, start: int, end: int, at: int, hint: Hint) -> Found:
    if text[start:end].lower().endswith(("phrase", "mnemonic")):
        phrase = _PHRASE.re.match(text, at)
        if phrase and is_secret(phrase[0], hint, LITERAL):
            return (phrase.span(),)
    groups = _APP_PASSWORD.re.match(text, at) if hint is Hint.PASSWORD else None
    if groups and wordiness(groups[0]) < 0.7:
        return (groups.span(),)
    bare = LITERAL if _is_setting(text, start, end, at) else CODE
    return secret_at(text, at, hint, LITERAL, bare) or follow(AFTER_ASSIGNMENT, text, at, hint)


def _is_setting(text: str, start: int, end: int, at: int) -> bool:
    """Whether an unquoted value is text, as in a shell or a configuration file, and not code."""
    name, link = text[start:end], text[end:at]
    if link == "=":
        listed = text[start - 1 : start] in (";", "&", "?") or _IN_LIST.re.match(text, at, at + 64)
        if listed or _AFTER_PAIR.re.search(text, max(0, start - 40), start):
            return True
        if name.isupper() or name[0] == "-":
            return True
    if not _WORD_ENDS_LINE.re.match(text, at, at + 64):
        return False
    if not _LINE_START.re.search(text, max(0, start - 40), start):
        return False
    return "= " not in link or _SECTION.re.search(text, max(0, start - 300), start) is not None


def _option(text: str, start: int, end: int, hint: Hint) -> Found:
    """Find a value after only a space, as in --password …, ENV TOKEN … or "set the key to …"."""
    space = _SPACE.re.match(text, end, end + 80)
    if not space:
        return ()
    name, at = text[start:end], space.end()
    if (to := _TO.re.match(text, end)) and _CHANGE.re.search(text, max(0, start - 60), start):
        return secret_at(text, to.end(), hint, LITERAL, PROSE)
    if name[0] == "-":
        last = name[1] == "-" and _LAST_ARGUMENT.re.match(text, at, at + 64)
        return secret_at(text, at, hint, LITERAL, LITERAL if last else CODE)
    if hint is Hint.PASSWORD or name.isupper():
        declared = _DECLARES.re.search(text, max(0, start - 40), start)
        if declared and _LAST_ARGUMENT.re.match(text, at, at + 64):
            return secret_at(text, at, hint, LITERAL, LITERAL)
    is_setting = name.isupper() or (hint is Hint.PASSWORD and name.lower() not in CREDENTIAL)
    return secret_at(text, at, hint, LITERAL, None) if is_setting else ()


RULES = (
    Rule(
        "password",
        ("pass", "pw", "psw", "psk", "mnemonic", "phrase", *in_each_case(FOREIGN_PASSWORD)),
        _find,
        "DB_PASSWORD=«<password:12>»",
    ),
    Rule("token", ("token", "bearer", "jwt", "_pat"), _find, 'token: "«<hex:32>»"'),
    Rule("key", ("key", "hmac"), _find, "the API key is «<alnum:32>»."),
    Rule("secret", ("secret", "pepper", "_salt"), _find, "<clientSecret>«<url:40>»</clientSecret>"),
    Rule(
        "access-code",
        tuple(pair.replace(" ", gap) for pair in PAIRS for gap in ("", " ", ".", "_", "-")),
        _find,
        "Recovery code: «<hex:20>»",
    ),
    Rule("credential", ("auth", "cred"), _find, "Authorization: Basic «<alnum:24>»"),
)
