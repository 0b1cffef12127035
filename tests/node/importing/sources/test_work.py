"""What was done in a session, how it ended, and the words that arrived amid it."""

import json
import sqlite3
from contextlib import closing

import msgspec
import pytest

from lanes.intake.facts import Commit, facts_of, is_request, session_of
from lanes.intake.prepare import attachment_fingerprint
from node.importing.copies import copied_fingerprints
from node.importing.parsing.places import Home
from node.importing.sources import claude_code
from tests.node.importing.sources.shapes import reading_of
from tests.node.importing.support import Machine, claude

SESSION = ".claude/projects/p/s1.jsonl"
ROLLOUT = ".codex/sessions/rollout-t1.jsonl"
REFUSAL = "The user doesn't want to proceed with this tool use. To go on, the user said:\n"
MESSAGE = "Index the cart\n\n" + "It was slow. " * 40 + "Done."


def use(key, tool="Bash", second=0, **given):
    block = {"type": "tool_use", "id": key, "name": tool, "input": given}
    return claude("assistant", [block], f"use-{key}", second)


def result(key, text, error=False, **more):
    block = {"type": "tool_result", "tool_use_id": key, "content": text, "is_error": error}
    return claude("user", [block], f"result-{key}", **more)


def queue(operation, second, **more):
    time = f"2026-03-04T09:00:{second:02}Z"
    return {"type": "queue-operation", "operation": operation, "timestamp": time, **more}


def codex(kind, **payload):
    return {"timestamp": "2026-03-04T09:00:00Z", "type": kind, "payload": payload}


def item(kind, **fields):
    return codex("response_item", type=kind, **fields)


def reply(text):
    return item("message", role="assistant", content=[{"type": "output_text", "text": text}])


async def scanned(tmp_path, name, records):
    """Scan a log line by line, which must end as scanning it whole does and save no text."""
    whole, growing = Machine(tmp_path / "whole"), Machine(tmp_path / "growing")
    whole.write(name, records)
    assert (await whole.scan()).problems == []
    for record in records:
        growing.append(name, [record])
        await growing.scan()
        saved = b"".join(growing.sink.saved.values())
        assert not any(s.content.body[-14:].encode() in saved for s in growing.sink.shards.values())
    assert growing.sink.shards == whole.sink.shards
    return whole.sink


def bodies(sink, kind):
    return [content.body for content in sink.of_kind(kind)]


async def test_a_claude_code_session(tmp_path):
    asked = [{"question": "Which table?"}]
    records = [
        {"type": "ai-title", "aiTitle": "Slow checkout"},
        claude("user", "<system_instruction>\nBe brief.\n</system_instruction>\nFix it", "u1"),
        claude("assistant", "<think>Hmm.</think>Trying things.", "a1", 1),
        use("1", command="make test"),
        use("2", command="make drop"),
        use("3", "Edit", file_path="/gone/shop/cart.py"),
        use("4", "Edit", file_path="/gone/shop/tax.py"),
        claude("assistant", "Waiting for those.", "a2", 2),
        result("1", "Exit code 2\nno rule for test", True),
        result("2", REFUSAL + "never drop tables\n\nNote: The user's next message", True),
        result("3", "ok"),
        result("4", "<tool_use_error>not read yet</tool_use_error>", True),
        queue("enqueue", 3, content="mind the refunds"),
        queue("remove", 4),
        use("5", "AskUserQuestion", 5, questions=asked),
        result("5", "answered", toolUseResult={"answers": {"Which table?": "only the carts"}}),
        queue("enqueue", 6, content="and the invoices"),
        queue("remove", 8),
        use("6", second=7, command=f"git commit -m \"$(cat <<'E'\n{MESSAGE}\nE\n)\""),
        result("6", "[main 1a2b3c4] Index the cart"),
        claude("attachment", None, "q1", 9)
        | {"attachment": {"type": "queued_command", "prompt": "and the invoices"}},
        use("7", "ExitPlanMode", 10, plan="# Add an index"),
        claude("system", None, "r1", 11, subtype="away_summary") | {"content": "Indexed."},
    ]
    sink = await scanned(tmp_path, SESSION, records)

    assert [body for role, body in sink.said if role == "user"] == [
        "Fix it",
        "never drop tables",
        "mind the refunds",
        "Asked: Which table?\nAnswer: only the carts",
        "and the invoices",
    ]
    assert [is_request(c) for c in sink.contents if c.role == "user"] == [1, 0, 1, 0, 1]
    assert facts_of(sink.one("Fix it")).folder == "/gone/shop"
    first, second = sink.one("Trying"), sink.one("Waiting")
    assert first.body == (
        "Trying things.\n\nRan: make test\nRefused: make drop\nEdited: cart.py\nNot edited: tax.py"
    )
    assert facts_of(first).files == ("cart.py",)
    assert facts_of(second).commits == (Commit("1a2b3c4", "Index the cart"),)
    assert (sink.one("Done.").body, facts_of(sink.one("# Add")).form) == (MESSAGE, "plan")
    failure, _ = sink.of_kind("outcome")
    assert failure.body == "$ make test\nFailed with exit status 2\nno rule for test"
    assert (failure.role, facts_of(failure).exit_status) == ("tool", 2)
    assert facts_of(failure).belongs_to == first.fingerprint.hex()
    assert failure.fingerprint == attachment_fingerprint(first.fingerprint, 1)
    assert failure.event_time == first.event_time
    assert first.position < failure.position < second.position
    assert (bodies(sink, "title"), bodies(sink, "recap")) == (["Slow checkout"], ["Indexed."])


