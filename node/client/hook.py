"""The session-start hook. Whatever goes wrong, the agent starts on time and without it."""

import json
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NoReturn

from node.client.launcher import connect, renew_in_background
from node.common.home import memlane_home

PATIENCE = 2.0  # The hook takes at most this many seconds, which is enough to start the node.
_INPUT_SECONDS = 0.2  # An agent has written its event before Python has started.
_INPUT_BYTES = 1 << 20


def run_and_exit(arguments: Sequence[str]) -> NoReturn:
    """Print the briefing, and exit without waiting for threads that are stuck on stdin or the node.

    Unknown arguments are ignored: some agents take a usage error's exit code as an order to stop.
    """
    options = dict(pairwise(arguments))
    try:
        if home := options.get("--home"):
            os.environ["MEMLANE_HOME"] = home
        if output := _within(PATIENCE, lambda: _output(options.get("--agent", ""))):
            os.write(1, json.dumps(output, ensure_ascii=False).encode() + b"\n")
    finally:
        os._exit(0)


def _output(agent: str) -> dict[str, Any] | None:
    event = _within(_INPUT_SECONDS, _read_event) or {}
    in_cursor = agent == "cursor" or "cursor_version" in event or "workspace_roots" in event
    if in_cursor and agent == "claude-code" and _cursor_has_its_own_hook():
        return None  # Cursor runs Claude Code's hooks as well as its own
    client = connect(memlane_home(), renew=False)
    try:
        text = client.call("session_start", cwd=_folder(event))["text"]
    finally:
        renew_in_background(client)
    if not text:
        return None
    if in_cursor:
        return {"additional_context": text}
    return {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}}


def _read_event() -> dict[str, Any] | None:
    """Return the event as soon as its JSON is whole, since stdin may be left open."""
    data = b""
    while len(data) < _INPUT_BYTES and not os.isatty(0) and (chunk := os.read(0, _INPUT_BYTES)):
        data += chunk
        with suppress(ValueError):
            return event if isinstance(event := json.loads(data), dict) else None
    return None


def _folder(event: dict[str, Any]) -> str:
    match event:
        case {"workspace_roots": [str(root), *_]} | {"cwd": str(root)} if root:
            return os.path.abspath(root)
    return os.environ.get("CLAUDE_PROJECT_DIR") or os.getcwd()


def _cursor_has_its_own_hook() -> bool:
    from node.client.connect.clients import CLIENTS, is_our_hook

    hooks = CLIENTS["cursor"]().hooks
    return hooks.is_file() and is_our_hook(hooks.read_text("utf-8", "replace"))


def _within(seconds: float, work: Callable[[], dict[str, Any] | None]) -> dict[str, Any] | None:
    results = []

    def attempt() -> None:
        with suppress(Exception):
            results.append(work())

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(seconds)
    return results[0] if results else None
