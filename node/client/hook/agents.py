"""Which agent ran a hook, and how that agent takes an answer."""

from node.client.hook.fields import Json, event_name

# These agents run other agents' hooks as well. Of those that are registered, the first speaks.
_RUNS_HOOKS_OF = {
    "cursor": ("cursor", "claude-code"),
    "vscode": ("vscode", "claude-code", "copilot-cli"),
}
_USUAL_EVENTS = {
    "start": "SessionStart",
    "compact": "SessionStart",
    "subagent": "SubagentStart",
    "prompt": "UserPromptSubmit",
    "failure": "PostToolUseFailure",
    "edit": "PreToolUse",
}


def agent_behind(event: Json, registered_for: str) -> str:
    """Return the agent that sent the event, which may not be the one whose settings name us."""
    if "cursor_version" in event or "workspace_roots" in event:
        return "cursor"
    # Claude Code's events have no timestamp, and Copilot CLI's is a number.
    if registered_for in _RUNS_HOOKS_OF["vscode"] and isinstance(event.get("timestamp"), str):
        return "vscode"
    return registered_for or "claude-code"


def is_left_to_another(agent: str, registered_for: str) -> bool:
    """Say whether the agent also runs another of memlane's hooks for this same event."""
    order = _RUNS_HOOKS_OF.get(agent, ())
    if registered_for not in order[1:]:
        return False
    from node.client.connect.launch import is_our_hook
    from node.client.connect.places import hooks_file

    files = map(hooks_file, order[: order.index(registered_for)])
    return any(file.is_file() and is_our_hook(file.read_text("utf-8", "replace")) for file in files)


def output_for(agent: str, event: Json, moment: str, answer: Json) -> Json | None:
    """Return context and a receipt, and never a field that could allow or stop anything."""
    if not (text := answer["text"]):
        return None
    if agent == "cursor":
        return {"additional_context": text}
    if agent == "copilot-cli":
        return {"additionalContext": text}
    name = event_name(event) or _USUAL_EVENTS[moment]
    receipt = {"systemMessage": answer["receipt"]} if answer["receipt"] else {}
    return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}} | receipt
