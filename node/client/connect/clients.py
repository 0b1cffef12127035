"""Where each coding agent keeps its settings, and how a hook is written there."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

HOOK_SECONDS = 5
_OUR_HOOK = re.compile(r"""memlane(?:\.exe)?\\?["']? hook session-start""", re.IGNORECASE)


class Client(NamedTuple):
    program: str
    folder: Path
    servers: Path
    hooks: Path
    event: str = "SessionStart"
    # Some agents want each hook inside a group, which has these fields.
    group: dict[str, Any] | None = None
    hook: dict[str, Any] = {"type": "command", "timeout": HOOK_SECONDS}
    hooks_header: dict[str, Any] = {}  # A file of hooks must also have these fields.
    allows_comments: bool = False
    next_step: str = ""


def is_our_hook(command: object) -> bool:
    return isinstance(command, str) and _OUR_HOOK.search(command) is not None


def _chosen(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().absolute() if value else None


def _claude_code() -> Client:
    chosen = _chosen("CLAUDE_CONFIG_DIR")
    folder = chosen or Path.home() / ".claude"
    servers = (chosen or Path.home()) / ".claude.json"
    return Client("claude", folder, servers, folder / "settings.json", group={})


def _codex() -> Client:
    folder = _chosen("CODEX_HOME") or Path.home() / ".codex"
    files = (folder / "config.toml", folder / "hooks.json")
    trust = "Codex runs a new hook only once you have trusted it in /hooks."
    return Client("codex", folder, *files, group={}, next_step=trust)


def _gemini_cli() -> Client:
    folder = (_chosen("GEMINI_CLI_HOME") or Path.home()) / ".gemini"
    settings = folder / "settings.json"
    hook = {"name": "memlane", "type": "command", "timeout": HOOK_SECONDS * 1000}
    return Client(
        "gemini",
        folder,
        settings,
        settings,
        group={"matcher": "*"},
        hook=hook,
        allows_comments=True,
    )


def _cursor() -> Client:
    folder = _chosen("CURSOR_CONFIG_DIR") or Path.home() / ".cursor"
    files = (folder / "mcp.json", folder / "hooks.json")
    return Client(
        "cursor",
        folder,
        *files,
        event="sessionStart",
        hook={},
        hooks_header={"version": 1},
        allows_comments=True,
    )


CLIENTS: dict[str, Callable[[], Client]] = {
    "claude-code": _claude_code,
    "codex": _codex,
    "gemini-cli": _gemini_cli,
    "cursor": _cursor,
}
