"""Turning any agent's event into a request for the node's `hook` operation.

An event whose answer the agent would drop makes no request, because the node says nothing twice.
"""

import os

from node.client.hook import tool_calls
from node.client.hook.fields import Json, event_name, object_in, text_in

TEXT_CHARS = 8000
MOST_FILES = 20
_NAME_CHARS = 200
_PATH_CHARS = 4096
# These agents take no context before a tool runs, so they hear about a file once it is edited.
_TOLD_AFTER_AN_EDIT = ("cursor", "gemini-cli", "opencode", "qwen-code")
_HISTORY_NAMES = {"vscode": "vscode-chat"}  # The node knows an agent by its history's name.
_RESULTS = ("tool_response", "tool_output", "toolResult", "error", "error_message")


def request_for(hook: str, agent: str, event: Json) -> Json | None:
    if hook == "session-start":
        details = _start(agent, event)
    elif hook == "prompt":
        details = _prompt(agent, event)
    else:
        details = _tool(agent, event)
    if details is None:
        return None
    session = text_in(event, "conversation_id", "session_id", "sessionId")
    if subagent := text_in(event, "agent_id"):  # Its events carry its parent's session.
        details |= {"subagent": _bounded(subagent, _NAME_CHARS)}
    return details | {
        "agent": _bounded(_HISTORY_NAMES.get(agent, agent), _NAME_CHARS),
        "session": _bounded(session, _NAME_CHARS),
        "cwd": _bounded(_folder(event), _PATH_CHARS),
    }


def _start(agent: str, event: Json) -> Json | None:
    # Copilot CLI does not name its events.
    if event_name(event).lower() == "subagentstart" or "agentName" in event:
        return None if agent == "cursor" else {"moment": "subagent"}
    return {"moment": "compact" if event.get("source") == "compact" else "start"}


def _prompt(agent: str, event: Json) -> Json | None:
    prompt = text_in(event, "submitted_prompt", "prompt")
    if prompt.startswith("<hook_context>"):  # Gemini CLI puts the briefing in the first prompt.
        prompt = prompt.partition("</hook_context>")[2]
    if agent == "cursor" or not (prompt := prompt.strip()):
        return None
    return {"moment": "prompt", "prompt": _bounded(prompt, TEXT_CHARS)}


def _tool(agent: str, event: Json) -> Json | None:
    tool = text_in(event, "tool_name", "toolName")
    # A tool that takes free text, as `apply_patch` may, has no object of arguments.
    given = ("tool_input", "toolArgs")
    arguments = object_in(event, *given) or {"input": text_in(event, *given)}
    if "memlane" in tool or tool_calls.was_stopped(event):
        return None
    has_run = any(name in event for name in _RESULTS) or event_name(event).startswith("Post")
    command = tool_calls.command_of(tool, arguments)
    if has_run and (error := tool_calls.error_of(event, command, agent)) is not None:
        texts = {"command": _bounded(command, TEXT_CHARS), "error": _bounded(error, TEXT_CHARS)}
        return {"moment": "failure", **texts} if error else None
    if has_run != (agent in _TOLD_AFTER_AN_EDIT):
        return None
    folder = os.path.join(text_in(event, "cwd") or _folder(event), text_in(arguments, "workdir"))
    names = tool_calls.files_edited_by(tool, arguments)[:MOST_FILES]
    files = [_bounded(os.path.abspath(os.path.join(folder, name)), _PATH_CHARS) for name in names]
    return {"moment": "edit", "files": files} if files else None


def _folder(event: Json) -> str:
    match event:
        case {"workspace_roots": [str(root), *_]} | {"cwd": str(root)} if root:
            # Cursor spells a folder on Windows as in a URL: /c:/work.
            return os.path.abspath(root[1:] if os.name == "nt" and root[2:3] == ":" else root)
    return os.environ.get("CLAUDE_PROJECT_DIR") or os.getcwd()


def _bounded(text: str, chars: int) -> str:
    """Keep both ends, since a question or an error is seldom in the middle of a long text."""
    if len(text) > chars:
        text = f"{text[: chars // 2 - 1]}\n{text[-chars // 2 :]}"
    return text.encode(errors="replace").decode()  # JSON may hold half of a surrogate pair.
