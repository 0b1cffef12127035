"""The work that the importer hands to a thread or a process, and the batches that come back."""

from typing import Literal

from msgspec import Struct

from lanes.intake.drafts import Prepared
from node.common.projects import Folder
from node.importing.parsing.places import Stamp
from node.importing.types import ImportSettings, Problem


class SecretAt(Struct, array_like=True, gc=False):
    """Where a secret stands in a history file, and the rule that found it."""

    offset: int
    size: int
    is_escaped: bool  # It is written as in a JSON string.
    rule: str


class Mark(Struct, array_like=True, gc=False):
    """The bookmark of one history file."""

    tool: str
    stamp: Stamp = (0, 0)
    state: bytes = b""  # where the source stopped reading, in the source's own format
    messages: int = 0
    redactions: int = 0
    not_understood: bool = False
    # Set where something was left out, so that the file is read again under other rules.
    rules: str = ""
    # This is false in the bookmarks of release 0.1.0. Their files are read once more, which adds
    # outcomes and all else that it left out, and gives a project without a remote its own domain.
    is_current: bool = False
    failure: str = ""  # This says why the latest pass did not reach the file's end.
    failures: int = 0  # This many passes in a row have failed.
    secrets: dict[str, list[SecretAt]] = {}  # for each thread in which any was typed


class Task(Struct, array_like=True, gc=False):
    kind: Literal["history", "file", "url", "rows"]
    target: str  # a path, a URL, or the rows themselves
    size: int = 0  # bytes to read
    stamp: Stamp = (0, 0)
    mark: Mark | None = None  # for a history file, where the last pass stopped
    first_line: int = 1
    is_upgrade: bool = False  # Release 0.1.0 has read this file.
    warning: str = ""  # something to tell the user, found while the task was planned

    @property
    def is_whole(self) -> bool:
        """Whether it has no earlier pass to go on from."""
        return not (self.mark and self.mark.state)


class Outlined(Struct, array_like=True, gc=False):
    """A message without its text."""

    fingerprints: list[bytes]  # of its parts, and then of its attachments
    time: int  # 0 if it is only an estimate
    is_spoken: bool


class Outline(Struct):
    """One thread of one file. Threads are given by their `session_keys`."""

    thread: bytes
    parent: bytes = b""
    messages: list[Outlined] = []


class Job(Struct):
    tasks: list[Task]
    settings: ImportSettings
    environ: dict[str, str]
    folders: dict[str, Folder]
    outlining: bool = False  # The batches are to hold outlines, and no shards.


class Batch(Struct):
    """Shards to store, and bookmarks to save once this and all earlier batches are stored."""

    shards: list[Prepared] = []
    outlines: list[Outline] = []
    marks: dict[str, Mark] = {}
    folders: dict[str, Folder] = {}
    renamed: dict[str, str] = {}  # from a project's old domain to its new one
    problems: list[Problem] = []
    warnings: list[str] = []
    skipped: int = 0
    excluded: int = 0
    finished: list[tuple[str, bool]] = []  # of each task: its tool, and whether it was understood
    failure: Problem | None = None  # the latest task that could not be read to its end
    done: int = 0  # how many of the job's bytes have been read
