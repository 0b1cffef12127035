"""Continue: one document for each session, which its CLI and its editor extensions share."""

import re
from collections.abc import Iterator

from msgspec import Struct

from lanes.intake.drafts import Draft
from node.importing.parsing.actions import Arguments
from node.importing.parsing.conversation import ASSISTANT, USER, Context, Conversation, text_digest
from node.importing.parsing.decoding import companion, cut, moment, read_bytes, text_of
from node.importing.parsing.editors import folder_of
from node.importing.parsing.places import Home, Place
from node.importing.parsing.reading import Reading
from node.importing.parsing.results import result_of, text_in
from node.importing.parsing.steps import NOT_RUN, REFUSED, Call

_INDEX = "sessions.json"
_UNTITLED = ("Untitled Session", "New Session")
_ERROR = re.compile(r"Error executing tool \w+: (?:Error \(exit code (-?\d+)\): )?")
_STATUS = re.compile(r"Command failed with exit code (-?\d+)")
_ANSWER = re.compile(r'User (?:selected option \d+|provided custom answer|answered): "(.*)"', re.S)


class Given(Arguments, gc=False):
    filepath: object = None


class Function(Struct):
    name: str | None = None


class Use(Struct):
    function: Function | None = None


class Output(Struct):
    content: object = None
    status: object = None


class State(Struct):
    toolCallId: object = None
    toolCall: Use | None = None
    parsedArgs: Given | str | None = None
    status: object = None
    output: list[Output] | None = None


class Message(Struct):
    role: object = None
    content: object = None


class Item(Struct):
    message: Message
    toolCallStates: list[State] | None = None
    toolCallState: State | None = None  # in releases that made one call at a time
    conversationSummary: object = None

    @property
    def text(self) -> str:
        return text_in(self.message.content)

    @property
    def states(self) -> list[State]:
        return self.toolCallStates or ([self.toolCallState] if self.toolCallState else [])

    @property
    def is_summary(self) -> bool:
        """The CLI's summary is a message of its own. An editor adds its summary to a real reply."""
        return self.conversationSummary == self.text != ""


class Listed(Struct):
    sessionId: object = None
    dateCreated: object = None


class Session(Struct):
    history: list[Item]
    sessionId: object = None
    title: object = None
    workspaceDirectory: object = None


def places(home: Home) -> list[Place]:
    return [Place(home.folder("CONTINUE_GLOBAL_DIR", ".continue") / "sessions", ("*.json",))]


def read(reading: Reading) -> Iterator[Draft]:
    path = reading.path
    if path.name == _INDEX or not (session := reading.decode(read_bytes(path), Session)):
        return
    thread, folder = text_of(session.sessionId) or path.stem, text_of(session.workspaceDirectory)
    listed = companion(path.with_name(_INDEX), list[Listed]) or ()
    started = next((moment(each.dateCreated) for each in listed if each.sessionId == thread), None)
    context = Context(thread, folder_of(folder) if "://" in folder else folder, time=started)
    conversation = Conversation(reading, context)
    if opening := _opening(session.history):
        _add(conversation, session.history, opening)
    title = "" if session.title in _UNTITLED else session.title
    yield from reading.unseen(conversation.with_title(title))


def _opening(history: list[Item]) -> str:
    """Name a conversation by its first prompt and reply. Return "" until there is a reply.

    Messages have neither ids nor times, and a fork repeats them under a new session id.
    """
    prompt = ""
    for item in history:
        if item.message.role == USER:
            prompt = prompt or item.text
        elif item.message.role == ASSISTANT and (item.text or item.states):
            calls = "".join(text_of(state.toolCallId) for state in item.states)
            return text_digest(f"{prompt}/{item.text}/{calls}")
    return ""


def _add(conversation: Conversation, history: list[Item], opening: str) -> None:
    context, previous = conversation.context, Item(Message())
    context.scope = opening
    for item in history:
        role = item.message.role
        if role == USER and not (previous.is_summary and item.text == "continue"):
            # Two forks may each go on to say the same words, in turns that differ.
            context.scope = f"{opening}/{text_digest(f'{previous.text}/{item.text}')}"
            conversation.said(USER, cut(item.text, "system-reminder"), None, None)
        elif role == ASSISTANT and not item.is_summary:
            conversation.said(ASSISTANT, item.text, None, None)
            for state in item.states:
                _call(conversation, state)
        elif role not in (USER, ASSISTANT, "system", "thinking", "tool"):
            conversation.reading.strange += 1
        previous = item if role == ASSISTANT else previous


def _call(conversation: Conversation, state: State) -> None:
    function = state.toolCall and state.toolCall.function
    if isinstance(given := state.parsedArgs, Given):
        given.path = given.path or given.filepath
    call = conversation.call(function.name if function else None, given)
    key = f"{conversation.context.scope}/{text_of(state.toolCallId)}"
    conversation.did([call], key, None)
    _result(conversation, call, state, key)


def _result(conversation: Conversation, call: Call, state: State, key: str) -> None:
    outputs = state.output or [Output()]
    text, ending = "\n".join(text_of(each.content) for each in outputs), text_of(outputs[0].status)
    if state.status == "canceled":
        conversation.undone(call, NOT_RUN if "blocked by security policy" in text else REFUSED)
    elif call.questions and (answer := _ANSWER.fullmatch(text)):
        conversation.answered([(call.questions[0], answer[1])], key, None)
    elif state.status == "errored":
        error = _ERROR.match(text)
        output = text[error.end() :] if error else text
        conversation.ended(call, result_of(output, error and error[1], failed=True))
    elif state.status == "done" and "background" not in ending:
        # The CLI gives no status here, and also counts as done a failure that printed no error.
        failure = _STATUS.match(ending)
        status = failure[1] if failure else 0 if ending == "Command completed" else None
        conversation.ended(call, result_of(text, status, ending.startswith("Command failed")))
