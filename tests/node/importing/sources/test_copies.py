"""Tools write one message in several places. It is imported once, with its earliest true time."""

import hashlib
import json
import sys

import pytest

from tests.node.importing.sources.shapes import CURSOR, NINE_O_CLOCK, SHAPES, fixture, install
from tests.node.importing.support import Machine, claude

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def timeline(machine):
    return sorted((c.event_time // 10**6 - NINE_O_CLOCK, c.body) for c in machine.sink.contents)


def codex(second, kind, **payload):
    return {"timestamp": f"2026-03-04T09:00:{second:02}.000Z", "type": kind, "payload": payload}


def codex_turn(second, words, turn):
    content = [{"type": "input_text", "text": words}]
    return [
        codex(second, "turn_context", turn_id=turn),
        codex(second, "response_item", type="message", role="user", content=content),
    ]


@pytest.mark.parametrize("copy", ["a", "z"])
async def test_a_resumed_claude_session(machine, copy):
    machine.write(".claude/projects/p/m.jsonl", [claude("assistant", "Done.", "u1", 1)])
    blocks = [{"type": "text", "text": "Done."}]
    machine.write(f".claude/projects/p/{copy}.jsonl", [claude("assistant", blocks, "u1", 30)])
    await machine.scan()
    assert timeline(machine) == [(1, "Done.")]


@pytest.mark.parametrize("turns", [[None] * 3, ["0", "1", "1"], [c * 36 for c in "abc"]])
async def test_a_codex_fork_shares_what_it_copied_and_keeps_its_own(machine, turns):
    fork = [
        codex(20, "session_meta", id="child", forked_from_id="parent"),
        codex(20, "session_meta", id="parent"),
        *codex_turn(20, "yes", turns[0]),
        *codex_turn(25, "yes", turns[2]),
    ]
    machine.write(".codex/sessions/rollout-child.jsonl", fork)
    await machine.scan()
    assert [content.estimated for content in machine.sink.contents] == [True, False]
    parent = [codex(0, "session_meta", id="parent"), *codex_turn(1, "yes", turns[0])]
    machine.write(".codex/sessions/rollout-parent.jsonl", parent + codex_turn(30, "yes", turns[1]))
    await machine.scan()
    assert timeline(machine) == [(1, "yes"), (25, "yes"), (30, "yes")]


async def test_a_codex_rollout_that_is_compressed_and_archived(machine):
    packed = zstd.compress(fixture("codex.jsonl"))
    machine.write(".codex/archived_sessions/rollout-t1.jsonl.zst", packed)
    assert (await machine.scan()).created == 4
    install(machine, "codex.jsonl")
    assert (await machine.scan()).duplicate == 4


async def test_a_codex_rollout_with_only_the_stream_of_events(machine):
    item = {"type": "AgentMessage", "content": [{"type": "Text", "text": "Hello."}]}
    events = [
        codex(1, "event_msg", type="user_message", message="Hi"),
        codex(2, "event_msg", type="item_completed", item=item),
    ]
    machine.write(".codex/sessions/rollout-1.jsonl", events)
    await machine.scan()
    assert timeline(machine) == [(1, "Hi"), (2, "Hello.")]


async def test_gemini_logs_and_checkpoints_repeat_a_chat(machine):
    chat = install(machine, "gemini.json")
    prompt = {"sessionId": "bbbbbbbb-2", "timestamp": "2026-03-04T09:00:01Z"}
    machine.write(".gemini/tmp/shop/logs.json", [prompt | {"message": "Pin the version"}])
    saved = [{"role": "model", "parts": [{"text": "Pinned."}]}]
    checkpoint = machine.write(".gemini/tmp/shop/checkpoint-a.json", saved)
    install(machine, "gemini.json", f".gemini/tmp/{'0' * 64}/chats/{chat.name}")
    await machine.scan()
    for path in (checkpoint, *machine.home.glob(".gemini/tmp/*/chats/*")):
        path.unlink()
    machine.sink.saved = {}
    assert (await machine.scan()).duplicate == 1
    assert timeline(machine) == [(1, "Pin the version"), (2, "Pinned.")]


@pytest.mark.parametrize(
    ("fuller", "chat"), [("cursor-editor.sql", "c1"), ("cursor-store.sql", "a1")]
)
async def test_a_cursor_transcript_yields_to_a_fuller_record(machine, fuller, chat):
    install(machine, fuller)
    install(
        machine, "cursor-transcript.jsonl", f".cursor/projects/p/agent-transcripts/{chat}.jsonl"
    )
    report = await machine.scan()
    assert (report.created, report.tools["cursor"].not_understood) == (len(SHAPES[fuller][1]), 0)


async def test_the_opencode_tree_and_the_database_it_was_copied_into(machine):
    storage = ".local/share/opencode/storage"
    machine.write(f"{storage}/session/p/s1.json", {"id": "s1", "directory": "/gone/shop"})
    created = {"created": (NINE_O_CLOCK + 1) * 1000}
    machine.write(f"{storage}/message/s1/m1.json", {"role": "user", "time": created})
    await machine.scan()
    machine.write(f"{storage}/part/m1/p0.json", {"type": "text", "text": "Fix the typo"})
    assert (await machine.scan()).created == 1
    install(machine, "opencode.sql")
    assert (await machine.scan()).created == 2
    assert machine.sink.one("Fix the typo").project == "shop"


async def test_projects_are_found_behind_hashes_slugs_and_companions(machine):
    folder = machine.write("work/my-shop.v2/a.txt", "").parent
    digest = hashlib.sha256(str(folder).encode()).hexdigest()
    machine.write(".gemini/projects.json", {"projects": {str(folder): "other"}})
    install(machine, "gemini.json", f".gemini/tmp/{digest}/chats/session-1.json")
    machine.write(".gemini/tmp/shop/.project_root", str(folder))
    slug = "-".join([*folder.drive[:1], *folder.parts[1:]]).replace(".", "-")
    install(machine, "cursor-transcript.txt", f".cursor/projects/{slug}/agent-transcripts/x.txt")
    for user in (CURSOR, ".config/Code/User"):
        machine.write(f"{user}/workspaceStorage/w1/workspace.json", {"folder": folder.as_uri()})
    machine.write(".cline/data/sessions/k1/k1.json", {"cwd": str(folder)})
    machine.write(
        ".claude/projects/-gone-shop/s.jsonl",
        [
            claude("user", "Hi", "u", cwd=str(folder)),
        ],
    )
    for name in SHAPES:
        if name.startswith(("gemini.jsonl", "cursor-editor", "cursor-workspace", "cline-session")):
            install(machine, name)
    install(machine, "vscode-chat.json")
    install(machine, "claude-code-note.md")
    await machine.scan()
    elsewhere = {c.thread for c in machine.sink.contents if c.project != "my-shop.v2"}
    assert (elsewhere, machine.sink.one("Is it green?").project) == ({"c1"}, "shop")


@pytest.mark.parametrize(
    ("name", "variable", "at"),
    [
        ("claude-code.jsonl", "CLAUDE_CONFIG_DIR", "moved/projects/p/s.jsonl"),
        (
            "claude-code.jsonl",
            "",
            ".config/claude/projects/p/s/subagents/workflows/w/agent-1.jsonl",
        ),
        ("codex.jsonl", "CODEX_HOME", "moved/sessions/rollout-1.jsonl"),
        ("gemini.json", "GEMINI_CLI_HOME", "moved/.gemini/tmp/p/chats/session-1.json"),
        ("cursor-editor.sql", "APPDATA", "moved/Cursor/User/globalStorage/state.vscdb"),
        (
            "cursor-editor.sql",
            "",
            "Library/Application Support/Cursor/User/globalStorage/state.vscdb",
        ),
        ("cursor-store.sql", "CURSOR_CONFIG_DIR", "moved/chats/0/a1/store.db"),
        ("opencode.sql", "XDG_DATA_HOME", "moved/opencode/opencode-beta.db"),
        ("copilot-cli.jsonl", "COPILOT_HOME", "moved/session-state/p1.jsonl"),
        ("cline-session.json", "CLINE_DIR", "moved/data/sessions/k/k.messages.json"),
    ],
)
async def test_other_systems_and_moved_roots(tmp_path, name, variable, at):
    home = tmp_path / "a [home] #100%"
    machine = Machine(home, {variable: str(home / "moved")})
    install(machine, name, at)
    await machine.scan()
    assert len(machine.sink.said) == len(SHAPES[name][1])


async def test_a_chat_rewritten_whole_offers_only_what_is_new(machine):
    install(machine, "gemini.json")
    await machine.scan()
    chat = json.loads(fixture("gemini.json"))
    chat["messages"].append({"id": "m3", "type": "user", "content": "Thanks"})
    machine.write(SHAPES["gemini.json"][0], json.dumps(chat)[:-20])
    assert (await machine.scan()).skipped == 1
    machine.write(SHAPES["gemini.json"][0], chat)
    assert ((await machine.scan()).created, machine.sink.offered) == (1, 3)
