"""Long random strings of no known shape or name, which are judged by their prefix and context."""

from lanes.intake.redaction.judging import is_sample
from lanes.intake.redaction.names import Hint, hint_of, names_something_else, words_of
from lanes.intake.redaction.randomness import BASE64_CHARS, has_words, is_random
from lanes.intake.redaction.rule import Found, Lazy, Rule, word_start, words

_REACH = 120
_REST = Lazy(r"[\w+/-]*+={0,2}")
_GOES_ON = Lazy(r"\.\w|\.\.\.|[…(]")
_PATH = Lazy(r"(?:.*/)?[a-z_-]{4,}/|/[a-z]{3}/")
_MIXED_CASE = Lazy(r"(?=.*[a-z]).*[A-Z]")

# Providers mark their tokens with a short word. They mark ids so too, but those are shorter.
_PREFIXED = Lazy(r"((?:[a-z][a-z0-9]{0,11}[_-]){1,3}?|[A-Z]{3,8}_)(\w[\w+/-]{19,}+=?=?)")
_LONG_HEX = Lazy(r"[a-z]{2,3}_[0-9a-f]{64}")
_OF_SECRETS = Lazy(
    r"(?:.*[_-])?(?:live|[sr]k|pat|oat|tok|sec|token|secret)[_-]|.+_api_|(?:sign|un)key.*"
)
_OF_IDS = words(
    "pk phc cs pi seti msg msgbatch resp rs fc req request call toolu srvtoolu chatcmpl cmpl gen "
    "run job task trace span user org session sess thread container cntr doc tmp temp cache build "
    "txn tx evt event order upload cursor page verification challenge state "
    "client sheet folder drive snapshot img"
)

# Tokens whose start is too common for a trigger: Discord, Twilio, Asana, Vault, k3s, Airtable,
# Mailgun and New Relic.
_SHAPE = Lazy(
    r"[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}+|SK[0-9a-f]{32}\b"
    r"|[12]/\d{13,16}(?:/\d{13,16})?:[0-9a-f]{32}\b|(?<=\bs\.)[A-Za-z0-9]{24}(?![\w(.])"
    r"|K10[0-9a-f]{64}::\w+:\w++|pat[A-Za-z0-9]{14}\.[0-9a-f]{64}"
    r"|[0-9a-f]{32}-[0-9a-f]{8}-[0-9a-f]{8}\b|[a-z0-9]{32}(?:[0-9a-f]{4}|FFFF)NRAL\b"
)

_FLAG = Lazy(r"\s-(?:[aktpPw]|-?encrypt)[ =:][\"']?\Z")
_NO_PASSWORD_FLAG = Lazy(r"\b(?:mkdir|cp|git|tmux|ls|cargo|pytest) [^\n|;&]*\Z")
_USER = Lazy(r"(?<![\w.-])(?!mailto|sip)[\w.-]++:\Z")
# "sam@example.org / …", "protected with …"
_GIVEN = Lazy(
    r"(?:@[\w.-]++(?::|`? / )|(?:authenticate|protected|encrypted|log ?in(?: as \S+)?) with "
    r"|\bBasic )[`\"']?\Z"
)
_CLIENT = Lazy(
    r"(?i)(?:client|api|sdk|credentials?|algoliasearch|cookieparser)(?:\.new|::new|\.init)?\("
    r"(?:(?:[\"'][^\"']*[\"']|[\w.]+), *){0,2}[\"']\Z"
)
_CREDENTIAL = Lazy(r"(?i)(?:[a-z]+[ _.-]?)?(?:key|token|secret|password)(?![a-z])\w*")
_MENTIONS = ("key", "token", "secret", "password")
# How a value is handed over when it has no label of its own: in a sentence, as the output of a
# command, or in code.
_HANDED = Lazy(
    r"(?:(?:(?: [\w']+,?){3}:|(?:,|[Ii]t) is:?|'s:?| [-–—]|(?::|(?:^|\n)[$%>] .*)\r?\n)\s*[`\"']?"
    r"|(?:(?:return|default=|[(,{]|\|\||\)\s*=>?)\s*|\")\\?[\"']|\[\[)\Z"
)
_OF_COMMITS = words("fix fixed fixes bug head landed merged pushed reverted branch change git")


