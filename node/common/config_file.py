"""Changing one key of config.toml, and leaving the rest of the file as the user wrote it."""

from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from lanes.system.files import write_private
from node.common.settings import field_named
from node.common.streams import encoding_of
from protocol.errors import InvalidInput

ROUTE = "routes."  # A key that starts so stands for the route of one project.


def edit(path: Path, key: str, value: Any) -> None:
    """A value of None takes the key out. For one route, the value is a table of it alone."""
    try:
        data = path.read_bytes() if path.exists() else b""
        text = data.decode(encoding_of(data))
    except (OSError, UnicodeError) as error:
        raise InvalidInput(f"cannot read {path} as UTF-8 text: {error}") from None
    document = _parsed_or_mended(text, key.removeprefix(ROUTE), path)
    if not key.startswith(ROUTE):
        if value is not None:
            document[key] = value
        elif document.pop(key, None) is None:
            field_named(key)
    elif value is not None:
        if not isinstance(document.get("routes"), dict):
            document["routes"] = tomlkit.table()
        for project, route in value.items():
            document["routes"][project] = route if isinstance(route, str) else _inline(route)
    elif isinstance(routes := document.get("routes"), dict) and key[len(ROUTE) :] in routes:
        del routes[key[len(ROUTE) :]]
    else:
        raise InvalidInput(f"{path} has no such route: see `memlane config routes`")
    # The file may be a link into the user's dotfiles, which must stay one.
    write_private(path.resolve(), tomlkit.dumps(document).encode())


def _inline(values: dict[str, Any]) -> Any:
    table = tomlkit.inline_table()
    table.update(values)
    return table


def _parsed_or_mended(text: str, key: str, path: Path) -> Any:
    """If the key's own line is what does not parse, it becomes a comment."""
    lines = text.splitlines(keepends=True)
    names = (line.partition("=")[0].strip(" \t\"'") for line in lines)
    mended = (f"# {line}" if name == key else line for name, line in zip(names, lines, strict=True))
    errors = []
    for attempt in (text, "".join(mended)):
        try:
            return tomlkit.parse(attempt)
        except TOMLKitError as error:
            errors.append(error)
    raise InvalidInput(f"nothing was saved, because {path} does not parse: {errors[0]}")
