"""Markdown as a tree of plain values, from which the page builds elements. It is never HTML.

People and agents leave much code outside backticks, where Markdown would take its punctuation for
markup. So a marker is dropped only where it cannot be code, and a block in doubt stays as written.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from markdown_it import MarkdownIt
from markdown_it.token import Token
from msgspec import Struct

from lanes.index.prose import split_actions

TEXT_CHARS = 32_000
REQUEST_CHARS = 200_000
DEEPEST = 16

_JOINS_BEFORE = re.compile(r"[A-Za-z0-9_/\\*.=)\]]")
_JOINS_AFTER = re.compile(r"[A-Za-z0-9_/\\*]|\.[A-Za-z0-9]")
_GLOB_ENDS = re.compile(r"\A[/\\*.]|[/\\*]\Z")
# Nothing marks the end of a pasted script or diff, so all that follows its start stays as written.
_SCRIPT_OR_DIFF = re.compile(r"(?m)^(?:#!/|diff --git |@@ -\d|\*\*\* Begin Patch)")
_PROMPT_OR_ADDITION = re.compile(r"(?m)^ *(?:\$ |>>|\+ )")


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Any other link is a path that must be seen, or is code such as `handlers[name](x)`."""
        return url.lower().startswith(("http://", "https://"))


# These rules would drop definitions, backslashes, entities, brackets, indentation and underlines.
_parser = _Parser("js-default", {"maxNesting": 20}).disable(
    ["reference", "escape", "entity", "autolink", "newline", "lheading"]
)


class Element(Struct, omit_defaults=True):
    tag: str
    children: "list[Element | str]" = []
    detail: str = ""  # a link's or image's address, a list's or item's number, or code's language


class _TooDeep(Exception):
    """The parser drops what is nested past its limit, and the page recurses."""


def trees(texts: Sequence[str]) -> list[Element]:
    """Text past the limits is given as it is."""
    found, allowance = [], REQUEST_CHARS
    for text in texts:
        tree = Element("plain", [text])
        if len(text) <= min(TEXT_CHARS, allowance):
            allowance -= len(text)
            with suppress(_TooDeep):
                tree = _message(text)
        found.append(tree)
    return found


def _message(text: str) -> Element:
    words, actions = split_actions(text)
    tree, lines = Element("div"), re.split(r"\r\n?|\n", words)
    for start, end, block in _blocks(_parser.parse(words)):
        source, kind = "\n".join(lines[start:end]).rstrip("\n"), block[0].type
        unfenced = "\n".join(token.content for token in block if token.type == "inline")
        if _SCRIPT_OR_DIFF.search(unfenced):
            tree.children.append(Element("written", ["\n".join(lines[start:])]))
            break
        if kind == "code_block":
            tree.children.append(Element("pre", [source]))
        elif kind != "fence" and (_PROMPT_OR_ADDITION.search(source) or _loses_cells(block, lines)):
            tree.children.append(Element("written", [source]))
        else:
            _grow([tree], block)
    if actions:
        tree.children.append(Element("written", [actions]))
    return tree


def _blocks(tokens: Sequence[Token]) -> Iterator[tuple[int, int, Sequence[Token]]]:
    """Yield each outermost block's first line, the line after its last, and its tokens."""
    first = 0
    for index, token in enumerate(tokens):
        if token.level == 0 and token.nesting <= 0:
            start, end = tokens[first].map or (0, 0)
            yield start, end, tokens[first : index + 1]
            first = index + 1


def _loses_cells(block: Sequence[Token], lines: Sequence[str]) -> bool:
    """A table cuts code at its pipes, unescapes the others, and drops a row's surplus cells."""
    columns = 0
    for token in block:
        if token.type == "tr_open" and token.map:
            row = lines[token.map[0]]
            cells = row.strip(" \t>").removeprefix("|").removesuffix("|").split("|")
            columns = columns or len(cells)
            if len(cells) > columns or "\\|" in row or any(cell.count("`") % 2 for cell in cells):
                return True
    return False


def _grow(open_elements: list[Element], tokens: Sequence[Token]) -> None:
    for token in tokens:
        if max(len(open_elements), token.level) >= DEEPEST:
            raise _TooDeep
        if token.hidden:
            continue
        if token.nesting > 0:
            detail = token.attrs.get("href", token.attrs.get("start", token.info))
            # One `#` also starts a comment.
            element = Element(token.tag, ["# "] if token.tag == "h1" else [], str(detail))
            open_elements[-1].children.append(element)
            open_elements.append(element)
        elif token.nesting < 0:
            open_elements.pop()
        elif token.type == "inline":
            _grow(open_elements, _with_markers_of_code(token.children or []))
        else:
            open_elements[-1].children.append(_leaf(token))


def _with_markers_of_code(tokens: Sequence[Token]) -> list[Token]:
    """Turn back into text the markers of emphasis that may be code's, as in `2**8` or `__init__`.

    Italics keep their markers, because `*test*` is as often a pattern.
    """
    written = [token.markup if token.nesting else _as_written(token) for token in tokens]
    replaced: dict[int, list[Token]] = {}
    opened = []
    for end, token in enumerate(tokens):
        if token.tag not in ("em", "strong", "s"):
            continue
        if token.nesting > 0:
            opened.append(end)
            if len(opened) >= DEEPEST:
                raise _TooDeep
            continue
        start, marker = opened.pop(), Token("text", "", 0, content=token.markup)
        # The parser leaves an empty text beside a double marker.
        before, after = "".join(written[max(start - 2, 0) : start]), written[end + 1 : end + 3]
        inside = "".join(written[start + 1 : end])
        if token.markup == "__" or _is_code(before[-1:], inside, "".join(after)):
            replaced |= {start: [marker], end: [marker]}
        elif token.tag == "em":
            replaced |= {start: [tokens[start], marker], end: [marker, token]}
    return [each for at, token in enumerate(tokens) for each in replaced.get(at, [token])]


def _as_written(token: Token) -> str:
    return f"{token.markup}{token.content}{token.markup}"


def _is_code(before: str, inside: str, after: str) -> bool:
    touches = _JOINS_BEFORE.match(before) or _JOINS_AFTER.match(after) or _GLOB_ENDS.search(inside)
    return bool(touches) or inside.count("(") > inside.count(")")


def _leaf(token: Token) -> Element | str:
    if token.type in ("fence", "code_block"):
        return Element("pre", [token.content.removesuffix("\n")], token.info.strip())
    if token.tag:
        return Element(token.tag, [token.content], str(token.attrs.get("src", "")))
    return token.content
