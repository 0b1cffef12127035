"""A node's tie to its home: node.json says where the node is, and the node ends with the home."""

import json
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from lanes.system.files import write_private

logger = logging.getLogger(__name__)

CHECK_SECONDS = 0.5


class Residence:
    """Make this while holding the node's lock. Every method touches the disk."""

    def __init__(self, home: Path) -> None:
        self._lock, self._file = home / "node.lock", home / "node.json"
        # The lock's file stays open, so no other file can be given its inode.
        self._locked = self._lock.stat()
        self._content = b""
        self._was_wrong = False
        self.withdraw()  # A node that crashed has left its own.

    def publish(self, info: dict[str, Any]) -> None:
        self._content = json.dumps(info | {"lock": self._locked.st_ino}).encode()
        self._write()

    def withdraw(self) -> None:
        self._end_if_evicted()
        try:
            self._file.unlink(missing_ok=True)
        except PermissionError:  # Windows keeps a file that a client has open.
            self._file.write_bytes(b"")

    def check(self) -> None:
        self._end_if_evicted()
        is_wrong = True
        with suppress(OSError):
            is_wrong = self._file.read_bytes() != self._content
        # A file that was written at first sight could land in a home that is being deleted.
        if is_wrong and self._was_wrong:
            self._write()
            logger.warning("node.json was missing or wrong, and has been written again")
            is_wrong = False
        self._was_wrong = is_wrong

    def _write(self) -> None:
        if os.name == "nt":
            # A file that a client has open cannot be replaced. One that reads half tries again.
            self._file.write_bytes(self._content)
        else:
            write_private(self._file, self._content)

    def _end_if_evicted(self) -> None:
        """An orderly stop would write to paths that may be another node's by now, and the log is
        safe against a crash. The status is 0, so that no service manager makes the home again."""
        with suppress(FileNotFoundError, NotADirectoryError):
            if os.path.samestat(self._lock.stat(), self._locked):
                return
        logger.warning("stopped, because %s was deleted or replaced", self._lock)
        os._exit(0)
