"""Secrets that a file's layout gives away: columns of tables, Kubernetes data, password files."""

from collections.abc import Iterator

from lanes.intake.redaction.judging import Place, is_secret
from lanes.intake.redaction.names import Hint, hint_of
from lanes.intake.redaction.rule import Found, Lazy, Rule
from lanes.intake.redaction.values import captured, secret_at

_LONGEST_LINE = 600
_ROWS_WITHOUT_SECRET = 8  # after this many in a row, the table has no secrets or has ended
_CELLS = {
    "|": Lazy(r"[^|]+"),
    "│": Lazy(r"[^│]+"),
    "\t": Lazy(r"(?:^|(?<=\t))[^\t]*"),
    ",": Lazy(r'(?:^|(?<=,))(?:"[^"]*"|[^,]*)'),
    ";": Lazy(r'(?:^|(?<=;))(?:"[^"]*"|[^;]*)'),
    "  ": Lazy(r"\S+(?: \S+)*"),
}
_HEADING = Lazy(r"[A-Za-z#][\w./()-]{0,30}(?: [\w()/-]{1,20}){0,3}")
_HEADING_WORDS = ("password", "pass", "passwd", "pwd", "passphrase", "token", "secret", "key")
_CELL_ENDS = (",", ";", "|", " |", " │", "  ", "\t", "\n", "\r", '",', '"\n', "** ", " \n")
_USER_HEADING = Lazy(r"(?i)user|login|account|e-?mail")
_PADDING = " \r\"'`*"
_INSERT = Lazy(r"(?i)insert into [\w.\"`]+ ?\(([^()]{1,400})\)\s*values\s*")
_ROW = Lazy(r"\(((?:'[^']*+'|\(\)|[^()'])*+)\)(?:,\s*)?")
_SQL_VALUE = Lazy(r"(?:'[^']*+'|[^,'])++")

_SECRET_DATA = Lazy(r"(?m)^[ \t]*(?:data|stringData):[ \t]*\r?\n(?=([ \t]+))")
_DATUM = Lazy(r"([ \t]+)([\w.-]+): +(\S*)[^\n]*\n?")
_KIND = Lazy(r"kind: Secret\b")
_PUBLIC_DATUM = Lazy(r"(?i)(?:user(?:name)?|host|port|name|database|namespace|\.crt)$")
_BASE64 = Lazy(r"[\"']?([A-Za-z0-9+/]{6,}+={0,2})[\"']?")

_PGPASS = Lazy(r":(?:[56]43\d|\*):[\w*-]{1,64}:[\w*.@-]{1,64}:(?!\*)((?:\\:|[^\s:]){4,200}+)(?!:)")
_HASH = Lazy(r":((?:\$(?:apr1|2[aby]|[156y]|argon2id?)\$|\{S?SHA\})[\w./$=,+]{20,200}+)")
_WIFI_CODE = Lazy(r"WIFI:(?:[A-Z]:[^;\n]{0,40}+;){0,3}?P:([^;\n]{8,63}+);")
_NAMED_LAST = Lazy(
    r"value[\"']?: ?[\"']([^\"'\s]{4,200}+)[\"'],\s*[\"']?(?:key|name)[\"']?: ?[\"']([\w.-]{1,64})"
)
_KAGGLE = Lazy(r'"username": ?"[\w-]+",\s*"key": ?"([0-9a-f]{32})"')
_KEY_PAIR = Lazy(r"A[KS]IA[A-Z0-9]{16}(?s:.){1,80}?(?<![\w/+])([A-Za-z0-9/+]{40})(?![\w/+=])")


def _line_end(text: str, at: int) -> int:
    end = text.find("\n", at, at + _LONGEST_LINE)
    return min(len(text), at + _LONGEST_LINE) if end < 0 else end


def _table(text: str, at: int) -> Iterator[tuple[int, int]]:
    end = _line_end(text, at)
    if text[end : end + 1] == "\n":
        earliest = max(0, at - _LONGEST_LINE)
        line = text[max(earliest, text.rfind("\n", earliest, at) + 1) : end]
        cells = next((cells for mark, cells in _CELLS.items() if mark in line.strip()), None)
        headings = [cell.strip(_PADDING) for cell in cells.re.findall(line)] if cells else []
        named = {heading for heading in headings if heading}
        if cells and len(named) > 1 and all(map(_HEADING.re.fullmatch, named)):
            yield from _rows(text, end, cells, _column_hints(headings))
            return
    yield end, end


