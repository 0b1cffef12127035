"""Credentials inside URLs, connection strings and cookies."""

from collections.abc import Iterator

from lanes.intake.redaction.judging import Place, is_secret
from lanes.intake.redaction.names import Hint, hint_of
from lanes.intake.redaction.randomness import has_words
from lanes.intake.redaction.rule import Found, Lazy, Rule
from lanes.intake.redaction.values import QUOTE, secret_at

_URL_CHAR = r"""[^\s"'`<>\\]"""
# A password may hold an unescaped @, so the last one before the path counts. It may even hold a
# slash, unless what precedes that could be a port.
_USER_INFO = Lazy(
    r"""://(?:[^\s"'`<>\\/:?#\[]{0,100}+:(?!\d+[/?#])(?P<password>[^\s"'`<>\\/]{1,300}|"""
    rf"(?![${{]){_URL_CHAR}{{1,80}}?)|(?<!ssh://)(?P<token>[\w.~%-]{{16,300}}+))@(?=[\w\[${{/<])"
)
_ENCODED_USER_INFO = Lazy(r"(?i)%3A%2F%2F[\w.-]{0,100}+%3A((?:[\w.~-]|%(?!2F)){1,300})%40")
_DRIVER = Lazy(rf"[\w.-]:({_URL_CHAR}{{1,100}})$")
_ORACLE = Lazy(rf"(?:thin:|oci:)\w{{1,40}}/({_URL_CHAR}{{1,100}})@")
_PARAMETER = Lazy(r"(?i)(?:(?<=[?&; -])|(?<=%26)|(?<=%3F)|(?<=u0026))[a-z]+(?:=|%3D)")
_IN_QUERY = Lazy(r"[?&](?:amp;)?[\w-]*$|(?:%26|%3[fF]|u0026)[\w-]*$")
_COOKIE_HEADER = Lazy(rf"(?i)cookies?{QUOTE}?\]?(?: ?[:=,] ?| (?=['\"\w]+=)){QUOTE}?|-b {QUOTE}?")
_COOKIE = Lazy(r"""([\w.-]{1,80}+)="?([^\s;"'`\\]*+)"?(?:; ?)?""")
_SESSION = Lazy(r"(?i)sess|sid$|auth|token|jwt|remember|login|identity|csrf|xsrf|clearance|ticket")
_TRACKER = Lazy(r"(?i)_(?:g[a-z]{1,2}|fbp|hj|pk|utm)|ajs_|.*(?:consent|visitor|anon|device|cart)")
# These are the names of session cookies, as a header, a cookie jar or a browser's export has them.
_SESSION_NAME = Lazy(
    r"(?i:jsessionid|phpsessid|connect\.sid|asp\.net_sessionid)[=:] ?"
    r'|(?:JSESSIONID|PHPSESSID|connect\.sid|sessionid)(?:\t|",\s*"value": ?)'
)
_PATH_SECRET = Lazy(r"(?:[\w.-]{0,40}+/){1,6}?([\w-]{20,200}+)(?![.\w-]\w)")
_UUID = Lazy(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# On these hosts and routes, a random segment of the path is itself the credential.
_SECRET_HOSTS = ("infura.io/", "alchemy.com/", "alchemyapi.io/", "quiknode.pro/", "hc-ping.com/")
_SECRET_ROUTES = (
    "/hooks/",
    "/webhook/",
    "/reset-password/",
    "/password-reset/",
    "/magic-link/",
    "/with/key/",
)


def _password(value: str) -> bool:
    return is_secret(value, Hint.PASSWORD, Place.LITERAL)


def _user_info(text: str, at: int) -> Found:
    match = _USER_INFO.re.match(text, at)
    if not match:
        return ()
    if token := match["token"]:
        return (match.span("token"),) if is_secret(token, Hint.RANDOM, Place.LITERAL) else ()
    user = (at + 3, match.start("password") - 1)
    # Some hosts take the token as the user, and a fixed word as the password.
    if match["password"] in ("x-oauth-basic", "x", "X", "api_token"):
        return (user,) if is_secret(text[slice(*user)], Hint.RANDOM, Place.LITERAL) else ()
    return (match.span("password"),) if _password(match["password"]) else ()


def _connection(text: str, at: int) -> Found:
    if text[at] == "@":
        match = _DRIVER.re.search(text, max(0, at - 102), at)
    else:
        match = (_ENCODED_USER_INFO if text[at] == "%" else _ORACLE).re.match(text, at)
    return (match.span(1),) if match and _password(match[1]) else ()


def _parameter(text: str, at: int) -> Found:
    match = _PARAMETER.re.match(text, at, at + 16)
    signs_request = text.startswith(", Signature=", max(0, at - 2))
    if not (match and (signs_request or _IN_QUERY.re.search(text, max(0, at - 24), at))):
        return ()
    return secret_at(text, match.end(), Hint.RANDOM, None, Place.LITERAL)


def _path(text: str, at: int) -> Found:
    match = _PATH_SECRET.re.match(text, at)
    if not match or (text[at] == "/" and _UUID.re.match(match[1])):
        return ()
    looks_random = is_secret(match[1], Hint.RANDOM, Place.PROSE) and not has_words(match[1])
    return (match.span(1),) if looks_random else ()


def _cookies(text: str, at: int) -> Iterator[tuple[int, int]]:
    if session := _SESSION_NAME.re.match(text, at):
        yield from secret_at(text, session.end(), Hint.RANDOM, Place.LITERAL, Place.LITERAL)
    if not (header := _COOKIE_HEADER.re.match(text, at)):
        return
    at = header.end()
    while cookie := _COOKIE.re.match(text, at):
        name, value = cookie.groups()
        hint = Hint.TOKEN if _SESSION.re.search(name) else max(hint_of(name), Hint.FAINT)
        if not _TRACKER.re.match(name) and is_secret(value, hint, Place.CODE):
            yield cookie.span(2)
        at = cookie.end()
    yield at, at


RULES = (
    Rule("url-password", ("://",), _user_info, "postgresql://app:«<alnum:14>»@db.internal/app"),
    Rule(
        "url-password",
        ("@tcp(", "@unix(", "%3a%2f%2f", "thin:", "oci:"),
        _connection,
        "app:«<alnum:14>»@tcp(db:3306)/app",
    ),
    Rule(
        "url-parameter",
        ("sig=", "signature=", "sig%3d", "signature%3d", "key=", "code=", "appid=", "ticket="),
        _parameter,
        "/a.zip?sv=2024&sig=«<alnum:43>%3D»",
    ),
    Rule(
        "url-path", _SECRET_HOSTS + _SECRET_ROUTES, _path, "https://chat.internal/hooks/«<hex:32>»"
    ),
    Rule(
        "cookie",
        (
            "cookie",
            "-b ",
            "jsessionid",
            "sessionid\t",
            'sessionid",',
            "phpsessid",
            "connect.sid",
            "asp.net_sessionid",
        ),
        _cookies,
        "Cookie: theme=dark; sid=«<alnum:32>»; lang=en",
    ),
)
