"""The settings of a running node, which follow config.toml as it is saved.

A mistake in the file pauses importing and routing, and nothing else. What can still be read
applies. The rest keeps its last good value or, in a node that never had one, a cautious value.
"""

import asyncio
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import structs

from node.common import times
from node.common.settings import (
    NEED_RESTART,
    Settings,
    converted,
    from_variables,
)
from node.common.tools import TOOLS
from node.importing.rules import redactor_for
from node.importing.types import Paused
from node.peers.addresses import DEFAULT_PORT, Address
from protocol.errors import InvalidInput

_CAUTIOUS = Settings(listen=f"127.0.0.1:{DEFAULT_PORT}", mdns=False)
_STATEMENT = re.compile(r"""^(?=[ \t]*["']?\w+["']?[ \t]*=)""", re.MULTILINE)
_TABLE = re.compile(r"^[ \t]*\[[\w .]+\][ \t]*(?:#.*)?\r?$", re.MULTILINE)
_FILE_CLOCK_LAG = 10_000  # A file's times come from a clock that is up to one tick behind.


def check(key: str, value: Any) -> None:
    """Refuse a value of the right type that could not be used."""
    if key == "exclude_tools" and (unknown := [tool for tool in value if tool not in TOOLS]):
        raise InvalidInput(
            f"unknown tool {unknown[0]!r} in exclude_tools: name one of {', '.join(TOOLS)}"
        )
    if key == "redact_patterns" and value:
        redactor_for(value)
    if key == "listen" or (key.endswith("_listen") and value):
        try:
            Address.parse(value, listening=True)
        except InvalidInput as error:
            raise InvalidInput(f"{key}: {error}") from None


class Configuration:
    """Making one reads the file. A mistake in a variable is refused, since no edit can mend it."""

    def __init__(self, home: Path, environ: Mapping[str, str]) -> None:
        self.path = home / "config.toml"
        self.variables = from_variables(environ)
        for key in self.variables.keys() & {"exclude_tools", "redact_patterns"}:
            check(key, self.variables[key])
        self.error = ""  # This says what is wrong with the file.
        self.lacks_patterns = False  # The file has redaction patterns that were never readable.
        self.saved_at = 0  # The settings have been as they are since this time at the latest.
        self.settings = _CAUTIOUS
        self._seen: object = None
        self._started = times.now() if "routes" in self.variables else 0
        self._reloading = asyncio.Lock()
        self.read()
        self.at_start = self.settings

    @property
    def awaiting_restart(self) -> list[str]:
        now, before = self.settings, self.at_start
        return [key for key in NEED_RESTART if getattr(now, key) != getattr(before, key)]

    @property
    def notices(self) -> list[str]:
        keys = ", ".join(self.awaiting_restart)
        return [f"a change to {keys} needs a restart: run `memlane down`"] if keys else []

    async def reload(self) -> None:
        async with self._reloading:
            await asyncio.to_thread(self.read)

    def require_sound(self) -> None:
        if self.error:
            raise Paused(
                f"importing and routing are paused until {self.path} is mended: {self.error}"
            )

    def read(self) -> None:
        """The content is compared too, because two quick saves can have the same times."""
        data, changed, error = b"", 0, ""
        try:
            link = self.path.lstat()
        except FileNotFoundError:
            pass
        except OSError as failure:
            error = f"it cannot be read ({failure.strerror})"
        else:
            try:
                data, file = self.path.read_bytes(), self.path.stat()
                # No program can set a ctime back, as a copy of an old file may its mtime.
                changed = max(link.st_ctime_ns, file.st_ctime_ns, file.st_mtime_ns) // 1000
            except OSError as failure:
                error = f"it cannot be read ({failure.strerror})"
        if (data, changed, error) != self._seen:
            self._take(data, error)
            saved_at = max(changed + _FILE_CLOCK_LAG, self._started)
            is_same_tick = self._seen is not None and saved_at == self.saved_at
            self.saved_at, self._seen = saved_at + is_same_tick, (data, changed, error)

    def _take(self, data: bytes, error: str) -> None:
        text, mistakes = data.decode("utf-8-sig", "replace"), [error] if error else []
        try:
            given = tomllib.loads(data.decode("utf-8-sig"))
        except (ValueError, RecursionError) as failure:
            given = _readable_statements(text)
            mistakes.append(str(failure))
        # If all of the file was understood, a setting that it does not name has its default.
        is_whole = not mistakes and given.keys() <= set(Settings.__struct_fields__)
        values = {} if is_whole else structs.asdict(self.settings)
        patterns_read = False
        for key, raw in given.items():
            try:
                check(key, value := converted(key, raw))
                values[key] = value
                patterns_read |= key == "redact_patterns"
            except InvalidInput as failure:
                mistakes.append(str(failure))
                if hasattr(self.settings, key):
                    values[key] = getattr(self.settings, key)
        if isinstance(patterns := given.get("redact_patterns"), list) and not patterns_read:
            usable = (*values["redact_patterns"], *filter(_is_pattern, patterns))
            values["redact_patterns"], patterns_read = tuple(dict.fromkeys(usable)), True
        may_have_patterns = error or re.search(r"^[^#\n]*redact", text.replace("\0", ""), re.M)
        never_read = self._seen is None or self.lacks_patterns
        self.lacks_patterns = bool(mistakes and may_have_patterns and never_read) and not (
            patterns_read or "redact_patterns" in self.variables
        )
        self.error = "; ".join(mistakes)
        self.settings = Settings(**values | self.variables)


def _readable_statements(text: str) -> dict[str, Any]:
    """Return the settings outside tables that parse by themselves, in a file that does not."""
    found: dict[str, Any] = {}
    for statement in _STATEMENT.split(_TABLE.split(text)[0]):
        # What follows a statement's first line may be the mistake.
        for part in (statement, statement.partition("\n")[0].rstrip()):
            with suppress(ValueError, RecursionError):
                found |= tomllib.loads(part)
                break
    return found


def _is_pattern(pattern: object) -> bool:
    with suppress(InvalidInput):
        return isinstance(pattern, str) and bool(redactor_for((pattern,)))
    return False
