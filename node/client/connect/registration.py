"""memlane's two entries in an agent's settings: the MCP server and the session-start hook."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from typing import Any

from node.client.connect.clients import Client, is_our_hook
from node.client.connect.json_text import JsonText, Step
from node.common.home import memlane_home, program

SERVER = ("mcpServers", "memlane")

# These are the paths that `connect` had to create, and that `disconnect` may take away.
Made = list[list[Step]]


def server_entry(present: Any) -> dict[str, Any]:
    """Return the server's entry, with whatever the user has added to an earlier one."""
    kept = present if isinstance(present, dict) and "command" in present else {}
    entry = kept | {"command": program(), "args": ["mcp"]}
    given = kept.get("env")
    variables = dict(given) if isinstance(given, dict) else {}
    if home := _chosen_home():
        variables["MEMLANE_HOME"] = home
    else:
        variables.pop("MEMLANE_HOME", None)
    return entry | ({"env": variables} if variables or "env" in entry else {})


def add_server(document: JsonText, made: Made) -> None:
    _set(document, SERVER, server_entry(document.get(SERVER)), made)


def remove_server(document: JsonText, made: Made) -> None:
    if document.get(SERVER) is not None:
        _remove(document, SERVER, made)


def add_hook(document: JsonText, made: Made, client: Client, agent: str) -> None:
    words = [program(), "hook", "session-start", "--agent", agent]
    words += ["--home", home] if (home := _chosen_home()) else []
    command = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
    for name, value in client.hooks_header.items():
        if document.get([name]) is None:
            document.set([name], value)
            made.append([name])
    if ours := _our_hooks(document, client):
        document.set([*ours[0], "command"], command)
        return
    hook = client.hook | {"command": command}
    entry = hook if client.group is None else client.group | {"hooks": [hook]}
    event = ["hooks", client.event]
    _set(document, [*event, len(document.get(event) or ())], entry, made)


def remove_hook(document: JsonText, made: Made, client: Client) -> None:
    for path in reversed(_our_hooks(document, client)):
        is_alone_in_group = client.group is not None and len(document.get(path[:-1])) == 1
        _remove(document, path[:-2] if is_alone_in_group else path, made)
    for name in client.hooks_header:
        if [name] in made and document.get([name]) and not document.get(["hooks"]):
            document.remove([name])


def _chosen_home() -> str | None:
    """Return the home if it has to be spelt out, because agents pass on few variables."""
    chosen = os.environ.get("MEMLANE_HOME") or os.environ.get("XDG_DATA_HOME")
    return str(memlane_home()) if chosen else None


def _our_hooks(document: JsonText, client: Client) -> list[list[Step]]:
    def inside(path: list[Step]) -> list[list[Step]]:
        document.get([*path, 0])  # This raises unless the value is a list or absent.
        entries = enumerate(document.get(path) or ())
        return [[*path, place] for place, entry in entries if isinstance(entry, dict)]

    paths = inside(["hooks", client.event])
    if client.group is not None:
        paths = [path for group in paths for path in inside([*group, "hooks"])]
    return [path for path in paths if is_our_hook(document.get([*path, "command"]))]


def _set(document: JsonText, path: Sequence[Step], value: Any, made: Made) -> None:
    parents = [list(path[:depth]) for depth in range(1, len(path))]
    made += [parent for parent in parents if document.get(parent) is None]
    document.set(path, value)


def _remove(document: JsonText, path: Sequence[Step], made: Made) -> None:
    document.remove(path)
    parent = list(path[:-1])
    if parent and parent in made and not document.get(parent):
        _remove(document, parent, made)