async def test_a_dequeued_prompt_is_kept_once_even_if_compaction_swallows_it(tmp_path):
    records = [
        queue("enqueue", 1, content="see [Image #1]"),
        queue("dequeue", 1),
        claude("user", "see this", "u1", 1),
        claude("assistant", "I see it now.", "a1", 2),
        queue("enqueue", 3, content="now the refunds"),
        queue("dequeue", 3),
        claude("user", "A summary", "u2", 4, isCompactSummary=True),
        claude("assistant", "On to those.", "a2", 5),
    ]
    sink = await scanned(tmp_path, SESSION, records)
    assert [body for role, body in sink.said if role == "user"] == ["see this", "now the refunds"]


@pytest.mark.parametrize("private", range(3))
async def test_nothing_is_kept_of_a_command_near_a_private_span(tmp_path, private):
    texts = ["Deploy", "Deploying.", "deploy"]
    texts[private] += " <private>plum</private>"
    records = [claude("user", texts[0], "u"), claude("assistant", texts[1], "a")]
    sink = await scanned(
        tmp_path, SESSION, [*records, use("1", command=texts[2]), result("1", "plum")]
    )
    assert [shard.content.kind for shard in sink.shards.values()] == ["import", "import"]


@pytest.mark.parametrize(("choice", "kept"), [("all", 2), ("failures", 1), ("none", 0)])
def test_the_choice_of_outcomes(tmp_path, choice, kept):
    machine = Machine(tmp_path)
    records = [claude("assistant", "Go.", "a"), use("1", command="a"), use("2", command="b")]
    path = machine.write(SESSION, [*records, result("1", ""), result("2", "Exit code 1", True)])
    reading = reading_of(path, Home(machine.environ), "claude-code")
    reading.outcomes = choice
    assert [len(draft.attachments) for draft in claude_code.read(reading)] == [kept]


async def test_what_nobody_said_is_left_out_and_can_be_recognised(tmp_path):
    machine = Machine(tmp_path)
    other = (
        'Another Claude session sent a message:\n<teammate-message id="a">Yes</teammate-message>'
    )
    machine.write(SESSION, [{"type": "cost-state"}, claude("user", other, "u1")])
    machine.write(
        ".claude/projects/o/o.jsonl", [claude("user", "Watch", "u2", cwd="/a/.claude-mem/o")]
    )
    report = await machine.scan()
    assert (report.created, report.tools["claude-code"].not_understood) == (0, 0)
    assert len(copied_fingerprints(machine.environ, "claude-code")) == 2


