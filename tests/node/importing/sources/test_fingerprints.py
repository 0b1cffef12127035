"""Frozen. If a digest changes, stored messages are imported again, forgotten ones too."""

import hashlib

import pytest

from tests.node.importing.sources.shapes import SHAPES, install, take_in
from tests.node.importing.support import Machine

# The start of the SHA-256 of each history's fingerprints, in sorted order.
DIGESTS = {
    "claude-code.jsonl": "ece676be6b01",
    "claude-code-note.md": "60eef59d33ac",
    "codex.jsonl": "b200c7be4cea",
    "codex-legacy.jsonl": "d66efcc106df",
    "codex-document.json": "e711f3648c7d",
    "codex-paginated.jsonl": "199a17782096",
    "gemini.jsonl": "74ac5709a2e6",
    "gemini.json": "0c66013e110f",
    "gemini-logs.json": "d89cd4c64b8a",
    "gemini-checkpoint.json": "00eb03996069",
    "cursor-editor.sql": "27b2ad76589a",
    "cursor-workspace.sql": "426b2072cefc",
    "cursor-store.sql": "6b81184c8176",
    "cursor-transcript.jsonl": "07bb5a90d9c9",
    "cursor-transcript.txt": "5159237db7d6",
    "opencode.sql": "67a1d7dcf00f",
    "copilot-cli.jsonl": "ce36d0db515b",
    "vscode-chat.json": "f11b285ca430",
    "vscode-chat.jsonl": "9ba9251c1b70",
    "cline-session.json": "8883a0fc51a4",
    "cline-task.json": "f864e3c722ac",
    "cline-api.json": "c74f5d1903b4",
    "qwen-code.jsonl": "cc4ea47db877",
    "qwen-code-subagent.jsonl": "ab0681a5aa2c",
    "pi.jsonl": "c9bd5b44924c",
    "kimi-code.jsonl": "80a6c569c133",
    "kimi-code-subagent.jsonl": "31355eccd3ea",
    "goose.sql": "f5d514778173",
    "kilo-code.sql": "59d38229e79b",
    "continue.json": "203895b87e94",
    "aider.md": "24d17268232f",
    "chatgpt.json": "9c0d92ea5098",
    "claude-ai.json": "3dc58a884c56",
    "notes.md": "1abe9774f900",
    "rows.jsonl": "4ed0efc4783c",
}


@pytest.mark.parametrize("name", SHAPES)
async def test_a_history_keeps_its_fingerprints(name, tmp_path):
    machine = Machine(tmp_path)
    await take_in(machine, install(machine, name))
    fingerprints = sorted(content.fingerprint for content in machine.sink.contents)
    assert hashlib.sha256(b"".join(fingerprints)).hexdigest()[:12] == DIGESTS[name]
