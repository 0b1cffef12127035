"""Private keys: armoured blocks, whole or cut short, and the forms they are wrapped in."""

from lanes.intake.redaction.randomness import wordiness
from lanes.intake.redaction.rule import Found, Lazy, Rule
from lanes.intake.redaction.values import QUOTE, captured

_LABEL = (
    r"[A-Z0-9 +%]{0,24}(?:(?:PRIVATE|SECRET)(?:[ +]|%20)KEY|OpenVPN Static key V1)(?: BLOCK)?"
    r" ?-{4,5}"
)
_BEGIN = Lazy(rf"BEGIN{_LABEL}|Private-Lines: \d+")
_END = Lazy(rf"END {_LABEL}")
# What tools and languages put between the lines of a key: escapes, quotes, margins, line numbers.
_BETWEEN = (
    r"(?:\\{1,8}[nrt]|%0[AaDd]|PHP_EOL|&#(?:1[03]|x[AaDd]);|</?(?:br|p|div) ?/?>"
    r"|[\s\"'`,\\>#*|│→.;]|\+(?=[\s\"'])"
    r"|(?<=\n)(?:[+-](?=-----|\s)|-(?!-)|//(?= ))|(?<=\s)b(?=[\"'])"
    r"|(?<![\w+/])\d{1,6}(?:[\t→|:-]| (?=\S)|\\t)){0,120}+"
)
_HEADERS = Lazy(
    rf"(?:{_BETWEEN}(?:Proc-Type|DEK-Info|Version|Comment|Charset): [^\n\\]{{0,120}}+){{0,6}}"
)
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\/|%(?:2[BbFf]|3[Dd]))"
_LINE = Lazy(rf"{_BETWEEN}({_BASE64}++)")
_CLOSES = Lazy(rf"(?:{_BETWEEN}{_BASE64}{{1,5}}+)?{_BETWEEN}(?:-{{4,5}} ?END|Private-MAC)")
_MARGIN = r"[^\n]{0,80}+\n[^\n]{1,120}?(?<![A-Za-z0-9+/])"
_IN_MARGINS = Lazy(rf"{_MARGIN}([A-Za-z0-9+/]{{40,}}+=*)")
_LAST_IN_MARGINS = Lazy(
    rf"{_MARGIN}([A-Za-z0-9+/=]++)(?=(?:[\"'][^\n]{{0,40}}+)?\r?\n[^\n]{{0,120}}?-----END)"
)
_BREAK = Lazy(r"[\r\n]|\\n")
_TAIL = Lazy(r"(?:[A-Za-z0-9+/=]{1,80}+(?:\s|n\\|r\\){1,20}+)*[A-Za-z0-9+/]{40,80}(?!\\)")
_WRAPPED = Lazy(r"LS0tLS1CRUdJTi[A-Za-z0-9+/]{40,}+={0,2}")
# "PRIVATE KEY" in base64, at each of the three offsets that it can have.
_PRIVATE = ("UFJJVkFURSBLRV", "BSSVZBVEUgS0VZ", "QUklWQVRFIEtFW")
# How the common private keys begin in base64 with no armour: OpenSSH, PKCS #8, PKCS #1, SEC 1.
_UNARMOURED = Lazy(
    r"(?:b3BlbnNzaC1rZXktdjE|MC4CAQAwBQYDK2V|MII[\w+/]{3}(?:IBADANBgkq|IBAAK)|MIG.AgEAMB|MHcCAQEEI)"
)
_WEB_KEY = Lazy(rf"{QUOTE}(?:d|p|q|dp|dq|qi|k){QUOTE} ?: ?{QUOTE}([\w-]{{22,}}+)")
_XML_KEY = Lazy(r"<(?:P|Q|DP|DQ|InverseQ|D)>([A-Za-z0-9+/=]{40,}+)</")
_HEX_DUMP = Lazy(r"pri\w+:\s++([0-9a-f]{2}(?::\s{0,12}+[0-9a-f]{2}){14,}+)")