async def test_a_title_of_an_excluded_project_stays_out(tmp_path):
    machine = Machine(tmp_path, exclude_projects=("shop",))
    machine.write(SESSION, [{"type": "ai-title", "aiTitle": "Plums"}, claude("user", "Hi", "u1")])
    assert (await machine.scan()).created == 0


async def test_a_codex_session(tmp_path):
    def call(key, name, **given):
        return item("function_call", name=name, call_id=key, arguments=json.dumps(given))

    def output(key, text):
        return item("function_call_output", call_id=key, output=text)

    def completed(**fields):
        return codex("event_msg", type="item_completed", item=fields)

    review = {"findings": [{"title": "Off by one"}], "overall_correctness": "patch is incorrect"}
    records = [
        codex(
            "session_meta",
            id="t1",
            cwd="/gone/shop",
            source={"subagent": "review"},
            parent_thread_id="t0",
        ),
        reply("Checking it all."),
        call("1", "exec_command", cmd="make"),
        output("1", "Process running with session ID 7\nOutput:\nbuilding\n"),
        call("2", "write_stdin", session_id=7, chars=""),
        output("2", "Process exited with code 3\nOutput:\nbroken"),
        completed(type="CommandExecution", id="1", command=["make"], exit_code=3),
        call("3", "exec_command", cmd="rm -r a"),
        output("3", "exec command rejected by user"),
        item("custom_tool_call", name="exec", call_id="4", input='tools.exec_command({cmd: "ls"})'),
        completed(type="CommandExecution", id="e1", command=["sh", "-lc", "ls"], exit_code=0),
        completed(type="FileChange", id="e2", changes={"/gone/shop/a.py": {}}, status="completed"),
        item("custom_tool_call_output", call_id="4", output="Script completed"),
        item(
            "custom_tool_call", name="exec", call_id="5", input="tools.exec_command({cmd: 'pwd'})"
        ),
        item("custom_tool_call_output", call_id="5", output="Script completed"),
        reply(json.dumps(review)),
    ]
    sink = await scanned(tmp_path, ROLLOUT, records)
    assert bodies(sink, "import") == [
        "Checking it all.\n\nRan: make\nRefused: rm -r a\nRan: ls\nEdited: a.py\nRan: pwd",
        "Review: patch is incorrect.\n\nOff by one",
    ]
    assert bodies(sink, "outcome") == [
        "$ make\nFailed with exit status 3\nbuilding\nbroken",
        "$ ls\nExit status 0",
    ]
    assert {session_of(shard.content) for shard in sink.shards.values()} == {"t0"}


def gemini(command, status, **response):
    result = [{"functionResponse": {"response": response}}]
    return {
        "name": "run_shell_command",
        "args": {"command": command},
        "status": status,
        "result": result,
    }


def terminal(command, confirmation, **more):
    data = {"kind": "terminal", "commandLine": {"original": command}, **more}
    return {
        "kind": "toolInvocationSerialized",
        "isConfirmed": {"type": confirmation},
        "toolSpecificData": data,
    }


def bash(command, **state):
    return {"type": "tool", "tool": "bash", "state": {"input": {"command": command}, **state}}


def event(kind, **data):
    return {"type": kind, "id": kind, "data": data}


