"""The backup's place on the disk."""

from pathlib import Path
from typing import IO

from lanes.backup.sealed import MAGIC
from protocol.errors import InvalidInput

# Closing any descriptor of a database would drop all of this process's locks on it.
_DATABASES = ("log.db", "index.db", "bookmarks.db")


def open_backup(path: Path) -> IO[bytes]:
    if not path.is_file() or _is_database(path):
        raise InvalidInput(f"there is no backup at {path}: check the name")
    return path.open("rb")


def require_replaceable(path: Path) -> None:
    """Only an earlier backup, or an empty file, gives way to a backup."""
    if not _is_database(path):
        if not path.exists():
            return
        if path.is_file():
            with path.open("rb") as file:
                if file.read(len(MAGIC)) in (MAGIC, b""):
                    return
    raise InvalidInput(f"{path} is not a memlane backup, and was left alone: give a new file name")


def _is_database(path: Path) -> bool:
    return path.resolve().name.partition("-")[0] in _DATABASES
