"""The work that the importer hands to a thread or a process, and the batches that come back."""

from typing import Literal

from msgspec import Struct

from lanes.intake.drafts import Prepared
from node.importing.parsing.places import Stamp
from node.importing.types import ImportSettings, Problem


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


class Task(Struct, array_like=True, gc=False):
    kind: Literal["history", "file", "url", "rows"]
    target: str  # a path, a URL, or the rows themselves
    size: int = 0  # bytes to read
    stamp: Stamp = (0, 0)
    mark: Mark | None = None  # for a history file, where the last pass stopped
    first_line: int = 1
    warning: str = ""  # something to tell the user, found while the task was planned


class Job(Struct):
    tasks: list[Task]
    lane: str  # if empty, the routes in the settings choose the lane
    settings: ImportSettings
    environ: dict[str, str]
    projects: dict[str, str]


class Batch(Struct):
    """Shards to store, and bookmarks to save once this and all earlier batches are stored."""

    shards: dict[str, list[Prepared]] = {}  # by lane
    marks: dict[str, Mark] = {}
    projects: dict[str, str] = {}
    problems: list[Problem] = []
    warnings: list[str] = []
    skipped: int = 0
    excluded: int = 0
    finished: list[tuple[str, bool]] = []  # of each task: its tool, and whether it was understood
    failure: Problem | None = None  # the latest task that could not be read to its end
    done: int = 0  # how many of the job's bytes have been read
