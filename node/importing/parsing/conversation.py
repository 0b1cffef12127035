"""Turns what was said and done in one thread into drafts."""

import hashlib
import unicodedata
from collections.abc import Callable, Sequence

from msgspec import Raw, Struct, field

from lanes.intake import facts
from lanes.intake.drafts import Attachment, Draft, Result
from lanes.intake.facts import Facts
from lanes.intake.redaction.parts import PART_CHARS
from lanes.intake.redaction.private import private_spans
from node.importing.parsing.actions import (
    LINE_CHARS,
    Action,
    Input,
    action_line,
    action_name,
    actions,
    line_size,
    questions,
)
from node.importing.parsing.commits import commits_made, pull_requests_made, written
from node.importing.parsing.decoding import text_of
from node.importing.parsing.reading import Reading
from node.importing.parsing.steps import NOT_RUN, Call, Step, project_path
from node.importing.parsing.tally import Tally
from node.importing.parsing.words import (
    form_of,
    without_preambles,
    without_recall,
    without_thinking,
)

USER, ASSISTANT = "user", "assistant"
ACTION_LINES = 20  # once a message has this many, later actions start another
AWAITED_LINES = 500  # a result that has not come by then never will
_UNSPOKEN = ("result", "thinking", "reasoning", "image", "file", "document", "_use", "_reference")


class Context(Struct):
    """What earlier records said about the later ones. It is saved, so it holds no message text.

    A checkpoint is a shallow copy, so a field's value is replaced and never changed in place.
    """

    thread: str = ""
    folder: str = ""
    remote: str = ""
    branch: str = ""
    time: int | None = None  # the latest time seen, which is used for a message that has none
    scope: str = ""  # repeats of a text are counted within this, or if it is empty, the thread
    is_copy: bool = False  # the current turn was copied from another tool's chat
    launch_folder: str = ""  # the working directory of the first message
    is_subagent: bool = False
    parent: str = ""  # the thread that started this subagent
    # Output, titles and recaps may repeat what a prompt marked as private, without its tags.
    is_private_turn: bool = False
    has_private_turn: bool = False
    titles: dict[str, str] = field(default_factory=dict)  # for each form, the latest one's digest


class Block(Struct, gc=False):
    """One piece of a message, in the form that most tools share."""

    type: str | None = None
    text: object = None
    name: str | None = None
    input: Input = None
    toolName: str | None = None
    args: Input = None
    id: object = None
    toolCallId: object = None
    tool_use_id: object = None
    is_error: object = None
    # Results are most of a history's bytes, so they are decoded only where they are needed.
    content: Raw = Raw()
    result: Raw = Raw()


Content = str | list[Block | str] | None