# In each, `make` fails with status 2 and `drop` is refused.
# fmt: off
HISTORIES = {
    "gemini-cli": {".gemini/tmp/shop/chats/session-1.json": {"messages": [
        {"type": "gemini", "content": "Go.", "toolCalls": [
            gemini("make", "success", output="Output: broken\nError: (none)\nExit Code: 2"),
            gemini("drop", "cancelled", error="[Operation Cancelled] Reason: User denied it."),
        ]},
    ]}},
    "vscode-chat": {".config/Code/User/workspaceStorage/w/chatSessions/v.json": {"requests": [
        {"requestId": "r", "message": "Hi", "response": [
            "Go.",
            terminal("make", 1, terminalCommandOutput={"text": "broken"},
                     terminalCommandState={"exitCode": 2}),
            terminal("drop", 0),
        ]},
    ]}},
    "opencode, with no session file": {
        ".local/share/opencode/storage/message/s/m.json": {"role": "assistant"},
        ".local/share/opencode/storage/part/m/1.json": {"type": "text", "text": "Go."},
        ".local/share/opencode/storage/part/m/2.json":
            bash("make", status="completed", output="broken", metadata={"exit": 2}),
        ".local/share/opencode/storage/part/m/3.json":
            bash("drop", status="error", error="The user rejected permission to use this."),
    },
    "copilot-cli": {".copilot/session-state/p/events.jsonl": [
        event("assistant.message", content="Go.", toolRequests=[
            {"name": "bash", "toolCallId": word, "arguments": {"command": word}}
            for word in ("make", "drop")
        ]),
        event("tool.execution_complete", toolCallId="make",
              result={"content": "broken\n<exited with exit code 2>"}),
        event("tool.execution_complete", toolCallId="drop", error={"code": "rejected"}),
    ]},
    "cline": {".cline/data/tasks/1/ui_messages.json": [
        {"say": "task", "text": "Hi"},
        {"say": "text", "text": "Go."},
        {"ask": "command", "text": "make"},
        {"say": "command_output", "text": "broken"},
        {"say": "api_req_started", "text": "[a] Result: Command failed with exit code 2."},
        {"ask": "command", "text": "drop"},
        {"say": "api_req_started", "text": "[a] Result: The user denied this operation."},
    ]},
}
# fmt: on


@pytest.mark.parametrize("tool", HISTORIES)
async def test_outcomes_and_refusals_of_other_tools(tmp_path, tool):
    machine = Machine(tmp_path)
    for name, content in HISTORIES[tool].items():
        machine.write(name, content)
    await machine.scan()
    assert machine.sink.one("Go.").body == "Go.\n\nRan: make\nRefused: drop"
    assert bodies(machine.sink, "outcome") == ["$ make\nFailed with exit status 2\nbroken"]


def bubble(number, kind, text="", **tool):
    value = {"type": kind, "text": text, "toolFormerData": tool or None}
    return f"bubbleId:c:{number}", json.dumps(value)


def cursor_editor(machine):
    def run(number, command, **more):
        return bubble(number, 2, name="run_terminal_cmd", params={"command": command}, **more)

    rows = [
        ("composerData:c", json.dumps({"composerId": "c"})),
        bubble(1, 2, "Go."),
        run(2, "make", status="completed", result='{"output": "broken", "exitCodeV2": 2}'),
        run(3, "drop", status="cancelled", userDecision="rejected"),
    ]
    path = machine.home / ".config/Cursor/User/globalStorage/state.vscdb"
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE cursorDiskKV (key TEXT UNIQUE, value BLOB)")
        db.executemany("INSERT INTO cursorDiskKV VALUES (?, ?)", rows)


def cline_cli(machine, calls=None):
    failure = {"query": "make", "result": "broken", "error": "Exit code 2", "success": False}
    calls = calls or [
        ("run_commands", {"commands": ["make"]}, {"content": json.dumps([failure])}),
        ("run_commands", {"commands": ["drop"]}, {"content": "User denied it", "is_error": True}),
    ]
    messages = [{"id": "m", "role": "assistant", "content": "Go."}]
    for key, (name, given, ending) in zip("ab", calls, strict=False):
        asked = {"type": "tool_use", "id": key, "name": name, "input": given}
        answered = {"type": "tool_result", "tool_use_id": key, **ending}
        messages += [
            {"role": "assistant", "content": [asked]},
            {"role": "user", "content": [answered]},
        ]
    machine.write(".cline/data/sessions/c/c.messages.json", {"messages": messages})


@pytest.mark.parametrize("write", [cursor_editor, cline_cli])
async def test_outcomes_and_refusals_of_cursor_and_cline(tmp_path, write):
    machine = Machine(tmp_path)
    write(machine)
    await machine.scan()
    assert machine.sink.one("Go.").body == "Go.\n\nRan: make\nRefused: drop"
    [outcome] = bodies(machine.sink, "outcome")
    assert outcome.startswith("$ make\nFailed with exit status 2\nbroken")


