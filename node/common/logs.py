"""The node's log, which never holds memory text."""

import logging
import os
import shutil
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

LOG_BYTES = 4 << 20


class _Formatter(logging.Formatter):
    def formatException(self, exc_info: Any) -> str:
        """Where and what kind, without the message: a library may quote its input there."""
        kind, _, trace = exc_info
        return "".join(traceback.format_tb(trace)) + getattr(kind, "__name__", "")


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.raiseExceptions = False  # a full disk must not turn each line into a traceback
    for package in ("node", "lanes"):
        logging.getLogger(package).setLevel(logging.INFO)
    # Strangers could otherwise fill the disk with malformed requests.
    logging.getLogger("aiohttp.server").setLevel(logging.CRITICAL)


class LogFile:
    """Rotates node.log, if a command or a service manager made it this process's output.

    A crash in a library writes to the descriptors directly, so those are what is redirected.
    """

    def __init__(self, home: Path) -> None:
        self._path, self._previous = home / "node.log", home / "node.log.1"
        self._descriptors = [number for number in (1, 2) if self._is_open_as(number)]

    def rotate(self) -> None:
        """Start a new file if the present one is full, or has been moved or deleted."""
        if not self._descriptors:
            return
        if self._is_open_as(self._descriptors[0]):
            if os.fstat(self._descriptors[0]).st_size <= LOG_BYTES:
                return
            if os.name == "nt":  # It cannot rename a file that is open, here and in memlane.exe.
                shutil.copyfile(self._path, self._previous)
                os.ftruncate(self._descriptors[0], 0)
                os.lseek(self._descriptors[0], 0, os.SEEK_SET)
                return
            self._path.replace(self._previous)
        elif not self._path.with_name("node.json").exists():
            return  # The whole home may be on its way out, and a new file would be in the way.
        fresh = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        for number in self._descriptors:
            os.dup2(fresh, number)
        os.close(fresh)

    def _is_open_as(self, descriptor: int) -> bool:
        with suppress(OSError):
            return os.path.samestat(os.fstat(descriptor), self._path.stat())
        return False
