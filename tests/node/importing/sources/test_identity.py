"""A message is the same shard in every shape that its tool keeps it in, so forgetting holds."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.node.importing.sources.shapes import CLINE, CURSOR, NINE_O_CLOCK
from tests.node.importing.support import Machine, claude, tool_use

EDITOR = f"{CURSOR}/globalStorage/state.vscdb"
TRANSCRIPT = ".cursor/projects/gone-shop/agent-transcripts/c1"
GEMINI = ".gemini/tmp/shop"
ASKED, REPLY, LAST = "Is the zebra green?", "Checking the zebra.", "The zebra\nis green."


def text(words):
    return {"type": "text", "text": words}


def editor_rows(machine, rows):
    path = machine.write(EDITOR, b"", "ab")
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(
            "CREATE TABLE IF NOT EXISTS cursorDiskKV (key UNIQUE ON CONFLICT REPLACE, value)"
        )
        values = [(key, json.dumps(value)) for key, value in rows.items()]
        db.executemany("INSERT INTO cursorDiskKV VALUES (?, ?)", values)
    return path


def cursor_editor(machine):
    read = {"name": "read_file", "params": json.dumps({"targetFile": "/gone/shop/zebra.py"})}
    bubbles = [(1, "Look", None), (2, "", read), (1, ASKED, None), (2, REPLY, None)]
    bubbles += [(2, "", read), (2, LAST, None)]
    rows = {
        f"bubbleId:c1:b{n}": {"type": role, "text": words, "toolFormerData": tool}
        for n, (role, words, tool) in enumerate(bubbles)
    }
    composer = {"workspaceIdentifier": {"uri": {"fsPath": "/gone/shop"}}}
    return [editor_rows(machine, {"composerData:c1": composer, **rows})]


def cursor_transcript(machine):
    read = tool_use("Read", path="/gone/shop/zebra.py")
    turns = [
        ("user", [text("<user_query>\nLook\n</user_query>")]),
        ("assistant", [text("[REDACTED]"), read]),
        ("user", [text(f"<user_query>\n{ASKED}\n</user_query>")]),
        ("assistant", [text(f"{REPLY}\n\n[REDACTED]"), read, text(LAST.replace("\n", "\r\n"))]),
    ]
    lines = [{"role": role, "message": {"content": content}} for role, content in turns]
    return [machine.write(f"{TRANSCRIPT}.jsonl", lines)]


def cursor_text(machine):
    reply = f"{REPLY}\n[Tool call] Read\n  path: zebra.py\n{LAST}"
    return [machine.write(f"{TRANSCRIPT}.txt", f"user:\n{ASKED}\n\nassistant:\n{reply}\n")]


def gemini_log(machine, *prompts):
    entries = [
        {"sessionId": session, "timestamp": f"2026-03-04T09:00:{n:02}Z", "message": words}
        for n, (session, words) in enumerate(prompts)
    ]
    return machine.write(f"{GEMINI}/logs.json", entries)


def gemini_saved(machine, *turns):
    history = [{"role": role, "parts": [{"text": words}]} for role, words in turns]
    return machine.write(f"{GEMINI}/checkpoint-my%20tag.json", {"history": history})


def gemini_chat(machine):
    turns = [("user", ASKED), ("gemini", REPLY), ("gemini", LAST)]
    messages = [{"id": f"m{n}", "type": t, "content": c} for n, (t, c) in enumerate(turns)]
    chat = {"sessionId": "aaaaaaaa-1", "messages": messages}
    return [machine.write(f"{GEMINI}/chats/session-1-aaaaaaaa.json", chat)]


def gemini_checkpoint(machine):
    return [
        gemini_log(machine, ("aaaaaaaa-1", ASKED)),
        gemini_saved(machine, ("user", ASKED), ("model", REPLY), ("model", LAST)),
    ]


def cline_shown(machine):
    said = [("text", ASKED), ("text", REPLY), ("completion_result", LAST)]
    entries = [{"ts": NINE_O_CLOCK + n, "say": s, "text": t} for n, (s, t) in enumerate(said)]
    return [machine.write(f"{CLINE}/tasks/1/ui_messages.json", entries)]


def cline_sent(machine):
    call = f"<attempt_completion>\n<result>\n{LAST}\n</result>\n</attempt_completion>"
    messages = [
        {"role": "user", "content": f"<task>\n{ASKED}\n</task>"},
        {"role": "assistant", "content": f"{REPLY}\n\n<read_file>\n<path>a</path>\n</read_file>"},
        {"role": "assistant", "content": call},
    ]
    return [machine.write(f"{CLINE}/tasks/1/api_conversation_history.json", messages)]


def cursor_store(machine):
    path = machine.write(".cursor/chats/0/c1/store.db", b"")
    messages = [
        {"role": "user", "content": f"<user_query>{ASKED}</user_query>"},
        {"role": "assistant", "content": [text(REPLY), text(LAST)]},
    ]
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript("CREATE TABLE meta (key, value); CREATE TABLE blobs (data)")
        db.executemany("INSERT INTO blobs VALUES (?)", [(json.dumps(m),) for m in messages])
    return [path]


def claude_queued(machine, session="s1"):
    queued = {"type": "queued_command", "commandMode": "prompt", "prompt": ASKED}
    record = claude("attachment", "", None, sessionId=session, attachment=queued)
    return [machine.write(f".claude/projects/p/{session}.jsonl", [record])]


def claude_fork(machine):
    return claude_queued(machine, "s2")


@pytest.mark.parametrize(
    ("first", "second", "messages"),
    [
        (cursor_editor, cursor_transcript, 5),
        (cursor_transcript, cursor_editor, 5),
        (cursor_editor, cursor_text, 3),
        (cursor_store, cursor_text, 3),
        (gemini_chat, gemini_checkpoint, 3),
        (gemini_checkpoint, gemini_chat, 3),
        (cline_shown, cline_sent, 3),
        (claude_queued, claude_fork, 1),
    ],
)
def test_what_was_forgotten_stays_so_when_another_shape_is_read(device, first, second, messages):
    laptop = device(MEMLANE_WATCH="0")
    files = Machine(laptop.user_home)
    written = first(files)
    laptop.call("scan")
    hits = laptop.call("recall", query="zebra")["hits"]
    assert hits
    for hit in hits:
        laptop.run("forget", hit["id"], "--yes")
    for path in written:
        path.unlink()

    second(files)
    report = laptop.call("scan")

    assert report["created"] == 0
    assert report["forgotten"] + report["duplicate"] >= messages
    assert laptop.bodies("zebra") == []


async def test_spacing_and_normal_form_do_not_make_another_message(tmp_path):
    machine = Machine(tmp_path)
    for words in ("The caf\u00e9 is open", "The  cafe\u0301\u00a0is open"):
        machine.write(f"{TRANSCRIPT}.txt", f"user:\n{words}\n")
        report = await machine.scan()
    assert (report.created, report.duplicate) == (0, 1)


async def test_a_cursor_reply_waits_until_it_is_whole(tmp_path):
    machine = Machine(tmp_path)
    for words, generating in (("The ze", ["b"]), (LAST, [])):
        composer, bubble = {"generatingBubbleIds": generating}, {"type": 2, "text": words}
        editor_rows(machine, {"composerData:c1": composer, "bubbleId:c1:b": bubble})
        await machine.scan()
    assert machine.sink.said == [("assistant", LAST)]


async def test_a_checkpoint_is_traced_through_sessions_that_share_prompts(tmp_path):
    machine = Machine(tmp_path)
    first = [("first", "Plan it"), ("first", "yes"), ("other", "yes")]
    resumed = [("resumed", "yes"), ("resumed", "/chat save my tag"), ("later", "yes")]
    gemini_log(machine, *first, *resumed)
    turns = [("Plan it", "One"), ("yes", "Two"), ("yes", "Three"), ("AN EXPANDED COMMAND", "Four")]
    gemini_saved(machine, *(each for u, m in turns for each in (("user", u), ("model", m))))
    await machine.scan()
    replies = {c.body: c.thread for c in machine.sink.contents if c.role == "assistant"}
    assert replies == {"One": "first", "Two": "first", "Three": "resumed"}
    assert len(machine.sink.contents) == 8


async def test_a_checkpoint_of_an_unknown_session_is_named_and_left_out(tmp_path):
    machine = Machine(tmp_path)
    path = gemini_saved(machine, ("user", ASKED), ("model", REPLY))
    report = await machine.scan()
    assert (report.created, [problem.file for problem in report.problems]) == (0, [str(path)])


async def test_a_turn_that_gemini_copied_and_then_changed_is_one_shard(tmp_path):
    machine = Machine(tmp_path)
    original, copy = ({"id": each, "type": "gemini", "content": REPLY} for each in ("m1", "n1"))
    lines = [{"sessionId": "g"}, original, {"$set": {"messages": [copy]}}, copy]
    machine.write(f"{GEMINI}/chats/session-1.jsonl", lines)
    assert (await machine.scan()).created == 1
