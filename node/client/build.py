"""Which code a node runs. The version cannot tell, since two installs of one version may differ."""

import os
import re
from pathlib import Path
from typing import Any

Build = dict[str, Any]  # `root`, `changed` and `version`, as node.json has them

_ROOT = str(Path(__file__).resolve().parents[2])
_PACKAGES = ("protocol", "lanes", "node")


def installed_build() -> Build:
    from importlib.metadata import version  # It is slow to import, and most commands skip it.

    return {"root": _ROOT, "changed": _last_change(), "version": version("memlane")}


def is_from_this_install(running: Build | None) -> bool:
    return running is not None and running["root"] == _ROOT


def is_outdated(running: Build | None) -> bool:
    """Compare a node's code with what is on the disk now. A node of 0.1.0 names no build.

    The code that this process loaded plays no part, so a shim that has run since before an upgrade
    never takes the newer node for an outdated one. Of two installs, only the newer one wins.
    """
    try:
        if running is None:
            return bool(_last_change())
        if is_from_this_install(running):
            return bool(running["changed"] != _last_change())
        return _age(running) < _age(installed_build())
    except (OSError, ImportError):  # This install is being replaced, or has been removed.
        return False


def _age(build: Build) -> tuple[list[int], int]:
    return [*map(int, re.findall(r"\d+", build["version"])[:3])], build["changed"]


def _last_change() -> int:
    latest, folders = 0, [os.path.join(_ROOT, package) for package in _PACKAGES]
    while folders:
        for entry in os.scandir(folders.pop()):
            if entry.name.endswith(".py"):
                latest = max(latest, entry.stat().st_mtime_ns)
            elif entry.is_dir() and entry.name not in ("__pycache__", "static"):
                folders.append(entry.path)
    return latest
