"""Each fixture: where its tool would keep it, and the messages that it must yield."""

import sqlite3
from contextlib import closing
from pathlib import Path

from node.common.projects import Projects
from node.importing.parsing.reading import Reading

FIXTURES = Path(__file__).parents[3] / "fixtures/histories"
NINE_O_CLOCK = 1_772_614_800  # 2026-03-04T09:00:00Z
U, A = "user", "assistant"
CURSOR = ".config/Cursor/User"
CLINE = ".config/Code/User/globalStorage/saoudrizwan.claude-dev"
QWEN = ".qwen/projects/-gone-shop"
KIMI = ".kimi-code/sessions/wd_shop/session_k1"

# The histories of Qwen Code, pi, Kimi Code, Goose, Kilo Code and Continue are cut from what those
# clients wrote while a scripted model gave these replies.
CHECKED = "Checking the file.\n\nRan: cat a.txt\nRan: ls missing.txt"
EDITED = "Fixing the greeting.\n\nEdited: b.txt"
REFUSED = "Removing it.\n\nRefused: rm -rf a.txt"
COUNTED = "There are two files.\n\nRan: ls"

# A time is seconds after nine o'clock; in a list, an estimate; None, an estimate of any value.
# fmt: off
SHAPES = {
    "claude-code.jsonl": (".claude/projects/-gone-shop/s1.jsonl", [
        (U, "Why is checkout slow?", 1),
        (A, "The cart query has no index.\n\n"
            "Read: cart.py\nEdited: billing/ledger.rs\nRan: make migrate", 5),
        (U, "Check the invoices too", 11),
        (A, "Ran: make invoices", 13),
        (U, "/review the tax rules", 16),
        (U, "Ran: git status", 17),
        (A, "# Add the index", 22),
        (U, "<div>pasted</div> markup", 23),
        (A, "Invoices are fine.", 25),
    ]),
    "claude-code-note.md": (".claude/projects/-gone-shop/memory/deploys.md", [
        (A, "---\nname: deploys\n---\n\nDeploy from the release branch.", None),
    ]),
    "codex.jsonl": (".codex/sessions/2026/03/04/rollout-t1.jsonl", [
        (U, "Rename the flag", 1),
        (A, "Renaming it.\n\nEdited: flags.py\nRan: pytest -q", 2),
        (U, "yes", 7),
        (U, "yes", 8),
    ]),
    "codex-legacy.jsonl": (".codex/sessions/rollout-t0.jsonl", [
        (U, "Drop the old table", [0]), (A, "Dropped.", [0]),
    ]),
    "codex-document.json": (".codex/sessions/rollout-t2.json", [
        (U, "List the routes", [0]), (A, "There are four.", [0]),
    ]),
    "codex-paginated.jsonl": (".codex/archived_sessions/rollout-t3.jsonl", [
        (A, "No faults found.", 2),
    ]),
    "gemini.jsonl": (".gemini/tmp/shop/chats/session-2026-03-04T09-00-aaaaaaaa.jsonl", [
        (U, "Add a retry to @net.py", 1),
        (A, "Adding one.\n\nEdited: net.py", 2),
        (U, "/etc/hosts looks wrong", 10),
    ]),
    "gemini.json": (".gemini/tmp/shop/chats/session-2026-03-04T09-00-bbbbbbbb.json", [
        (U, "Pin the version", 1), (A, "Pinned.", 2),
    ]),
    "gemini-logs.json": (".gemini/tmp/shop/logs.json", [(U, "Explain the build", 0)]),
    "gemini-checkpoint.json": (".gemini/tmp/depot/checkpoint-schema.json", [
        (U, "Sketch the schema", 0), (A, "Three tables will do.", [0]),
    ]),
    "cursor-editor.sql": (f"{CURSOR}/globalStorage/state.vscdb", [
        (U, "An inline chat", [5]),
        (U, "Is it green?", 1),
        (A, "Running the tests.\n\nRan: npm test", 2),
        (U, "Then ship it", 4),
    ]),
    "cursor-workspace.sql": (f"{CURSOR}/workspaceStorage/w1/state.vscdb", [
        (U, "What is a monad?", [0]), (A, "A way to chain steps.", [0]),
    ]),
    "cursor-store.sql": (".cursor/chats/0a/a1/store.db", [
        (U, "Bump the lockfile", [0]), (A, "Bumping.\n\nRan: uv lock", [0]),
    ]),
    "cursor-transcript.jsonl": (".cursor/projects/gone-shop/agent-transcripts/x1/x1.jsonl", [
        (U, "Split this module", 0), (A, "Splitting it in two.\n\nEdited: two.py", [0]),
    ]),
    "cursor-transcript.txt": (".cursor/projects/gone-shop/agent-transcripts/x2.txt", [
        (U, "Name the queue", None), (A, "Call it outbox.", None),
    ]),
    "opencode.sql": (".local/share/opencode/opencode.db", [
        (U, "Fix the typo", 1), (A, "Anything else?", 4), (A, "Fixed.\n\nEdited: a.md", 2),
    ]),
    "copilot-cli.jsonl": (".copilot/session-state/p1/events.jsonl", [
        (U, "Count the files", 2), (A, "Twelve.\n\nRan: ls | wc -l", 7),
    ]),
    "vscode-chat.json": (".config/Code/User/workspaceStorage/w1/chatSessions/v1.json", [
        (U, "Where is main?", 1), (A, "It is in `app.ts`.\n\nEdited: /gone/shop/app.ts", [1]),
    ]),
    "vscode-chat.jsonl": (".config/VSCodium/User/globalStorage/emptyWindowChatSessions/v2.jsonl", [
        (U, "Build it", 2), (A, "Built.\n\nRan: npm run build", [2]),
    ]),
    "cline-session.json": (".cline/data/sessions/k1/k1.messages.json", [
        (U, "Shrink the icon", 1), (A, "Shrinking it.\n\nEdited: icon.tsx", 2),
    ]),
    "cline-task.json": (f"{CLINE}/tasks/1/ui_messages.json", [
        (U, "Add a footer", 0),
        (A, "Adding it.\n\nEdited: footer.tsx", 2),
        (A, "Which colour?", 4),
        (U, "Grey", 5),
    ]),
    "cline-api.json": (".cline/data/tasks/1772614800000/api_conversation_history.json", [
        (U, "Add a header", [0]), (A, "Header added.", [0]),
    ]),
    "qwen-code.jsonl": (f"{QWEN}/chats/q1.jsonl", [
        (U, "Fix the greeting", 0), (A, CHECKED, 1), (A, EDITED, 5),
        (A, "The greeting is fixed.", 7),
        (U, "Count the files in @a.txt", 9), (A, "Delegating.", 10),
        (A, "Two, says the helper.", 12),
        (U, "Delete the file", 13), (A, "Asking.", 14),
        (U, "Asked: Which greeting?\nAnswer: hi", 15), (A, REFUSED, 16),
        (U, "Leave it", 18), (A, "I left it.", 19),
    ]),
    "qwen-code-subagent.jsonl": (f"{QWEN}/subagents/q1/agent-1.jsonl", [(A, COUNTED, 4)]),
    "pi.jsonl": (".pi/agent/sessions/--gone-shop--/2026-03-04T09-00-00-000Z_p1.jsonl", [
        (U, "Fix the greeting", 4), (A, CHECKED, 5), (A, EDITED, 9),
        (A, "The greeting is fixed.", 11),
        (U, "Delete the file", 12), (A, REFUSED, 14), (A, "I left it.", 16),
        (U, "Ran: git status -s", 17),
    ]),
    "kimi-code.jsonl": (f"{KIMI}/agents/main/wire.jsonl", [
        (U, "Fix the greeting", 3), (A, CHECKED, 6), (A, EDITED, 11),
        (A, "The greeting is fixed.", 15),
        (U, "Delete the file", 17), (A, REFUSED, 18), (A, "I left it.", 22),
    ]),
    "kimi-code-subagent.jsonl": (f"{KIMI}/agents/agent-0/wire.jsonl", [(A, COUNTED, 7)]),
    "goose.sql": (".local/share/goose/sessions/sessions.db", [
        (U, "Fix the greeting", 0), (A, CHECKED, 0), (A, EDITED, 0),
        (A, "The greeting is fixed.", 0),
        (U, "Count the files", 0), (A, "Delegating.", 0), (A, "Two, says the helper.", 1),
        (A, COUNTED, 1),
        (U, "Try another way", 1), (A, "Forked answer.", 1),
        (U, "Delete the file", 1), (A, REFUSED, 1), (A, "I left it.", 1),
    ]),
    "kilo-code.sql": (".local/share/kilo/kilo.db", [
        (U, "Fix the greeting", 0), (A, CHECKED, 1), (A, EDITED, 3),
        (A, "The greeting is fixed.", 4),
        (U, "Count the files", 5), (A, "Delegating.", 6), (A, "Two, says the helper.", 10),
        (A, COUNTED, 9),
        (U, "Try another way", 11), (A, "Forked answer.", 12),
        (U, "Delete the file", 13), (A, REFUSED, 14),
    ]),
    "continue.json": (".continue/sessions/c1.json", [
        (U, "Fix the greeting", None), (A, CHECKED, None), (A, EDITED, None),
        (A, "The greeting is fixed.", None),
        (U, "Delete the file", None), (A, REFUSED, None),
    ]),
    "aider.md": ("files/.aider.chat.history.md", [
        (U, "Cache the totals\nper customer", None),
        (A, "Here is the change.\n\n#### A heading of mine\n> and a quotation\n\n"
            "Edited: cart.py", None),
        (U, "is it safe?", None),
    ]),
    "chatgpt.json": ("files/conversations-000.json", [
        (U, "What bird is this?", 1), (A, "A wren.", 4),
    ]),
    "claude-ai.json": ("files/conversations.json", [(U, "Name a prime", 1), (A, "Seven.", 2)]),
    "notes.md": ("files/notes.md", [
        ("", "---\ndate: 2026-03-04T09:00:00Z\n---\n"
             "# Runbook\n\n## Restart\n\n```sh\n# not a heading\nmake restart\n```"
             "\n\n[redacted:private]", 0),
        ("", "## Roll back\n\nUse the previous tag.", 0),
    ]),
    "rows.jsonl": ("files/rows.jsonl", [
        ("", "Invoices round half up.", 1), (U, "Is the café open?", 2), (A, "Until five.", 2),
    ]),
}
# fmt: on
LOGGED = {"sessionId": "dddddddd-4", "timestamp": "2026-03-04T09:00:00Z"}
COMPANIONS = {
    "gemini-checkpoint.json": (
        ".gemini/tmp/depot/logs.json",
        [LOGGED | {"message": "Sketch the schema"}],
    ),
}


def fixture(name):
    return (FIXTURES / name).read_bytes()


def install(machine, name, at=None, data=None):
    at = at or SHAPES[name][0]
    if name in COMPANIONS:
        machine.write(*COMPANIONS[name])
    if not name.endswith(".sql"):
        return machine.write(at, data or fixture(name))
    path = machine.write(at, b"")
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"PRAGMA synchronous = OFF; {fixture(name).decode()}")
    return path


async def take_in(machine, path):
    if path.parent.name == "files":
        return await machine.importer.import_path(str(path), "personal")
    return await machine.scan()


def reading_of(path, home, tool):
    projects = Projects()
    return Reading(tool, path, home, projects.locate, projects.known.keys(), lambda *_: None, 1)
