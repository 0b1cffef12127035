"""Where each agent keeps its settings. A hook imports this, so it stays light."""

import os
import sys
from pathlib import Path

VSCODE_HOOKS = "~/.vscode/memlane-hooks.json"  # VS Code takes no absolute path for this.


def chosen(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().absolute() if value else None


def in_home(variable: str, name: str) -> Path:
    return chosen(variable) or Path.home() / name


def xdg_settings() -> Path:
    return in_home("XDG_CONFIG_HOME", ".config")


def desktop_settings() -> Path:
    """Return the folder in which Electron's apps keep their settings."""
    if sys.platform == "win32":
        return in_home("APPDATA", "AppData/Roaming")
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support"
    return xdg_settings()


def hooks_file(agent: str) -> Path:
    """Return the file of hooks of an agent that shares its hooks, or runs another agent's."""
    return {
        "claude-code": in_home("CLAUDE_CONFIG_DIR", ".claude") / "settings.json",
        "cursor": in_home("CURSOR_CONFIG_DIR", ".cursor") / "hooks.json",
        "vscode": Path(VSCODE_HOOKS).expanduser(),
    }[agent]
