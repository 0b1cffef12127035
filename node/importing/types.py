"""What the importer asks of the node, and what it answers."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from lanes.intake.drafts import Prepared
from lanes.shards.results import Status
from lanes.shards.withdrawing import Withdrawn
from node.common.settings import Outcomes
from protocol.errors import MemlaneError

PROBLEMS = 50  # the most that a report lists; `skipped` counts them all


class Withdrawals(Protocol):
    async def so_far(self) -> Withdrawn:
        """Return all that has been forgotten, retracted, redacted or made private, in any lane."""

    async def ever_stored(self, fingerprints: Sequence[bytes]) -> set[bytes]:
        """Return those of which any lane has an entry, if only a tombstone."""


class Sink(Protocol):
    @property
    def withdrawals(self) -> Withdrawals: ...

    async def store(
        self, shards: Sequence[Prepared], lane: str, revive: bool = False
    ) -> Sequence[Status]:
        """Store the shards, and with `revive` forgotten ones too. They are on disk on return."""

    async def bookmarks(self) -> dict[str, bytes]:
        """Return the saved bookmarks. If they are lost, the next scan only takes longer."""

    async def save_bookmarks(self, changed: Mapping[str, bytes | None]) -> None:
        """Save the changed bookmarks. A value of None removes one."""


class ImportSettings(Struct, frozen=True):
    exclude_tools: tuple[str, ...] = ()
    exclude_projects: tuple[str, ...] = ()  # names or domains, or globs of them
    exclude_paths: tuple[str, ...] = ()  # of transcripts or working directories: globs or prefixes
    redact_patterns: tuple[str, ...] = ()
    outcomes: Outcomes = "all"


class Paused(MemlaneError):
    """Nothing may be imported, because the settings cannot be read."""


class Policy(Protocol):
    """What keeps an importer's settings up to date."""

    async def import_settings(self) -> ImportSettings:
        """Return the settings as they are now, or raise `Paused`."""

    async def note_renames(self, renamed: Mapping[str, str]) -> None:
        """Record the new domain of each project that has gained or changed its remote."""


class Problem(Struct):
    """Something that could not be read. It never quotes the text."""

    file: str
    line: int  # 0 where it concerns no one line
    message: str


class ToolCounts(Struct):
    found: int = 0  # files
    imported: int = 0  # shards created
    would_import: int = 0  # in a dry run: shards in the parts of files not yet scanned
    not_understood: int = 0  # files that yield nothing, because they are broken or of a new shape


class Report(Struct):
    created: int = 0
    duplicate: int = 0
    forgotten: int = 0
    skipped: int = 0  # lines, rows and files that could not be read
    excluded: int = 0  # messages that the settings keep out
    redactions: int = 0
    private: int = 0  # private spans that were left out
    tools: dict[str, ToolCounts] = {}
    problems: list[Problem] = []
    warnings: list[str] = []

    def tool(self, name: str) -> ToolCounts:
        return self.tools.setdefault(name, ToolCounts())


class ToolSummary(Struct):
    """A tool's history as the latest scan found it."""

    found: int = 0  # files
    imported: int = 0  # messages in them
    redactions: int = 0
    not_understood: int = 0
    not_understood_files: list[str] = []  # the first few


class Progress(Struct):
    label: str
    done: int  # bytes
    total: int