def _lines(text: str, at: int) -> Found:
    """Find the run of base64 lines that starts at `at`."""
    start = end = None
    while line := _LINE.re.match(text, at):
        full = len(line[1]) >= 24 and (start is not None or wordiness(line[1]) < 0.6)
        if not (full or (start is not None and _is_last_line(text, line[1], at, line.end()))):
            if start is None:
                return ((line.end(), line.end()),)
            break
        start = line.start(1) if start is None else start
        at = end = line.end()
    return () if start is None or end is None else ((start, end),)


def _is_last_line(text: str, line: str, gap: int, end: int) -> bool:
    if _CLOSES.re.match(text, end, end + 300) or line.endswith("="):
        return True
    # The output was cut in the middle of a line.
    is_word = line.islower() or line.istitle() or line.isupper()
    return not is_word and not line.isdigit() and _BREAK.re.search(text, gap, end) is not None


def _block(text: str, at: int) -> Found:
    begin = _BEGIN.re.match(text, at)
    headers = begin and _HEADERS.re.match(text, begin.end())
    if not headers:
        return ()
    plain = list(_lines(text, headers.end()))
    if any(start < end for start, end in plain):
        return plain
    return _lines_in_margins(text, headers.end()) or plain


def _lines_in_margins(text: str, at: int) -> Found:
    """Find a key whose lines each have a prefix, such as a log's, grep's or an echo command."""
    found: list[tuple[int, int]] = []
    while (line := _IN_MARGINS.re.match(text, at)) and (found or wordiness(line[1]) < 0.5):
        found.append(line.span(1))
        at = line.end()
    if found and (last := _LAST_IN_MARGINS.re.match(text, at)):
        found.append(last.span(1))
    return found


def _block_end(text: str, at: int) -> Found:
    """Find the last lines of a key whose start was cut off, by matching backwards from its end."""
    if not _END.re.match(text, at + 5):
        return ()
    before = text[max(0, at - 4000) : at]
    end = len(before.rstrip(" \t\r\n+>").removesuffix("\\n"))
    tail = _TAIL.re.match(before[:end][::-1])
    last = at - len(before) + end
    return ((last - tail.end(), last),) if tail else ()


def _wrapped(text: str, at: int) -> Found:
    match = _WRAPPED.re.match(text, at)
    if not match:
        return ()
    if any(label in match[0] for label in _PRIVATE):
        return _lines(text, at)
    return ((match.end(), match.end()),)


def _unarmoured(text: str, at: int) -> Found:
    return _lines(text, at) if _UNARMOURED.re.match(text, at) else ()


def _web_key(text: str, at: int) -> Found:
    start = max(0, at - 200)
    found = [match.span(1) for match in _WEB_KEY.re.finditer(text, start, at + 4000)]
    return [*found, (at + 3000, at + 3000)]


def _armour(edge: str) -> str:
    return f"-----{edge} EC PRIVATE KEY-----"


RULES = (
    Rule(
        "private-key",
        ("begin ", "begin+", "begin%20", "private-lines: "),
        _block,
        f"{_armour('BEGIN')}\n«<alnum:64>\n<alnum:64>\n<alnum:10>==»\n{_armour('END')}",
    ),
    Rule(
        "private-key", ("-----end ",), _block_end, f"…\n«<alnum:64>\n<alnum:12>»\n{_armour('END')}"
    ),
    Rule("private-key", ("LS0tLS1CRUdJTi",), _wrapped, f"«LS0tLS1CRUdJTiB{_PRIVATE[0]}<alnum:90>»"),
    Rule(
        "private-key",
        ("b3BlbnNzaC1rZXktdjE", "MC4CAQAw", "MII", "MIGH", "MIGT", "MIG2", "MHcCAQEEI"),
        _unarmoured,
        "«MC4CAQAwBQYDK2V<alnum:49>»",
    ),
    Rule("private-key", ('"kty', "'kty"), _web_key, '{"kty": "OKP", "d": "«<url:43>»"}'),
    captured("private-key", "<p> <q> <dp> <dq> <inverseq> <d>", _XML_KEY, "<D>«<alnum:88>»</D>"),
    captured(
        "private-key",
        "priv: privateexponent: prime1: prime2:",
        _HEX_DUMP,
        f"priv:\n    «{'<hex:2>:' * 15}\n    <hex:2>»",
    ),
)
