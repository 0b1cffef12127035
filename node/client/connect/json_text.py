"""Changing one value in a JSON file's text, and leaving every other byte and comment alone."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

Step = str | int

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]++|\\.)*+"|//[^\r\n]*|/\*.*?\*/', re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(r'"(?:[^"\\]++|\\.)*+"|,(?=\s*+[\]}])')
_NEXT_TOKEN = re.compile(r"[^\s,:]")
_decoder = json.JSONDecoder()


class _Item(NamedTuple):
    step: Step
    start: int  # An item starts at its key, if it has one.
    value: int
    end: int


class JsonText:
    """A JSON object's text. ValueError means that it is not one, or a path met the wrong type.

    Where comments are allowed, so is a comma after the last item.
    """

    def __init__(self, text: str, allows_comments: bool) -> None:
        self._allows_comments = allows_comments
        self._newline = "\r\n" if "\r\n" in text else "\n"
        if not (_STRING_OR_COMMENT.sub(_blank, text) if allows_comments else text).strip():
            text = (text.rstrip() + self._newline).lstrip() + "{}" + self._newline
        self._load(text)
        indent = re.search(r'^([ \t]+)"', self._code, re.MULTILINE)
        self._indent = indent[1] if indent else "  "
        self._is_one_line = bool(self._data) and "\n" not in text.strip()

    def get(self, path: Sequence[Step]) -> Any:
        """Return the value at the path, or None if it is absent."""
        value = self._data
        for depth, step in enumerate(path):
            if isinstance(step, str) and isinstance(value, dict):
                value = value.get(step)
            elif isinstance(step, int) and isinstance(value, list):
                value = value[step] if step < len(value) else None
            elif value is not None:
                raise ValueError(f"`{path[depth - 1]}` is not of the expected type")
        return value

    def set(self, path: Sequence[Step], value: Any) -> None:
        """Set a value, and create its missing parents. An index past the end of a list appends."""
        *parents, step = path
        if self.get(path) == value:
            return
        if self.get(parents) is None:
            self.set(parents, [value] if isinstance(step, int) else {step: value})
            return
        opening, items, closing = self._container(parents)
        if found := [item for item in items if item.step == step]:
            item = found[-1]
            self._splice((item.value, item.end, self._written(value, self._margin(item.start))))
            return
        outer = self._margin(opening)
        margin = self._margin(items[-1].start) if items else outer
        margin += self._indent if margin == outer else ""
        member = "" if isinstance(step, int) else f"{json.dumps(step)}: "
        lead = "" if self._is_one_line else self._newline + margin
        added = lead + member + self._written(value, margin)
        at = len(self.text[:closing].rstrip())  # This is after any comment on the last item.
        if items and "," in self._uncommented[items[-1].end : closing]:
            self._splice((at, at, added + ","))
        elif items:
            self._splice((items[-1].end, items[-1].end, ","), (at, at, added))
        else:
            is_tight = closing == opening + 1 and not self._is_one_line
            self._splice((at, at, added + (self._newline + outer if is_tight else "")))

    def remove(self, path: Sequence[Step]) -> None:
        *parents, step = path
        opening, items, closing = self._container(parents)
        place = max(place for place, item in enumerate(items) if item.step == step)
        start, end = self._lead_in(items[place]), items[place].end
        comma = self._uncommented.find(",", end, closing)
        if comma < 0 and place:
            comma = self._uncommented.index(",", items[place - 1].end)
        if comma >= 0:
            self._splice(*sorted([(comma, comma + 1, ""), (start, end, "")]))
        elif (self.text[opening + 1 : start] + self.text[end:closing]).strip():
            self._splice((start, end, ""))
        else:
            self._splice((opening + 1, closing, ""))

    def _lead_in(self, item: _Item) -> int:
        """Return where the space before an item starts.

        If removing that space would pull what follows into a comment, return the item's own start.
        """
        start = len(self.text[: item.start].rstrip())
        follows_comment = self._uncommented[start - 1] != self.text[start - 1]
        ends_line = not self.text[item.end :].partition("\n")[0].strip(" \t\r,")
        return item.start if follows_comment and not ends_line else start

    def _load(self, text: str) -> None:
        self.text = self._uncommented = self._code = text
        if self._allows_comments:
            self._uncommented = _STRING_OR_COMMENT.sub(_blank, text)
            self._code = _STRING_OR_LAST_COMMA.sub(_blank, self._uncommented)
        self._data: Any = json.loads(self._code)
        if not isinstance(self._data, dict):
            raise ValueError("it is not a JSON object")

    def _splice(self, *edits: tuple[int, int, str]) -> None:
        text = self.text
        for start, end, new in reversed(edits):
            text = text[:start] + new + text[end:]
        self._load(text)

    def _container(self, path: Sequence[Step]) -> tuple[int, list[_Item], int]:
        """Return where the object or list at the path opens, its items, and where it closes."""
        opening = self._token(0)
        if path:
            siblings = self._container(path[:-1])[1]
            opening = [item.value for item in siblings if item.step == path[-1]][-1]
        items: list[_Item] = []
        start = self._token(opening + 1)
        while self._code[start] not in "]}":
            step, value = len(items), start
            if self._code[opening] == "{":
                step, after_key = _decoder.raw_decode(self._code, start)
                value = self._token(after_key)
            items.append(_Item(step, start, value, _decoder.raw_decode(self._code, value)[1]))
            start = self._token(items[-1].end)
        return opening, items, start

    def _token(self, at: int) -> int:
        found = _NEXT_TOKEN.search(self._code, at)
        assert found  # The text has been parsed, so there is a token.
        return found.start()

    def _margin(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _written(self, value: Any, margin: str) -> str:
        indent = None if self._is_one_line else self._indent
        text = json.dumps(value, indent=indent, ensure_ascii=False)
        return text.replace("\n", self._newline + margin)


def _blank(match: re.Match[str]) -> str:
    return match[0] if match[0][0] == '"' else re.sub(r"[^\n]", " ", match[0])
