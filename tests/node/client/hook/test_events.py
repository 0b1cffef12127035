"""The events have the shapes that the real agents send, or for editors, that their manuals give."""

import json
import os

import pytest

from node.client.hook.agents import agent_behind, output_for
from node.client.hook.events import MOST_FILES, TEXT_CHARS, request_for

ERROR = "ls: cannot access 'nope': No such file or directory"
PATCH = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b c.py\n+*** Add File: no\n*** End"


def tool(agent, name="Bash", arguments=None, **event):
    given = {"tool_name": name, "tool_input": arguments or {"command": "ls nope"}}
    return request_for("tool", agent, {"cwd": "/shop", "session_id": "s"} | given | event)


def gemini(text):
    return {"tool_response": {"llmContent": f"<untrusted_context>\n{text}\n</untrusted_context>"}}


def copilot(text, outcome="success"):
    return {"toolResult": {"resultType": outcome, "textResultForLlm": text}}


@pytest.mark.parametrize(
    ("agent", "event"),
    [
        ("claude-code", {"error": f"Exit code 2\n{ERROR}", "is_interrupt": False}),
        ("claude-code", {"tool_response": {"stdout": "", "stderr": ERROR, "exit_code": 2}}),
        ("codex", {"tool_response": f"{ERROR}\n"}),
        ("codex", {"tool_response": f"Exit code: 1\nWall time: 0.4 seconds\nOutput:\n{ERROR}"}),
        ("gemini-cli", gemini(f"Output: {ERROR}\nExit Code: 2\nProcess Group PGID: 40")),
        ("copilot-cli", copilot(f"{ERROR}\n<shellId: 0 completed with exit code 2>")),
        ("cursor", {"tool_output": json.dumps({"exitCode": 2, "stderr": ERROR})}),
        ("cursor", {"error_message": ERROR, "failure_type": "error"}),
        ("vscode", {"tool_response": f"{ERROR}\n\nCommand exited with code 2"}),
        ("cline", {"error": f"[Command exited with code 2]\n\n[stderr]\n{ERROR}\n"}),
        (
            "qwen-code",
            {
                "error": f"Command: ls nope\nDirectory: (root)\nOutput: {ERROR}\nError: (none)\n"
                "Exit Code: 2\nSignal: (none)\nProcess Group PGID: (none)"
            },
        ),
    ],
)
def test_a_failure_is_the_same_request_in_any_agents_words(agent, event):
    request = tool(agent, **event)
    assert (request["moment"], request["command"], request["error"]) == (
        "failure",
        "ls nope",
        ERROR,
    )


@pytest.mark.parametrize(
    ("agent", "event"),
    [
        ("claude-code", {}),
        ("claude-code", {"tool_response": {"stdout": ERROR, "stderr": "a warning"}}),
        ("claude-code", {"error": ERROR, "is_interrupt": True}),
        ("claude-code", {"error": "Exit code 130\nKeyboardInterrupt"}),
        ("claude-code", {"error": "Exit code 1"}),
        ("claude-code", {"error": "The user doesn't want to proceed with this tool use."}),
        ("claude-code", {"error": "Permission to use Bash has been denied."}),
        ("claude-code", {"error": "Permission for this action was denied by a classifier."}),
        ("claude-code", {"error": "<tool_use_error>Sibling tool call errored</tool_use_error>"}),
        ("claude-code", {"name": "mcp__memlane__recall", "error": "cannot read the time"}),
        ("codex", {"tool_response": "12 passed, 0 failed, no errors\n"}),
        ("codex", {"tool_response": '{"error": "a field in a file"}'}),
        ("codex", {"arguments": {"command": "cat log"}, "tool_response": "ValueError: old\n"}),
        ("gemini-cli", gemini("Output: Exit Code: 2\nmore\nProcess Group PGID: 44")),
        ("gemini-cli", {"tool_response": {"error": {"message": "Command was cancelled by user"}}}),
        ("copilot-cli", copilot(f"{ERROR}\n<shellId: 0 completed with exit code 0>")),
        ("copilot-cli", copilot("No", "denied")),
        ("cursor", {"error_message": "No", "failure_type": "permission_denied"}),
    ],
)
def test_a_success_an_interrupt_and_a_refusal_make_no_request(agent, event):
    assert tool(agent, **event) is None


