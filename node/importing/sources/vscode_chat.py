"""Chat in VS Code: sessions saved whole, or as a log of changes to replay."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from lanes.intake.drafts import Draft
from node.importing.parsing.actions import Arguments
from node.importing.parsing.conversation import ASSISTANT, USER, Context, Conversation
from node.importing.parsing.decoding import moment, read_bytes, text_of
from node.importing.parsing.editors import VS_CODE, workspace_folder
from node.importing.parsing.following import records
from node.importing.parsing.places import Home, Place
from node.importing.parsing.reading import Reading, describe
from node.importing.parsing.results import field, result_of
from node.importing.parsing.steps import REFUSED, Call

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
        session = _replay(reading)
    elif path.with_suffix(".jsonl").exists():
        return
    else:
        session = reading.decode(read_bytes(path), Session)
    if not session or session.requests is None:
        reading.strange += 1
        return
    folder = workspace_folder(path.parent.parent)
    context = Context(session.sessionId or path.stem, folder, time=moment(session.creationDate))
    conversation = Conversation(reading, context)
    for request in session.requests:
        record, time = request.requestId, moment(request.timestamp)
        prompt = request.message.text if isinstance(request.message, Prompt) else request.message
        reading.strange += not prompt
        conversation.said(USER, prompt or "", record, time)
        items = [Item(value=i) if isinstance(i, str) else i for i in request.response or ()]
        reply = f"{record}/reply" if record else None
        conversation.estimated = True  # a reply has no time of its own
        conversation.said(ASSISTANT, "".join(map(_prose, items)), reply, time)
        calls = [(call, item) for item in items if (call := _call(conversation, item))]
        conversation.did([call for call, _ in calls], reply, time)
        for call, item in calls:
            _result(conversation, call, item)
        conversation.estimated = False
    yield from reading.unseen(conversation.with_title(session.customTitle))


def _replay(reading: Reading) -> Session | None:
    state: dict[str, Any] = {"v": {}}
    for change in records(reading, Change):
        if change.kind == _SNAPSHOT:
            state["v"] = change.v
        elif change.k[:1] in (["requests"], ["customTitle"]) and "result" not in change.k[2:3]:
            try:
                _apply(state, change)
            except (LookupError, TypeError, AttributeError):
                reading.strange += 1  # it changes something from before the log began
    try:
        return msgspec.convert(state["v"], Session)
    except msgspec.ValidationError as error:
        reading.problem(describe(error))
        return None


def _apply(state: Any, change: Change) -> None:
    *parents, key = ("v", *change.k)
    for parent in parents:
        state = state[parent]
    if change.kind == _SET:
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
