"""Resumes a conversation near its end, so that a new turn costs the same however long it is.

A source feeds its records to a `Replay`, each with its place in the file or the table. The latest
step may still grow and a call may await its result, but a bookmark must hold no message text. So
the replay saves a checkpoint: the last place before which everything is finished, with the state
of the conversation there. The next pass reads on from that place, and yields what is new.

The source must notice when something before the checkpoint has changed, and raise `EarlierChange`.
The conversation is then read from its start.
"""

from collections.abc import Callable
from typing import Generic, TypeVar

from msgspec import Struct, msgpack
from msgspec.structs import replace

from lanes.intake.drafts import Draft
from node.importing.parsing.conversation import AWAITED_LINES, Context, Conversation
from node.importing.parsing.reading import Checkpoint, Position, Reading, Seen
from node.importing.parsing.steps import Call
from node.importing.parsing.tally import Tally

T = TypeVar("T")
C = TypeVar("C", bound=Context)


class EarlierChange(Exception):
    """Something that lies before the checkpoint has changed."""


def resumed(seen: Seen, load: Callable[[], T]) -> T:
    """Call `load`, and once more without the checkpoint if it raises `EarlierChange`."""
    try:
        return load()
    except EarlierChange:
        seen.checkpoint = None
        return load()


class _Snapshot(Struct, gc=False):
    """A checkpoint that is not encoded yet, since nearly every one gives way to a later one."""

    place: Position
    line: int
    position: int
    context: Context
    tally: Tally
    tallied: int
    drafts: int  # This many of the pass's drafts come before it.


class Replay(Generic[C]):
    """One pass over one conversation. `context` is used only if `seen` has no checkpoint."""

    def __init__(self, reading: Reading, seen: Seen, context: C, source: str = "") -> None:
        self._seen, saved = seen, seen.checkpoint
        self.context = msgpack.decode(saved.context, type=type(context)) if saved else context
        self.conversation = Conversation(reading, self.context, source)
        self.conversation.on_step_end = self._take_snapshot
        if saved:
            self.conversation.position = saved.position
            self.conversation.tally = Tally(saved.tally)
        self._place: Position | None = None
        self._is_awaiting = False
        self._latest: _Snapshot | None = None
        # This one will do if none of the calls that were awaited there ever gets its result.
        self._tentative: tuple[_Snapshot, list[Call]] | None = None
        self._taken = 0  # drafts that `take_finished` has returned or passed over

    def begin(self, place: Position | None, line: int | None = None) -> None:
        """Call this before each record. Give no place if a pass could not resume there."""
        conversation = self.conversation
        self._is_awaiting = conversation.is_awaiting()
        if self._tentative and self._tentative[0].line + AWAITED_LINES < conversation.line:
            (snapshot, calls), self._tentative = self._tentative, None
            if not any(call.is_over for call in calls):
                self._latest = snapshot
        conversation.line = line or conversation.line + 1
        self._place = None if conversation.held else place
        if not conversation.step:
            self._take_snapshot()

    def take_finished(self) -> list[Draft]:
        """Return new drafts that can change no more, so that a long pass need not hold them."""
        count = self._latest.drafts - self._taken if self._latest else 0
        if not count:
            return []
        drafts = self.conversation.drafts[:count]
        del self.conversation.drafts[:count]
        self._taken += count
        self._seen.settle(drafts)
        return self._seen.not_recent(drafts)

    def finish(self, title: object = None, form: str = "") -> list[Draft]:
        """Save the checkpoint, and return the drafts that are new or have grown."""
        seen, latest, conversation = self._seen, self._latest, self.conversation
        is_resumed = bool(seen.checkpoint or self._taken)
        if title and (conversation.drafts or (is_resumed and seen.count)):
            conversation.position = 0
            conversation.titled(title, form)
        finished = latest.drafts - self._taken if latest else 0
        if latest:
            context, tally = msgpack.encode(latest.context), latest.tally.packed(latest.tallied)
            seen.checkpoint = Checkpoint(latest.place, latest.position, context, tally)
        if is_resumed:
            return seen.extend(conversation.drafts, finished)
        if not conversation.drafts:  # The store may be half written, so what was seen still holds.
            seen.checkpoint = None if seen.count else seen.checkpoint
            return []
        return seen.advance(conversation.drafts, finished)

    def _take_snapshot(self) -> None:
        if self._place is None or (self._is_awaiting and self._tentative):
            return
        conversation = self.conversation
        snapshot = _Snapshot(
            self._place,
            conversation.line,
            conversation.position,
            replace(self.context),
            conversation.tally,
            len(conversation.tally.added),
            self._taken + len(conversation.drafts),
        )
        if self._is_awaiting:
            awaited = [call for call in conversation.pending.values() if not call.is_over]
            self._tentative = snapshot, awaited
        else:
            self._latest, self._tentative = snapshot, None
