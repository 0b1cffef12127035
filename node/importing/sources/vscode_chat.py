"""Chat in VS Code: sessions saved whole, or as a log of changes to replay."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from lanes.intake.drafts import Draft
from node.importing.parsing.actions import Arguments
from node.importing.parsing.conversation import ASSISTANT, USER, Context, Conversation
from node.importing.parsing.decoding import moment, read_bytes, text_of
from node.importing.parsing.editors import VS_CODE, workspace_folder
from node.importing.parsing.following import GrowingFile
from node.importing.parsing.places import Home, Place
from node.importing.parsing.reading import Position, Reading, Seen, describe
from node.importing.parsing.results import field, result_of
from node.importing.parsing.resuming import EarlierChange, Replay
from node.importing.parsing.steps import REFUSED, Call
from node.importing.parsing.words import without_recall

_SNAPSHOT, _SET, _APPEND, _DELETE = range(4)
_DENIED, _SKIPPED = 0, 5  # the kinds of confirmation after which a tool does not run


class Change(Struct):
    kind: int
    k: list[str | int] = []
    v: Any = None
    i: int | None = None


class Item(Struct):
    kind: str | None = None
    value: Any = None
    content: Any = None
    name: Any = None
    uri: Any = None
    inlineReference: Any = None
    toolSpecificData: Any = None
    isConfirmed: Any = None


class Prompt(Struct):
    text: str = ""


class Request(Struct):
    requestId: str | None = None
    timestamp: float | None = None
    message: Prompt | str | None = None
    response: list[Item | str] | None = None


class Session(Struct):
    sessionId: str | None = None
    creationDate: float | None = None
    customTitle: Any = None
    requests: list[Request] | None = None


def places(home: Home) -> list[Place]:
    return [
        Place(user / folder, (f"{prefix}*.json", f"{prefix}*.jsonl"))
        for user in home.editor_folders(*VS_CODE)
        for folder, prefix in (
            ("workspaceStorage", "*/chatSessions/"),
            ("globalStorage/emptyWindowChatSessions", ""),
        )
    ]


def read(reading: Reading) -> Iterator[Draft]:
    path = reading.path
    if path.suffix == ".jsonl":
        file = GrowingFile(reading)
        session, places = file.load(lambda: _load(reading, file))
        if session and session.requests is not None:
            yield from _drafts(reading, file.seen, session, places)
            file.save()
            return
    elif path.with_suffix(".jsonl").exists():
        return
    elif (session := reading.decode(read_bytes(path), Session)) and session.requests is not None:
        with reading.conversations() as seen:
            yield from _drafts(reading, seen.setdefault("", Seen()), session, {})
        return
    reading.strange += 1


def _drafts(
    reading: Reading, seen: Seen, session: Session, places: Mapping[int, Position]
) -> list[Draft]:
    """`places` is keyed by an index of the session's requests, or by their number for its end."""
    path, requests = reading.path, session.requests or []
    context = Context(session.sessionId or path.stem, time=moment(session.creationDate))
    replay = Replay(reading, seen, context)
    conversation, replay.context.folder = replay.conversation, workspace_folder(path.parent.parent)
    for number, request in enumerate(requests):
        # A title is kept only once something was said, so until then its line is read again.
        can_resume = conversation.position and _ends_reply(request)
        replay.begin(places.get(number) if can_resume else None)
        _add(conversation, request)
    # Actions without words become a message only when the next prompt comes.
    if conversation.position and (
        not conversation.step or conversation.step.draft or not conversation.drafts
    ):
        replay.begin(places.get(len(requests)))
        conversation.end_turn()
    return replay.finish(session.customTitle)


def _add(conversation: Conversation, request: Request) -> None:
    record, time, prompt = request.requestId, moment(request.timestamp), _prompt(request)
    conversation.reading.strange += not prompt
    conversation.said(USER, prompt, record, time)
    items = [Item(value=i) if isinstance(i, str) else i for i in request.response or ()]
    reply = f"{record}/reply" if record else None
    conversation.estimated = True  # a reply has no time of its own
    conversation.said(ASSISTANT, "".join(map(_prose, items)), reply, time)
    calls = [(call, item) for item in items if (call := _call(conversation, item))]
    conversation.did([call for call, _ in calls], reply, time)
    for call, item in calls:
        _result(conversation, call, item)
    conversation.estimated = False


def _prompt(request: Request) -> str:
    return request.message.text if isinstance(request.message, Prompt) else request.message or ""


def _ends_reply(request: Request) -> bool:
    """Without a prompt, a request's actions may join the reply before it."""
    return bool(without_recall(_prompt(request)).strip())


