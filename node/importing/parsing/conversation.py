"""Turns what was said and done in one thread into drafts."""

import hashlib
import unicodedata
from collections.abc import Callable, Sequence

from msgspec import Struct, field

from lanes.intake.drafts import Draft
from lanes.intake.redaction.parts import PART_CHARS
from node.importing.parsing.actions import (
    Action,
    Input,
    action_line,
    action_name,
    actions,
    line_size,
)
from node.importing.parsing.decoding import cut, text_of
from node.importing.parsing.reading import Reading

USER, ASSISTANT = "user", "assistant"
ACTION_LINES = 20  # once a message has this many, later actions start another
_RECALL = "memlane-recall"
_UNSPOKEN = frozenset(
    ("tool_result", "tool-result", "thinking", "redacted_thinking", "reasoning", "image", "file")
)


class Context(Struct):
    """What earlier records said about the later ones. It is saved, so it holds no message text."""

    thread: str = ""
    folder: str = ""
    remote: str = ""
    branch: str = ""
    time: int | None = None  # the latest time seen, which is used for a message that has none
    scope: str = ""  # repeats of a text are counted within this, or if it is empty, the thread
    occurrences: dict[str, tuple[int, int]] = field(default_factory=dict)
    is_copy: bool = False  # the current turn was copied from another tool's chat


class Block(Struct, gc=False):
    """One piece of a message, in the form that most tools share."""

    type: str | None = None
    text: object = None
    name: str | None = None
    input: Input = None
    toolName: str | None = None
    args: Input = None


Content = str | list[Block | str] | None


class Step(Struct):
    """The assistant's latest words and actions, which further actions may still join."""

    record: str | None
    time: int | None
    position: int
    first: Action | None = None  # the first action, which identifies a step with no words or id
    size: int = 0  # an upper bound on the length of the step's text
    lines: dict[str, None] = field(default_factory=dict)
    draft: Draft | None = None  # set once the assistant has said something
    words: str = ""


class Conversation:
    """Collects one thread's messages as drafts.

    The assistant's actions are appended to its previous message, or to its next one if the turn
    opens with actions. A message therefore only grows. The lane keeps the longest copy of each, so
    a file that is read piece by piece yields the same shards as one that is read whole.
    """

    def __init__(self, reading: Reading, context: Context, source: str = "") -> None:
        self.reading = reading
        self.context = context
        self.drafts: list[Draft] = []
        self.step: Step | None = None
        self.position = 0
        self.estimated = False  # set while the times given are not to be trusted
        self._source = source or f"{reading.tool}:{reading.path.name}"

    def said(
        self, role: str, text: str, record: str | None, time: int | None, known_by: str = ""
    ) -> None:
        """Add a message. Without a `record` it is known by its text and how often that came.

        Give a `record` only if every shape in which the tool keeps this message has the same one.
        `known_by` is the text that identifies the message, where that is not all of `text`.
        """
        text = without_recall(text).strip()
        if not text:
            return
        if self.step and (role != ASSISTANT or self.step.draft):
            self.end_turn()
        position, self.position = self.position, self.position + 1
        draft = self._add(
            role, text, record or self._identify(role, known_by or text, position), time, position
        )
        if role == ASSISTANT and draft:
            step = self.step = self.step or Step(record, time, position)
            step.draft, step.words = draft, text
            step.size += len(text) + 1
            if step.lines:
                draft.body = "\n".join((text, "", *step.lines))

    def did(self, done: Sequence[Action], record: str | None, time: int | None) -> None:
        if not done or self.reading.locate(self.context.folder, self.context.remote) is None:
            return
        done = done[: 2 * ACTION_LINES]
        size = sum(map(line_size, done))
        # Growing past one part would move the cut between parts.
        if self.step and self.step.draft and self.step.size + size > PART_CHARS:
            self.end_turn()
        if not self.step:
            self.step = Step(record, time, self.position, done[0])
            self.position += 1
        step = self.step
        step.size += size
        step.lines.update((action_line(action, self.context.folder), None) for action in done)
        if step.draft:
            step.draft.body = "\n".join((step.words, "", *step.lines))
        if len(step.lines) >= ACTION_LINES:
            self.end_turn()

    def end_turn(self) -> None:
        """Close the current step. If it has only actions, they become a message of their own."""
        step, self.step = self.step, None
        if step and step.first and not step.draft:
            record = step.record and f"{step.record}/did"
            record = record or self._identify("did", action_name(step.first), step.position)
            self._add(ASSISTANT, "\n".join(step.lines), record, step.time, step.position)

    def message(
        self,
        role: str,
        content: Content,
        record: str | None,
        time: int | None,
        clean: Callable[[str], str] = str,
    ) -> None:
        """Add the text and the tool calls of a message made of blocks."""
        texts: list[str] = []
        done: list[Action] = []
        for block in content if isinstance(content, list) else [content or ""]:
            if isinstance(block, str):
                texts.append(clean(block))
            elif block.type == "text":
                texts.append(clean(text_of(block.text)))
            elif block.type in ("tool_use", "tool-call"):
                done += actions(block.name or block.toolName, block.input or block.args)
            elif block.type not in _UNSPOKEN:
                self.reading.strange += 1
        if texts:
            self.said(role, "\n\n".join(filter(str.strip, texts)), record, time)
        if done:
            self.did(done, record, time)

    def _identify(self, role: str, text: str, position: int) -> str:
        context, digest = self.context, text_digest(f"{role}:{text}")
        count, latest = context.occurrences.get(digest[:8], (0, -1))
        count += position != latest  # a line that is read again does not count twice
        context.occurrences[digest[:8]] = count, position
        return f"{context.scope or context.thread}/{digest}/{count}"

    def _add(
        self, role: str, body: str, record: str, time: int | None, position: int
    ) -> Draft | None:
        context, reading = self.context, self.reading
        context.time = time or context.time
        project = reading.locate(context.folder, context.remote)
        if project is None:
            reading.excluded += 1
            return None
        draft = Draft(
            body,
            title=reading.tool,  # titles are not encrypted, so this one must not name the project
            kind="import",
            domain=project.domain,
            project=project.name,
            source=self._source,
            thread=context.thread,
            position=position,
            role=role,
            agent=reading.tool,
            branch=context.branch,
            event_time=context.time or reading.modified or None,
            estimated=self.estimated or time is None,
            record=record,
        )
        # A copy is skipped only here, so that it counts towards later messages' ids as it used to.
        if context.is_copy == reading.copies:
            self.drafts.append(draft)
        return draft


def text_digest(text: str) -> str:
    """Hash a text for use in shard ids, so this must never change.

    White space is ignored, because each file format joins a message's pieces in its own way.
    """
    bare = "".join(unicodedata.normalize("NFC", text).split())
    return hashlib.blake2b(bare.encode(), digest_size=8).hexdigest()


def without_recall(text: str) -> str:
    """Remove the blocks that memlane's recall injected, even one whose closing tag was lost."""
    if _RECALL not in text:
        return text
    return f"\n{cut(text, _RECALL)}".partition(f"\n<{_RECALL}")[0]
