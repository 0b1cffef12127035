"""Where histories live, and how to tell that one has changed."""

import glob
import os
import stat
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

Stamp = tuple[int, int]  # size in bytes, and the time of the last change in nanoseconds


def file_stamp(path: str) -> Stamp:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise OSError(0, "not a regular file")
    return status.st_size, status.st_mtime_ns


def joint_stamp(path: str, *companions: str) -> Stamp:
    """Return one stamp that changes when the file or any non-empty companion file does."""
    size, changed = file_stamp(path)
    for companion in companions:
        try:
            more, later = file_stamp(companion)
        except OSError:
            continue
        if more:
            size, changed = size + more, max(changed, later)
    return size, changed


def database_stamp(path: str) -> Stamp:
    return joint_stamp(path, f"{path}-wal")


class Place(NamedTuple):
    root: Path
    patterns: tuple[str, ...]
    stamp: Callable[[str], Stamp] = file_stamp
    # A root that holds much else is not watched as a tree: its few patterns are polled.
    polled: bool = False

    def files(self) -> Iterator[tuple[str, Stamp]]:
        for pattern in self.patterns:
            for name in sorted(glob.glob(pattern, root_dir=self.root, include_hidden=True)):
                path = os.path.join(self.root, os.path.normpath(name))
                try:
                    yield path, self.stamp(path)
                except OSError:  # gone since the listing, or not a file
                    continue


class Home:
    """A user's folders, as an environment describes them."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self.environ = environ
        own = environ.get("USERPROFILE") if os.name == "nt" else environ.get("HOME")
        self.path = Path(own or environ.get("HOME") or Path.home()).absolute()

    def expand(self, path: str) -> Path:
        return self.path / path[2:] if path[:2] in ("~", "~/", "~\\") else Path(path).absolute()

    def folder(self, variable: str, default: str | Path) -> Path:
        """The folder that a variable names, or else `default` under the home folder."""
        value = self.environ.get(variable)
        return self.expand(value) if value else self.path / default

    def editor_folders(self, *editors: str) -> list[Path]:
        """The user folders of VS Code and its relatives, in every system's layout."""
        bases = (
            self.folder("XDG_CONFIG_HOME", ".config"),
            self.path / "Library/Application Support",
            self.folder("APPDATA", "AppData/Roaming"),
        )
        return [base / editor / "User" for base in bases for editor in editors]
