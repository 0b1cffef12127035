"""GitHub Copilot CLI: one event log for each session."""

import re
from collections.abc import Iterator

from msgspec import Struct

from lanes.intake.drafts import Draft
from node.importing.parsing.actions import Input
from node.importing.parsing.conversation import ASSISTANT, USER, Context, Conversation
from node.importing.parsing.decoding import cut, moment, text_of
from node.importing.parsing.following import follow
from node.importing.parsing.places import Home, Place
from node.importing.parsing.reading import Reading
from node.importing.parsing.results import field, result_of
from node.importing.parsing.steps import NOT_RUN, REFUSED

_SPOKEN = ("user.message", "assistant.message")
_STATUS = re.compile(r"<[^<>\n]{0,80}with exit code (-?\d+)>\s*$")
_ANSWER = re.compile(r"User (?:selected|responded): ")


class Workspace(Struct):
    cwd: str | None = None
    repository: str | None = None
    repositoryHost: str | None = None
    branch: str | None = None


class Request(Struct):
    name: str | None = None
    arguments: Input = None
    toolCallId: object = None


class Data(Workspace):
    sessionId: str | None = None
    context: Workspace | str | None = None
    content: object = None
    source: object = None
    isAutopilotContinuation: bool | None = None
    toolRequests: list[Request] | None = None
    toolCallId: object = None
    success: object = None
    result: object = None
    error: object = None
    summary: object = None
    title: object = None


class Event(Struct):
    type: str = ""
    id: str | None = None
    agentId: str | None = None
    timestamp: str | float | None = None
    data: Data | None = None


def places(home: Home) -> list[Place]:
    root = home.folder("COPILOT_HOME", ".copilot") / "session-state"
    return [Place(root, ("*.jsonl", "*/events.jsonl"))]


def read(reading: Reading) -> Iterator[Draft]:
    path = reading.path
    session = path.parent.name if path.stem == "events" else path.stem
    return follow(reading, Context(session), Event, _handle, _SPOKEN)


def _handle(conversation: Conversation, context: Context, event: Event) -> None:
    data, time = event.data or Data(), moment(event.timestamp)
    context.is_subagent = bool(event.agentId)
    if event.type in ("session.start", "session.resume", "session.context_changed"):
        context.thread = data.sessionId or context.thread
        workspace = data.context if isinstance(data.context, Workspace) else data
        if workspace.cwd:
            context.folder, context.branch = workspace.cwd, workspace.branch or ""
            host, repository = workspace.repositoryHost, workspace.repository
            context.remote = f"https://{host}/{repository}" if host and repository else ""
    elif event.type in ("abort", "session.shutdown"):
        conversation.end_turn()
    elif event.type == "tool.execution_complete":
        _result(conversation, data, time)
    elif event.type == "session.task_complete" and event.id:  # in autopilot, the only report
        conversation.aside(ASSISTANT, text_of(data.summary), event.id, time)
    elif event.type == "session.title_changed":
        conversation.titled(data.title)
    elif event.type not in _SPOKEN:  # releases keep adding events, each in a named family
        conversation.reading.strange += "." not in event.type or event.type.startswith("user.")
    elif not isinstance(data.content, str) and not data.toolRequests:
        conversation.reading.strange += 1
    elif event.type == "assistant.message":
        conversation.said(ASSISTANT, text_of(data.content), event.id, time)
        requests = data.toolRequests or ()
        calls = [conversation.call(each.name, each.arguments, each.toolCallId) for each in requests]
        conversation.did(calls, event.id, time)
    elif not (
        event.agentId
        or data.isAutopilotContinuation
        or text_of(data.source).startswith(("agent-", "skill-", "system"))
    ):
        text = cut(text_of(data.content), "system_notification", "system_reminder")
        conversation.said(USER, text, event.id, time)


def _result(conversation: Conversation, data: Data, time: int | None) -> None:
    key, text = text_of(data.toolCallId), text_of(field(data.result, "content"))
    call, error = conversation.pending.get(key), text_of(field(data.error, "message"))
    if field(data.error, "code") == "rejected" or error.startswith("The user rejected"):
        conversation.undone(call, REFUSED)
        conversation.corrected(error.partition("feedback:")[2], key, time)
    elif field(data.error, "code") == "denied":
        conversation.undone(call, NOT_RUN)
    elif call and call.questions:
        call.is_over = True
        if answer := _ANSWER.match(text):
            conversation.answered([(call.questions[0], text[answer.end() :])], key, time)
    elif status := _STATUS.search(text):
        conversation.ended(call, result_of(text[: status.start()], status[1]))
    else:
        conversation.ended(call, result_of(text or error, failed=data.success is False))