def _find(text: str, at: int) -> Found:
    start = _word_start(text, at + 8)  # past any escape that the run starts in, such as \n
    shape = _SHAPE.re.match(text, start)
    if not shape and text[start - 1 : start] in (".", ":"):
        shape = _SHAPE.re.match(text, _word_start(text, start - 1))
    if shape and shape.end() > at and is_random(shape[0]) and not is_sample(shape[0]):
        return (shape.span(),)
    rest = _REST.re.match(text, at)
    end = rest.end() if rest else at
    value = text[start : min(end, start + 200)]
    if len(value) < 20 and value.islower():  # such as a short commit id; nothing below takes it
        return ((end, end),)
    before = text[max(0, start - _REACH) : start]
    if not (_PATH.re.match(value) or _GOES_ON.re.match(text, end)):
        if _has_token_prefix(value, before):
            return ((start, end),)
        if _is_in_secret_place(value, before, text[end : end + 1]) and _looks_random(value):
            return ((start, end),)
    return ((end, end),)


def _word_start(text: str, at: int) -> int:
    start = word_start(text, at, BASE64_CHARS)
    return start + 1 if text[start - 1 : start + 1] == "\n+" else start  # a diff's margin


def _looks_random(value: str) -> bool:
    return is_random(value) and not (value.isdigit() or has_words(value) or is_sample(value))


def _has_token_prefix(value: str, before: str) -> bool:
    match = _PREFIXED.re.fullmatch(value)
    if not match or before.endswith((".", "\\")) or ("/" in value and value[-1] != "="):
        return False
    prefix, body = match.groups()
    is_long = (len(body) >= 32 and _MIXED_CASE.re.match(body)) or _LONG_HEX.re.fullmatch(value)
    if not (is_long or (len(body) >= 24 and _OF_SECRETS.re.fullmatch(prefix))):
        return False
    label = before[-24:].rpartition("\n")[2]
    if words_of(prefix) & _OF_IDS or names_something_else(f"{label} {prefix}"):
        return False
    names = _CREDENTIAL.re.findall(label)
    return all(map(hint_of, names)) and _looks_random(body)


def _is_in_secret_place(value: str, before: str, after: str) -> bool:
    if _MIXED_CASE.re.match(value):
        near = before[-40:]
        if _GIVEN.re.search(near) or (after == "@" and _USER.re.search(near)):
            return True
        if _FLAG.re.search(near[-12:]):
            return not _NO_PASSWORD_FLAG.re.search(near)
    if len(value) < 24 or value.startswith("0x") or _PREFIXED.re.fullmatch(value):
        return False
    if "(" in before and _CLIENT.re.search(before[-80:]):
        return len(value) >= 32
    return _was_announced(before)


def _was_announced(before: str) -> bool:
    """Whether the preceding words mention a credential, and no id, digest or commit."""
    folded = before.lower()
    is_mentioned = any(word in folded for word in _MENTIONS)
    if not (is_mentioned and _HANDED.re.search(before, len(before) - 60)):
        return False
    # A string on its own line may continue the one above.
    lines = before.rstrip("\"'` \r\n").rsplit("\n", 2)
    said = "\n".join(lines[-2:]) if lines[-1].lstrip().startswith(('"', "'")) else lines[-1]
    names = _CREDENTIAL.re.findall(said)
    if not any(hint_of(name) >= Hint.TOKEN or name == "new key" for name in names):
        return False
    return not (names_something_else(said) or words_of(said) & _OF_COMMITS)


RULES = (Rule("random-string", (), _find, "try «acme_live_<alnum:31>7» again"),)
