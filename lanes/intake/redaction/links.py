"""What may stand between a name and its value, in code, configuration, tables and prose."""

from typing import NamedTuple

from lanes.intake.redaction.judging import Place
from lanes.intake.redaction.names import Hint
from lanes.intake.redaction.rule import Found, Lazy
from lanes.intake.redaction.values import COLOUR, QUOTE, secret_at

PROSE, CODE, LITERAL = Place

_CLOSE = rf"(?:(?=[\\\"'`&%\]*\x1b])(?:{QUOTE}\)?|\]|\*\*|{COLOUR})){{0,3}}+"
_GAP = r"(?:\s|\\[nrt]){0,40}+"
_GIVES = r"(?::=|=>|[?+]=|\|\|=|<-|=(?!=)|:(?!:)-?|[：＝]|%3[DdAa]|\\u003[dD])"
_IS = (
    r",? (?:has |had |will |should )?(?:is|was|are|be|been|becomes|remains|reads|ist|es|est)"
    r"(?: (?:now|still|just|currently))?(?: (?:(?:re)?set|changed) to)?:? "
)
_FIELD = (
    rf"(?:{QUOTE}?(?:android:)?(?i:(?:parameter)?value|default|content){QUOTE}? *[:=] *"
    r"|--(?:value|body) )"
)
_LOOKS_UP = r"[\w.:]{0,40}?(?i:get|find|load|read|look|fetch|env|hash|sha|md5|uuid|\.(?:en|de)code)"
_CALL = r"(?:new )?[\w.:\[\]&]{1,40}+!?\("
# A call may wrap the value, as in String::from("…") or Field(default="…").
_WRAPPER = rf"(?:(?={_CALL})(?!{_LOOKS_UP}){_CALL}(?:default=)?){{1,3}}"
# The value may stand alone on the next line, as in a YAML block or a paste after a colon.
_ALONE_BELOW = rf"(?=[\r\n]|\\n){_GAP}(?:```\w*{_GAP}|- )?(?=[^\s=:]{{6,300}}+={{0,2}}(?:[\r\n]|$))"
# An aside may follow the name, such as "for the staging database" or "(expires in May)".
ASIDE = (
    r"(?: (?:for|of|to|on|in|at|from|I|we|you|that|für|de|du|do|от|для)(?: [^\s:=]{1,40}+){1,5}?"
    r"| \([^()\n]{1,40}\))?"
)
# These words say that something else follows, as in "the token was removed in this commit: …".
_BEFORE_ID = Lazy(r"(?i) (?:commit|hash|sha\d*|checksum|digest|fingerprint|id)(?::| is)\s*\Z")
ASSIGNMENT = Lazy(
    rf"{_CLOSE}[ \t\u00a0\u202f]{{0,40}}+{_GIVES}(?:\*\*(?= ))?{COLOUR}?[ \t\u3000]{{0,40}}+"
)


class Link(NamedTuple):
    """Text that joins a name to its value.

    `quoted` and `bare` are the places in which a quoted and an unquoted value after it are judged.
    None means that a value of that form is never a secret there.
    """

    between: Lazy
    quoted: Place | None
    bare: Place | None


AFTER_ASSIGNMENT = (
    Link(Lazy(rf"{_WRAPPER}|[\[(]{_GAP}|string\(\d+\) "), PROSE, None),
    # A YAML tag or anchor, or ODBC's braces.
    Link(Lazy(r"!!\w+ |&[\w-]+ |(?<==)\{(?=[^\s{}]*\d[^\s{}]*\};)"), LITERAL, PROSE),
    Link(Lazy(rf"(?:[|>][+-]?|<<[-~]?[A-Z]+)?{_ALONE_BELOW}"), PROSE, PROSE),
)
AFTER_NAME = (
    # A type first: `: &str =`, ` string =`, `[] =`, ` As String =`, ` { get; set; } =`
    Link(
        Lazy(
            r"(?:\??: ?[\w&'\[\]<>|.?, ]{1,40}?|\[\w{0,12}\]| (?:As )?[\w\[\]*]{1,12}(?:\(\w+\))?"
            rf"| \{{[a-z; ]{{1,24}}\}}) :?= ?(?:(?=Secret|Field){_WRAPPER})?"
        ),
        LITERAL,
        None,
    ),
    # Name and value are fields of one record: Kubernetes, XML attributes, Terraform.
    Link(
        Lazy(
            rf"{_CLOSE}(?:,| \{{[^{{}}]{{0,200}}?(?=default)"
            r"|(?: (?!value)[\w-]+=\S++| --type \w+){1,4}"
            r"|(?:, \w+=[^\s,()]++){1,3}?,(?= default))?"
            rf"{_GAP}{_FIELD}"
        ),
        LITERAL,
        CODE,
    ),
    # An element's text, or the next element's.
    Link(
        Lazy(
            rf"(?:{QUOTE}?(?: [\w:]+=\"[^\"<>]*\")*>(?:{_GAP}<value>)?"
            rf"|</\w+>{_GAP}<(?:string|value)>){_GAP}(?:<!\[CDATA\[|(?=[^<\s]++{_GAP}</))"
        ),
        None,
        LITERAL,
    ),
    # setenv("NAME", "…"), env.NAME || "…", name == "…", setName("…")
    Link(
        Lazy(
            rf"{_CLOSE}(?:, ?(?:default=)?| ?(?:\|\||\?\?|\?:|or|[!=]==?) ?)"
            r"|(?:\.equals)?\(|\{|\"\) \{ "
        ),
        PROSE,
        None,
    ),
    # A form being filled in.
    Link(Lazy(rf"{_CLOSE}\)?\.(?:fill|type|send_keys|sendKeys|setValue)\("), PROSE, None),
    Link(Lazy(rf"{ASIDE}{_IS}| (?:(?:re)?set|changed|rotated|updated) to:? | of "), LITERAL, PROSE),
    Link(Lazy(rf"(?: #?\d\d?)?{ASIDE} ?[:=] | ?(?:是|为|は)[:： ]?"), CODE, PROSE),
    Link(
        Lazy(r"(?:[^.\n ]{0,40}+ ){1,10}?(?:one is|value is|it is|it's|is now):? |'s "), CODE, PROSE
    ),
    Link(Lazy(rf" [^\n]{{1,80}}:{_ALONE_BELOW}"), PROSE, PROSE),
    Link(Lazy(rf" (?:is|was) [a-z]+ed{ASIDE}: "), CODE, PROSE),
    # A row of a table, or only space: redis.conf, "Bearer …", a router's "password 0 …".
    Link(
        Lazy(
            rf"{_CLOSE}(?: *[|│║] *|[,;](?! )|:?</t[dh]>{_GAP}<td>"
            r"|[ \t]+(?:(?:->|[-–—→0-9]|\.+) +)?)"
        ),
        PROSE,
        PROSE,
    ),
    Link(Lazy(rf"{_CLOSE} *[|│] [^|│\n]{{1,40}}[|│] *"), PROSE, PROSE),
)


def follow(links: tuple[Link, ...], text: str, at: int, hint: Hint) -> Found:
    """Try the links in order at `at`, and return the first secret that follows one."""
    for between, quoted, bare in links:
        link = between.re.match(text, at, at + 400)
        if link and (found := secret_at(text, link.end(), hint, quoted, bare)):
            return () if _BEFORE_ID.re.search(link[0]) else found
    return ()