def _load(reading: Reading, file: GrowingFile) -> tuple[Session | None, dict[int, Position]]:
    """Apply the changes since the checkpoint. Return the requests after it, and their places.

    A request has a place if a line appended it, and no later line concerns an earlier request. If
    the last one has none, as in a log that VS Code has just compacted, the log's end has a place.
    """
    saved = file.seen.checkpoint
    skipped = int(saved.place[2]) if saved else 0
    state: dict[str, Any] = {"v": {"requests": []} if saved else {}}
    starts: list[tuple[int, int, int]] = []  # a line's offset and number, and the request's index
    for place, change in file.records(Change):
        if change.kind != _SNAPSHOT and not _is_read(change.k):
            continue
        requests = field(state["v"], "requests")
        count = skipped + len(requests) if isinstance(requests, list) else 0
        if (index := _first_changed(change, count)) is not None:
            if saved and index < skipped:
                raise EarlierChange
            while starts and starts[-1][2] > index:
                starts.pop()
            if change.k == ["requests"] and change.kind == _APPEND and 0 <= index <= count:
                starts.append((*place, index))
                change.i = index - skipped
            elif skipped and len(change.k) > 1:
                change.k[1] = index - skipped
        try:
            _apply(state, change)
        except (LookupError, TypeError, AttributeError):
            reading.strange += 1  # it changes something from before the log began
    try:
        session = msgspec.convert(state["v"], Session)
    except msgspec.ValidationError as error:
        reading.problem(describe(error))
        return None, {}
    kept = session.requests or []
    if saved and kept and not _ends_reply(kept[0]):
        raise EarlierChange
    if not starts:
        starts.append((*file.next_line, skipped + len(kept)))
    return session, {start[2] - skipped: start for start in starts}


def _is_read(path: list[str | int]) -> bool:
    if path[:1] == ["requests"]:
        return len(path) < 3 or path[2] in Request.__struct_fields__
    return path[:1] == ["customTitle"]


def _first_changed(change: Change, count: int) -> int | None:
    """Return the index of the first request that is changed or added, or -1 if any may be."""
    if change.kind == _SNAPSHOT:
        return -1
    if change.k[0] != "requests":
        return None
    if len(change.k) > 1:
        return max(change.k[1], -1) if isinstance(change.k[1], int) else -1
    if change.kind != _APPEND:
        return -1
    return count if change.i is None else max(min(change.i, count), -1)


def _apply(state: Any, change: Change) -> None:
    *parents, key = ("v",) if change.kind == _SNAPSHOT else ("v", *change.k)
    for parent in parents:
        state = state[parent]
    if change.kind in (_SNAPSHOT, _SET):
        state[key] = change.v
    elif change.kind == _DELETE:
        del state[key]
    elif change.kind == _APPEND:
        items = state.setdefault(key, []) if isinstance(state, dict) else state[key]
        items[len(items) if change.i is None else change.i :] = change.v or []


def _prose(item: Item) -> str:
    if item.kind in (None, "markdownContent"):
        return text_of(item.value) or _field(item.content, "value")
    if item.kind == "inlineReference":
        target = item.inlineReference
        name = text_of(item.name) or _field(target, "name") or _path(target).rpartition("/")[2]
        return f"`{name}`" if name else ""
    return "\n\n" if item.kind == "toolInvocationSerialized" else ""


def _call(conversation: Conversation, item: Item) -> Call | None:
    if item.kind in ("textEditGroup", "notebookEditGroup"):
        return conversation.call("edit", Arguments(path=_path(item.uri)))
    data = item.toolSpecificData
    if _field(data, "kind") == "terminal":
        line = data.get("commandLine")
        command = _field(line, "userEdited") or _field(line, "original") or _field(data, "command")
        return conversation.call("terminal", Arguments(command=command))
    return None


def _result(conversation: Conversation, call: Call, item: Item) -> None:
    output = field(item.toolSpecificData, "terminalCommandOutput", "text")
    status = field(item.toolSpecificData, "terminalCommandState", "exitCode")
    if item.isConfirmed is False or field(item.isConfirmed, "type") in (_DENIED, _SKIPPED):
        conversation.undone(call, REFUSED)
    elif status is not None or output:
        conversation.ended(call, result_of(output, status))


def _path(uri: object) -> str:
    return _field(uri, "path") or (_field(uri.get("uri"), "path") if isinstance(uri, dict) else "")


def _field(value: object, name: str) -> str:
    return text_of(field(value, name))
