"""One message of the assistant, with the tool calls that join it and what came of them."""

import os
import posixpath
from functools import lru_cache

from msgspec import Struct, field
from msgspec.structs import replace

from lanes.intake.drafts import Attachment, Draft
from lanes.intake.facts import Commit
from node.common.projects import portable
from node.importing.parsing.actions import Action

REFUSED, NOT_RUN = "Refused", "Not run"
_UNDONE = {
    (REFUSED, "Ran"): REFUSED,
    (REFUSED, "Edited"): "Refused edit",
    (REFUSED, "Read"): "Refused read",
    (NOT_RUN, "Ran"): NOT_RUN,
    (NOT_RUN, "Edited"): "Not edited",
    (NOT_RUN, "Read"): "Not read",
}


class Call(Struct, eq=False):
    """One use of a tool. Its result may come many lines later, or never."""

    actions: list[Action]
    line: int
    questions: list[str] = []  # what it asks the person
    step: "Step | None" = None
    commands: dict[str, int] = {}  # each command that has no result yet, and its outcome's number
    undone: str = ""  # REFUSED or NOT_RUN
    is_over: bool = False
    output: list[str] = []  # what a command that is still running has printed
    was_typed_into: bool = False  # so its output may be that of any other command


class Step(Struct, eq=False):
    """The assistant's latest words and actions, which further actions may still join."""

    record: str | None
    time: int | None
    position: int
    line: int  # the latest that added to it
    draft: Draft | None = None  # set once the step has words, or has ended without any
    words: str = ""
    lines: dict[str, list[Call]] = field(default_factory=dict)
    files: dict[str, list[Call]] = field(default_factory=dict)
    commits: list[Commit] = []
    pull_requests: list[str] = []
    attachments: list[Attachment] = []
    commands: int = 0
    revision: int = 0
    # Shard ids depend on where steps end, which these decide. They ignore nested calls.
    first: Action | None = None  # the first action, which identifies a step with no words or id
    size: int = 0  # an upper bound on the length of the step's text
    counted: set[str] = field(default_factory=set)

    def update_draft(self) -> None:
        if not (draft := self.draft):
            return
        lines = "\n".join(_as_it_went(line, calls) for line, calls in self.lines.items())
        draft.body = f"{self.words}\n\n{lines}" if self.words and lines else self.words or lines
        draft.revision, draft.attachments = self.revision, tuple(self.attachments)
        if self.files or self.commits or self.pull_requests:
            draft.facts = replace(
                draft.facts,
                files=tuple(p for p, calls in self.files.items() if not _all_undone(calls)),
                commits=tuple(self.commits),
                pull_requests=tuple(self.pull_requests),
            )


def project_path(path: str, folder: str, launch_folder: str) -> str:
    """Spell a file's path from its project's root, or in full if it lies elsewhere."""
    path = portable(path)
    if not path.startswith(("/", "~")) and path[1:2] != ":":
        path = posixpath.join(portable(folder), path)
    path = posixpath.normpath(path)
    for root in (_repository(folder), portable(launch_folder), portable(folder)):
        if root and path.startswith(f"{root}/"):
            return path[len(root) + 1 :]
    return path


@lru_cache(maxsize=256)
def _repository(folder: str) -> str:
    folder, home = portable(folder), portable(os.path.expanduser("~"))
    while os.path.isabs(folder) and folder != home:
        if os.path.exists(f"{folder}/.git"):
            return folder
        folder = folder.rpartition("/")[0]
    return ""


def _all_undone(calls: list[Call]) -> bool:
    return all(call.undone for call in calls)


def _as_it_went(line: str, calls: list[Call]) -> str:
    if not calls[0].undone or not _all_undone(calls):
        return line
    verb, _, rest = line.partition(":")
    return f"{_UNDONE[calls[-1].undone, verb]}:{rest}"
