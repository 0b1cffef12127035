"""Starting a process that outlives this one, its terminal and the agent that ran it."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any


def spawn_detached(
    command: Sequence[str],
    home: Path,
    output: IO[bytes] | int = subprocess.DEVNULL,
    variables: Mapping[str, str] | None = None,
) -> "subprocess.Popen[bytes]":
    """It runs in the home, because Windows cannot delete a folder that a process is in."""
    options: dict[str, Any] = {
        "cwd": home,
        "env": {**os.environ, **(variables or {}), "MEMLANE_HOME": str(home)},
        "stdin": subprocess.DEVNULL,
        "stdout": output,
        "stderr": output,
    }
    if sys.platform == "win32":
        # It gets a hidden console. With none, memlane.exe would open a window for its Python.
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        # An agent may keep its children in a job that ends with it, and may forbid leaving that.
        with suppress(PermissionError):
            leaving = flags | subprocess.CREATE_BREAKAWAY_FROM_JOB
            return subprocess.Popen(command, creationflags=leaving, **options)
        return subprocess.Popen(command, creationflags=flags, **options)
    return subprocess.Popen(command, start_new_session=True, **options)
