"""Users' own patterns. RE2 runs them, because it cannot be made to backtrack."""

from collections.abc import Iterator

from lanes.intake.redaction.spans import Span
from protocol.errors import InvalidInput

# One search may read all the rest of the text to settle a short match, and many such searches would
# take quadratic time. So each looks this many bytes ahead first.
_WINDOW = 2048


class CustomPattern:
    """Removes each match or, if the pattern has a group named `secret`, that group."""

    def __init__(self, pattern: str) -> None:
        import re2  # most nodes have no patterns, and need not load it

        options = re2.Options()
        options.log_errors = False
        try:
            self._regex = re2.compile(pattern.encode(), options)
        except (re2.error, UnicodeEncodeError) as error:
            cause = error.args[0]
            cause = cause.decode(errors="replace") if isinstance(cause, bytes) else cause
            raise InvalidInput(
                f"The redaction pattern {pattern!r} is not valid ({cause!r}). "
                "Write it in RE2 syntax, which has no look-around or back-references."
            ) from None
        if self._regex.search(b""):
            raise InvalidInput(
                f"The redaction pattern {pattern!r} matches empty text. "
                "Make it require at least one character."
            )
        self._group: int = self._regex.groupindex.get(b"secret", 0)

    def find(self, text: str) -> Iterator[Span]:
        data = text.encode(errors="replace")
        offset = characters = 0
        for start, end in self._byte_ranges(data):
            first = characters + len(data[offset:start].decode(errors="ignore"))
            offset, characters = end, first + len(data[start:end].decode(errors="ignore"))
            if first < characters:
                yield Span(first, characters, "custom")

    def _byte_ranges(self, data: bytes) -> Iterator[tuple[int, int]]:
        at = 0
        while at < len(data):
            edge = at + _WINDOW
            match = self._regex.search(data, at, edge)
            # A match near the window's edge may be only the start of a longer one.
            if edge < len(data) and (not match or match.end() > edge - _WINDOW // 2):
                match = self._regex.search(data, at)
            if not match:
                return
            start, end = match.span(self._group)
            if start < end:
                yield start, end
            at = max(match.end(), at + 1)