async def test_answers_in_other_tools(tmp_path):
    machine, asked = Machine(tmp_path), {"questions": [{"id": "q", "question": "Which?"}]}
    cline_cli(machine, [("ask_question", {"question": "Which?"}, {"content": "cline"})])
    machine.write(ROLLOUT, [
        codex("session_meta", id="t1"),
        item("function_call", name="request_user_input", call_id="k", arguments=json.dumps(asked)),
        item("function_call_output", call_id="k", output='{"answers":{"q":{"answers":["codex"]}}}'),
    ])  # fmt: skip
    call = gemini("", "success", output='{"answers": {"0": "gemini-cli"}}')
    calls = [call | {"name": "ask_user", "args": asked}]
    machine.write(
        ".gemini/tmp/shop/chats/session-1.json",
        {"messages": [{"type": "gemini", "toolCalls": calls}]},
    )
    request = {"name": "ask_user", "toolCallId": "k", "arguments": {"question": "Which?"}}
    machine.write(".copilot/session-state/p/events.jsonl", [
        event("assistant.message", toolRequests=[request]),
        event("tool.execution_complete", toolCallId="k",
              result={"content": "User selected: copilot-cli"}),
    ])  # fmt: skip
    state = {"status": "completed", "input": asked, "metadata": {"answers": [["opencode"]]}}
    storage = ".local/share/opencode/storage"
    machine.write(f"{storage}/message/s/m.json", {"role": "assistant"})
    machine.write(f"{storage}/part/m/1.json", {"type": "tool", "tool": "question", "state": state})
    await machine.scan()
    answers = {c.agent: c.body for c in machine.sink.contents if facts_of(c).form == "answer"}
    tools = ("cline", "codex", "gemini-cli", "copilot-cli", "opencode")
    assert answers == {tool: f"Asked: Which?\nAnswer: {tool}" for tool in tools}


async def test_output_does_not_repeat_a_secret_that_the_session_typed(tmp_path):
    secret = "vexed.otter+kiln"
    records = [
        claude("user", f"Use DB_PASSWORD={secret} for this", "u1"),
        claude("assistant", "Trying.", "a1"),
        use("k", command="./check"),
        result("k", f"rejected {secret} for app"),
    ]
    [outcome] = bodies(await scanned(tmp_path, SESSION, records), "outcome")
    assert "otter" not in outcome and outcome.endswith("] for app")


async def test_an_exported_row_keeps_its_facts(tmp_path):
    records = [claude("assistant", "Going on.", "a"), use("1", command="git commit -m Fix")]
    sink = await scanned(tmp_path, SESSION, [*records, result("1", "[main 1a2b3c4] Fix")])
    stored, machine = [shard.content for shard in sink.shards.values()], Machine(tmp_path / "other")
    for content in stored:
        row = {"body": content.body, "fingerprint": content.fingerprint.hex()}
        row |= msgspec.to_builtins(facts_of(content))
        await machine.importer.import_lines(json.dumps(row), "personal")
    assert [content.extra for content in machine.sink.contents] == [c.extra for c in stored]
    assert all(content.extra for content in stored)


async def test_an_opencode_subagents_prompt_is_left_out(tmp_path):
    machine, storage = Machine(tmp_path), ".local/share/opencode/storage"
    machine.write(f"{storage}/session/p/s0.json", {"id": "s0"})
    machine.write(f"{storage}/session/p/s1.json", {"id": "s1", "parentID": "s0", "title": "Look"})
    for role in ("user", "assistant"):
        machine.write(f"{storage}/message/s1/{role}.json", {"role": role})
        machine.write(f"{storage}/part/{role}/1.json", {"type": "text", "text": "Words"})
    await machine.scan()
    (shard,) = machine.sink.shards.values()
    assert (shard.content.role, session_of(shard.content)) == ("assistant", "s0")
