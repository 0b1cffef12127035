"""GitHub Copilot CLI: one event log for each session."""

from collections.abc import Iterator

from msgspec import Struct

from lanes.intake.drafts import Draft
from node.importing.parsing.actions import Input, actions
from node.importing.parsing.conversation import ASSISTANT, USER, Context, Conversation
from node.importing.parsing.decoding import cut, moment, text_of
from node.importing.parsing.following import follow
from node.importing.parsing.places import Home, Place
from node.importing.parsing.reading import Reading

_SPOKEN = ("user.message", "assistant.message")
_BOOKKEEPING = ("session.", "system.", "tool.", "assistant.", "subagent.", "permission.", "hook.")


class Workspace(Struct):
    cwd: str | None = None
    repository: str | None = None
    repositoryHost: str | None = None
    branch: str | None = None


class Request(Struct):
    name: str | None = None
    arguments: Input = None


class Data(Workspace):
    sessionId: str | None = None
    context: Workspace | str | None = None
    content: object = None
    source: object = None
    isAutopilotContinuation: bool | None = None
    toolRequests: list[Request] | None = None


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
    if event.type in ("session.start", "session.resume", "session.context_changed"):
        context.thread = data.sessionId or context.thread
        workspace = data.context if isinstance(data.context, Workspace) else data
        if workspace.cwd:
            context.folder, context.branch = workspace.cwd, workspace.branch or ""
            host, repository = workspace.repositoryHost, workspace.repository
            context.remote = f"https://{host}/{repository}" if host and repository else ""
    elif event.type in ("abort", "session.shutdown"):
        conversation.end_turn()
    elif event.type not in _SPOKEN:
        conversation.reading.strange += not event.type.startswith(_BOOKKEEPING)
    elif not isinstance(data.content, str) and not data.toolRequests:
        conversation.reading.strange += 1
    elif event.type == "assistant.message":
        conversation.said(ASSISTANT, text_of(data.content), event.id, time)
        requests = data.toolRequests or ()
        done = [action for each in requests for action in actions(each.name, each.arguments)]
        conversation.did(done, event.id, time)
    elif not (
        event.agentId
        or data.isAutopilotContinuation
        or text_of(data.source).startswith(("agent-", "skill-", "system"))
    ):
        text = cut(text_of(data.content), "system_notification", "system_reminder")
        conversation.said(USER, text, event.id, time)
