"""Adding and removing memlane's server in Codex's config.toml.

A table of its own is added and removed as text, so that the original bytes come back; tomlkit
would take the comments below it too. Each result is parsed to check that nothing else changed.
"""

import re
import tomllib
from contextlib import suppress
from typing import Any

import tomlkit

SERVERS, NAME = "mcp_servers", "memlane"
_TABLE = re.compile(
    rf"""(?:\r?\n){{0,2}}^[ \t]*\[{SERVERS}\.["']?{NAME}["']?(?:\.[^\]\n]*)?\][^\r\n]*"""
    r"(?:(?:\r?\n[ \t]*+(?:#[^\r\n]*+)?)*\r?\n[ \t]*+[^\s\[#][^\r\n]*)*",
    re.MULTILINE,
)


def server_in(text: str) -> Any:
    return _split(text)[0]


def with_server(text: str, server: dict[str, Any]) -> str:
    present, rest = _split(text)
    if present == server:
        return text
    newline = "\r\n" if "\r\n" in text else "\n"
    table = tomlkit.dumps({SERVERS: {NAME: server}}).strip().replace("\n", newline)
    bare = without_server(text)
    body = bare.removesuffix(newline)
    appended = f"{body}{newline * 2}{table}{bare[len(body) :]}" if bare else table + newline
    if _holds(appended, server, rest):
        return appended
    document: Any = tomlkit.parse(bare)
    document[SERVERS][NAME] = server
    return _checked(tomlkit.dumps(document), server, rest)


def without_server(text: str) -> str:
    present, rest = _split(text)
    if present is None:
        return text
    cut = _TABLE.sub("", text)
    if _holds(cut, None, rest):
        return cut.lstrip("\r\n") if text.startswith(f"[{SERVERS}") else cut
    document: Any = tomlkit.parse(text)
    del document[SERVERS][NAME]
    return _checked(tomlkit.dumps(document), None, rest)


def _split(text: str) -> tuple[Any, dict[str, Any]]:
    """Return memlane's server, and everything else in the file."""
    data = tomllib.loads(text)
    if not isinstance(data.setdefault(SERVERS, {}), dict):
        raise ValueError(f"`{SERVERS}` is not a table")
    return data[SERVERS].pop(NAME, None), data


def _holds(text: str, server: dict[str, Any] | None, rest: dict[str, Any]) -> bool:
    with suppress(ValueError):
        return _split(text) == (server, rest)
    return False


def _checked(text: str, server: dict[str, Any] | None, rest: dict[str, Any]) -> str:
    if not _holds(text, server, rest):
        raise ValueError(f"`{SERVERS}` is written in a way that cannot be edited safely")
    return text