class Held(Struct):
    """A text that a reader cannot place until it has seen what follows."""

    text: str
    line: int
    time: int | None = None
    released: int | None = None  # when a queued prompt left the queue
    starts_turn: bool = False  # it left the queue to become a message of its own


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
        self.line = 0  # set for files that are read piece by piece
        self.pending: dict[str, Call] = {}  # by the id that the result will name, oldest first
        self.held: dict[str, Held] = {}
        self.estimated = False  # set while the times given are not to be trusted
        self.tally = Tally()  # of the texts that identify messages, within the context's scope
        # This is called when a step has ended to which the current line added nothing.
        self.on_step_end: Callable[[], None] = lambda: None
        self._source = source or f"{reading.tool}:{reading.path.name}"

    def said(
        self,
        role: str,
        text: str,
        record: str | None,
        time: int | None,
        known_by: str = "",
        own_words: Callable[[str], str] = str,
    ) -> None:
        """Add a message. Without a `record` it is known by its text and how often that came.

        Give a `record` only if every shape in which the tool keeps this message has the same one.
        `known_by` is the text that identifies the message, where that is not all of `text`.
        Shard ids depend on `text`, so anything further that must be left out goes by `own_words`.
        """
        text = without_recall(text).strip()
        if not text:
            return
        if self.step and (role != ASSISTANT or self.step.draft):
            self.end_turn()
        position, self.position = self.position, self.position + 1
        identity = record or self._identify(role, known_by or text)
        kept = (without_thinking if role == ASSISTANT else without_preambles)(own_words(text))
        if role == USER and not kept:
            if self.reading.copies and (draft := self._draft(role, text, identity, time, position)):
                draft.spoken = len(text)
                self.drafts.append(draft)
            return
        if role == USER:
            self.context.is_private_turn = False
        form = form_of(kept) if role == USER else ""
        if not (draft := self._add(role, kept, identity, time, position, form)):
            return
        draft.revision, draft.spoken = int(kept != text), len(text)
        if role == ASSISTANT:
            step = self.step = self.step or Step(record, time, position, self.line)
            step.draft, step.words, step.line = draft, kept, self.line
            step.size += len(text) + 1
            step.revision += draft.revision
            if step.lines:
                step.update_draft()

    def aside(
        self, role: str, text: str, record: str, time: int | None, form: str = ""
    ) -> Draft | None:
        """Add words that came amid the assistant's work. Later actions still join its last step."""
        text = without_recall(text).strip()
        return self._add(role, text, record, time, self.position, form) if text else None

    def planned(self, plan: str, time: int | None) -> None:
        self.aside(ASSISTANT, plan, f"plan/{text_digest(plan)}", time, facts.PLAN)

    def answered(self, asked: Sequence[tuple[str, str]], record: str, time: int | None) -> None:
        """Add the person's answers, each under its question, without which it means little."""
        pairs = [f"Asked: {question}\nAnswer: {answer}" for question, answer in asked if answer]
        self.aside(USER, "\n\n".join(pairs), f"{record}/answer", time, facts.ANSWER)

    def corrected(self, words: str, record: str, time: int | None) -> None:
        self.aside(USER, words, f"{record}/correction", time, facts.CORRECTION)

    def recapped(self, recap: str, record: str, time: int | None) -> None:
        if not self.context.has_private_turn and (
            draft := self.aside(ASSISTANT, recap, record, time)
        ):
            draft.kind = facts.RECAP

    def titled(self, title: object, form: str = "") -> None:
        """Add the session's title, dated by the latest message so that a later title wins."""
        context, text = self.context, without_thinking(text_of(title))
        digest = text_digest(text)
        if context.is_subagent or context.has_private_turn or context.titles.get(form) == digest:
            return
        context.titles = {**context.titles, form: digest}
        role, record = USER if form else ASSISTANT, f"{context.thread}/title{form}/{digest}"
        if draft := self.aside(role, text, record, None, form):
            draft.kind = facts.TITLE

    def with_title(self, title: object, form: str = "") -> list[Draft]:
        """Return the drafts of a conversation that was read whole, after its title's."""
        if not (count := len(self.drafts)):
            return []
        self.position = 0
        self.titled(title, form)
        # The title goes first, because only the last draft may grow without all being sent again.
        return self.drafts[count:] + self.drafts[:count]

    def call(self, tool: str | None, given: Input, key: object = None) -> Call:
        """Describe a tool call for `did`. Give a `key` if its result is in a later record."""
        call = Call(actions(tool, given), self.line, questions(tool, given))
        if isinstance(key, str) and (call.actions or call.questions):
            self.pending.pop(key, None)
            self.pending[key] = call
        return call

    def did(
        self, calls: Sequence[Call], record: str | None, time: int | None, nested: bool = False
    ) -> None:
        """Add calls to the current step. `nested` ones were made by a script, not by the model."""
        context = self.context
        done = [(call, action) for call in calls for action in call.actions]
        if not done or self.reading.locate(context.folder, context.remote) is None:
            return
        shown = [(call, action, action_line(action, context.folder)) for call, action in done]
        del shown[2 * ACTION_LINES :]
        size = sum(line_size(action) for _, action, _ in shown)
        # Growing past one part would move the cut between parts.
        if (step := self.step) and step.draft and not (nested and step.counted):
            used = len(step.draft.body) if nested else step.size
            if used + size > PART_CHARS:
                self.end_turn()
        if not self.step:
            self.step = Step(record, time, self.position, self.line)
            self.position += 1
        step = self.step
        step.line = self.line
        for call, _, line in shown:
            tries = step.lines.setdefault(line, [])
            # A new try corrects a line such as `Not run:`, and makes it shorter.
            step.revision += bool(tries) and all(each.undone for each in tries)
            tries.append(call)
        if not nested:
            step.first, step.size = step.first or done[0][1], step.size + size
            step.counted.update(line for _, _, line in shown)
        for call, action in done:
            self._note(step, call, action)
        step.update_draft()
        if len(step.counted or step.lines) >= ACTION_LINES:
            self.end_turn()

    def ended(self, call: Call | None, result: Result, command: str = "") -> None:
        """Note how a call went. Name the `command` if the call ran several."""
        if not call or call.is_over:
            return
        if result.failed and not call.commands:  # a failed edit or read did not happen
            self.undone(call, NOT_RUN)
            return
        command = command or next(iter(call.commands), "")
        number, step = call.commands.pop(command, None), call.step
        call.is_over = not call.commands
        if number is None or not step or private_spans(command, unclosed=True):
            return
        commits, opened = commits_made(command, result), pull_requests_made(command, result)
        step.commits += commits
        step.pull_requests += opened
        step.revision += bool(commits or opened)
        wanted = self.reading.outcomes
        if not self.context.is_private_turn and (
            wanted == "all" or (wanted == "failures" and result.failed)
        ):
            step.attachments.append(Attachment(number, command, result))
        step.update_draft()

    def undone(self, call: Call | None, why: str) -> None:
        """Note that a call was REFUSED by the person, or was NOT_RUN for another reason."""
        if call and not call.is_over:
            call.undone, call.is_over = why, True
            if call.step:
                call.step.revision += 1
                call.step.update_draft()

    def is_awaiting(self) -> bool:
        """Give up on what has waited too long, and say whether a call still awaits its result."""
        oldest = self.line - AWAITED_LINES
        if self.held:
            self.held = {key: held for key, held in self.held.items() if held.line > oldest}
        while self.pending:
            key, call = next(iter(self.pending.items()))
            if not call.is_over and call.line > oldest:
                return True
            del self.pending[key]
        return False

    def end_turn(self) -> None:
        """Close the current step. If it has only actions, they become a message of their own."""
        step, self.step = self.step, None
        if step and step.lines and not step.draft:
            if step.record:
                record = f"{step.record}/did"
            elif step.first:
                record = self._identify("did", action_name(step.first))
            else:
                record = self._identify("nested", next(iter(step.lines)))
            step.draft = self._add(ASSISTANT, "", record, step.time, step.position)
            step.update_draft()
        if step and step.line < self.line:
            self.on_step_end()

    def message(
        self,
        role: str,
        content: Content,
        record: str | None,
        time: int | None,
        clean: Callable[[str], str] = str,
        own_words: Callable[[str], str] = str,
    ) -> None:
        """Add the text and the tool calls of a message made of blocks."""
        texts: list[str] = []
        uses: list[Block] = []
        for block in content if isinstance(content, list) else [content or ""]:
            if isinstance(block, str):
                texts.append(clean(block))
            elif block.type == "text":
                texts.append(clean(text_of(block.text)))
            elif block.type in ("tool_use", "tool-call"):
                uses.append(block)
            elif not (block.type or "").endswith(_UNSPOKEN):
                self.reading.strange += 1
        if texts:
            self.said(role, "\n\n".join(filter(str.strip, texts)), record, time, "", own_words)
        if uses:
            calls = [
                self.call(use.name or use.toolName, use.input or use.args, use.id or use.toolCallId)
                for use in uses
            ]
            self.did(calls, record, time)

    def _note(self, step: Step, call: Call, action: Action) -> None:
        """Note the file that an action changes, or reserve the numbers of its attachments."""
        call.step, (verb, text), context = step, action, self.context
        if verb == "Edited":
            path = project_path(text, context.folder, context.launch_folder)
            step.files.setdefault(path, []).append(call)
        elif verb == "Ran":
            # Shard ids hold these numbers: even for a command's text, and odd for its outcome.
            number, step.commands = 2 * step.commands, step.commands + 1
            call.commands[text] = number + 1
            is_cut = len(text) > LINE_CHARS and not private_spans(text, unclosed=True)
            if is_cut and (texts := written(text)):
                whole = "\n\n".join(words for _, words in texts)
                step.attachments.append(Attachment(number, whole, form=texts[-1][0]))

    def _identify(self, role: str, text: str) -> str:
        context, digest = self.context, text_digest(f"{role}:{text}")
        self.tally.add(key := int(digest[:8], 16))
        return f"{context.scope or context.thread}/{digest}/{self.tally.count(key)}"

    def _add(
        self, role: str, body: str, record: str, time: int | None, position: int, form: str = ""
    ) -> Draft | None:
        context = self.context
        if not (draft := self._draft(role, body, record, time, position)):
            return None
        context.launch_folder = context.launch_folder or context.folder
        if role == USER and private_spans(body, unclosed=True):
            context.is_private_turn = context.has_private_turn = True
        if form or role == USER or context.is_subagent:
            folder = context.launch_folder if role == USER else ""
            draft.facts = Facts(
                form, subagent=context.is_subagent, parent=context.parent, folder=folder
            )
        # A copy is skipped only here, so that it counts towards later messages' ids as it used to.
        if context.is_copy == self.reading.copies or self.reading.originals_too:
            self.drafts.append(draft)
        return draft

    def _draft(
        self, role: str, body: str, record: str, time: int | None, position: int
    ) -> Draft | None:
        context, reading = self.context, self.reading
        context.time = time or context.time
        project = reading.locate(context.folder, context.remote)
        if project is None:
            reading.excluded += 1
            return None
        return Draft(
            body,
            title=reading.tool,  # titles are not encrypted, so this one must not name the project
            kind=facts.MESSAGE,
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
            spoken=0,
        )


def text_digest(text: str) -> str:
    """Hash a text for use in shard ids, so this must never change.

    White space is ignored, because each file format joins a message's pieces in its own way.
    """
    bare = "".join(unicodedata.normalize("NFC", text).split())
    return hashlib.blake2b(bare.encode(), digest_size=8).hexdigest()