def _column_hints(headings: list[str]) -> list[Hint]:
    has_users = any(map(_USER_HEADING.re.match, headings))
    return [
        Hint.PASSWORD if has_users and heading.lower() == "pass" else hint_of(heading)
        for heading in headings
    ]


def _rows(text: str, end: int, cells: Lazy, hints: list[Hint]) -> Iterator[tuple[int, int]]:
    without_secret = 0
    while any(hints) and without_secret < _ROWS_WITHOUT_SECRET and text[end : end + 1] == "\n":
        start, end = end + 1, _line_end(text, end + 1)
        if not text[start:end].strip():
            break
        row = list(cells.re.finditer(text[start:end]))
        without_secret += 1
        for cell, hint in zip(row, hints, strict=False) if len(row) >= len(hints) else ():
            value = cell[0].strip(_PADDING)
            if hint and " " not in value and is_secret(value, hint, Place.PROSE):
                first = start + cell.start() + cell[0].index(value)
                yield first, first + len(value)
                without_secret = 0
    yield end, end


def _insert(text: str, at: int) -> Iterator[tuple[int, int]]:
    insert = _INSERT.re.match(text, at, at + _LONGEST_LINE)
    if not insert:
        return
    hints = [hint_of(column) for column in insert[1].split(",")]
    at = insert.end()
    while row := _ROW.re.match(text, at, at + _LONGEST_LINE):
        for value, hint in zip(_SQL_VALUE.re.finditer(text, *row.span(1)), hints, strict=False):
            if hint:
                start = value.end() - len(value[0].lstrip())
                yield from secret_at(text, start, hint, Place.LITERAL, None)
        at = row.end()
    yield at, at


def _named_last(text: str, at: int) -> Found:
    record = _NAMED_LAST.re.match(text, at, at + _LONGEST_LINE)
    hint = hint_of(record[2]) if record else Hint.NONE
    return (record.span(1),) if record and hint and is_secret(record[1], hint, Place.CODE) else ()


def _kubernetes(text: str, at: int) -> Iterator[tuple[int, int]]:
    if not _KIND.re.match(text, at):
        return
    # kubectl sorts the fields, so the data may come before the kind as well as after it.
    earliest = max(0, at - 4000)
    start = max(
        earliest, text.rfind("\n---", earliest, at), text.rfind("apiVersion:", earliest, at)
    )
    end = text.find("\n---", at, at + 2000)
    end = at + 2000 if end < 0 else end
    data = _SECRET_DATA.re.search(text, start, end)
    at = data.end() if data else end
    while data and (datum := _DATUM.re.match(text, at)) and datum[1] == data[1]:
        value = _BASE64.re.fullmatch(text, *datum.span(3))
        if _PUBLIC_DATUM.re.search(datum[2]):
            pass
        elif value and "stringData" not in data[0]:
            yield value.span(1)
        else:
            hint = max(hint_of(datum[2][:64]), Hint.TOKEN)
            yield from secret_at(text, datum.start(3), hint, Place.LITERAL, Place.LITERAL)
        at = datum.end()
    yield at, at


RULES = (
    Rule(
        "table-column",
        tuple(word + edge for word in _HEADING_WORDS for edge in _CELL_ENDS),
        _table,
        "| user | password |\n|---|---|\n| sam | «<alnum:14>» |",
    ),
    Rule(
        "table-column",
        ("insert into ",),
        _insert,
        "INSERT INTO users (name, password) VALUES ('sam', '«<alnum:14>»');",
    ),
    Rule(
        "kubernetes-secret",
        ("kind: secret",),
        _kubernetes,
        "kind: Secret\ndata:\n  dsn: «<alnum:24>»\n",
    ),
    Rule("secret", ('value":',), _named_last, '{"value": "«<alnum:24>»", "key": "API_TOKEN"}'),
    captured("key", '"username":', _KAGGLE, '{"username":"sam","key":"«<hex:32>»"}'),
    captured("pgpass", ":543 :643 :*:", _PGPASS, "db:5432:app:sam:«<alnum:14>»", Hint.PASSWORD),
    captured("password-hash", ":$ :{sha} :{ssha}", _HASH, "sam:«$apr1$<alnum:8>$<alnum:22>»"),
    captured(
        "aws-secret", "akia asia", _KEY_PAIR, "AKIA<upper:7>EXAMPLE22,«<alnum:40>»", Hint.FAINT
    ),
    captured("wifi-code", "wifi:", _WIFI_CODE, "WIFI:T:WPA;S:Home;P:«<alnum:9>»;;", Hint.PASSWORD),
)