@pytest.mark.parametrize(("code", "output"), [(0, ERROR), (3, "the schema is behind")])
def test_codexs_exit_code_comes_from_its_history(tmp_path, code, output):
    items = [{"id": "exec-1", "exit_code": code}, {"id": "exec-2", "exit_code": 1 - code}]
    history = tmp_path / "rollout.jsonl"
    history.write_text("".join(json.dumps({"payload": {"item": item}}) + "\n" for item in items))
    request = tool(
        "codex", tool_response=output, tool_use_id="exec-1", transcript_path=str(history)
    )
    assert (request is not None) == bool(code)


@pytest.mark.parametrize(
    ("name", "arguments", "folder"),
    [
        ("apply_patch", {"command": PATCH}, "/shop"),
        ("apply_patch", PATCH.replace("\n", "\r\n"), "/shop"),
        ("Bash", {"command": f"cd src && apply_patch <<'EOF'\n{PATCH}\nEOF"}, "/shop/src"),
        ("shell", {"command": ["apply_patch", PATCH], "workdir": "/other"}, "/other"),
        ("editFiles", {"files": ["a.py", "./b c.py", 5]}, "/shop"),
    ],
)
def test_an_edit_names_its_files_by_absolute_path(name, arguments, folder):
    assert tool("codex", name, arguments)["files"] == [
        os.path.abspath(f"{folder}/{name}") for name in ("a.py", "b c.py")
    ]


@pytest.mark.parametrize(("agent", "is_after"), [("claude-code", False), ("gemini-cli", True)])
def test_an_edit_is_reported_once_when_the_agent_can_take_context(agent, is_after):
    before = tool(agent, "write_file", {"file_path": "a.py"})
    after = tool(agent, "write_file", {"file_path": "a.py"}, tool_response={"llmContent": "Done"})
    assert (bool(before), bool(after)) == (not is_after, is_after)
    assert tool(agent, "Read", {"file_path": "a.py"}) is None


def test_a_subagent_is_told_apart_from_its_parent():
    event = {"session_id": "s", "agent_id": "a1", "tool_name": "Bash", "error": "no such table"}
    request = request_for("tool", "claude-code", event)
    assert (request["session"], request["subagent"]) == ("s", "a1")


def test_what_is_sent_is_bounded_and_keeps_both_ends():
    long = "first \ud800" + "x\n" * 5_000_000 + "last"
    prompt = request_for("prompt", "codex", {"prompt": long})["prompt"]
    error = tool("claude-code", error=f"Exit code 1\n{long}")["error"]
    for text in (prompt, error):
        assert len(text) <= TEXT_CHARS and text.startswith("first ?") and text.endswith("last")
    patch = "".join(f"*** Add File: {n}\n" for n in range(999))
    assert len(tool("codex", "apply_patch", patch)["files"]) == MOST_FILES


def test_only_what_the_user_typed_is_a_prompt():
    briefed = {"prompt": "<hook_context>A briefing</hook_context>\n\nWhy?"}
    assert request_for("prompt", "gemini-cli", briefed)["prompt"] == "Why?"
    assert request_for("prompt", "qwen-code", {"prompt": ""}) is None
    assert request_for("prompt", "cursor", {"prompt": "Cursor would drop the answer"}) is None


@pytest.mark.parametrize(
    ("event", "moment"),
    [
        ({"source": "clear"}, "start"),
        ({"source": "compact"}, "compact"),
        ({"hook_event_name": "SubagentStart"}, "subagent"),
    ],
)
def test_starts_are_told_apart(event, moment):
    assert request_for("session-start", "claude-code", event)["moment"] == moment


def test_each_agent_gets_its_own_shape_and_no_decision():
    answer, event = {"text": "T", "receipt": "R"}, {"hook_event_name": "PreToolUse"}
    context = {"hookEventName": "PreToolUse", "additionalContext": "T"}
    expected = {"hookSpecificOutput": context, "systemMessage": "R"}
    assert output_for(agent_behind(event, ""), event, "edit", answer) == expected
    assert output_for("copilot-cli", {}, "edit", answer) == {"additionalContext": "T"}
    assert output_for("cursor", {}, "edit", answer) == {"additional_context": "T"}
    assert output_for("codex", event, "edit", {"text": "", "receipt": ""}) is None
