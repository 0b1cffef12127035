import json
import subprocess
import sys

from node.common.home import program

EXAMINE = """
import asyncio, sys, msgspec
from node.operations.doctor.agents import examine
sys.stdout.buffer.write(msgspec.json.encode(asyncio.run(examine())))
"""


def findings(device):
    output = subprocess.check_output([sys.executable, "-c", EXAMINE], env=device.env)
    return [(found["level"], found["message"], found["fix"]) for found in json.loads(output)]


def test_an_earlier_registration_is_due_until_connect_runs_again(device):
    laptop = device()
    assert findings(laptop) == []
    hook = {"type": "command", "command": f"{program()} hook session-start --agent claude-code"}
    server = {"mcpServers": {"memlane": {"command": program(), "args": ["mcp"]}}}
    (laptop.user_home / ".claude").mkdir()
    (laptop.user_home / ".claude.json").write_text(json.dumps(server))
    hooks = {"hooks": {"SessionStart": [{"hooks": [hook]}]}}
    (laptop.user_home / ".claude/settings.json").write_text(json.dumps(hooks))
    [(level, message, fix)] = findings(laptop)
    assert (level, fix) == ("note", "run `memlane connect claude-code`")
    assert message.startswith("claude-code needs an update of the hooks and approval")

    laptop.run("connect", "claude-code", "codex", "opencode")
    laptop.env["MEMLANE_HOME"] += "-other"  # A node's variables need not be those of `connect`.
    assert findings(laptop) == [("ok", "connected to claude-code, codex, opencode", "")]


def test_a_program_that_is_gone_and_a_broken_file_are_named(device):
    laptop = device()
    gone = laptop.user_home / "gone/memlane"
    server = {"mcpServers": {"memlane": {"command": str(gone)}}}
    (laptop.user_home / ".claude.json").write_text(json.dumps(server))
    (laptop.user_home / ".qwen").mkdir()
    (laptop.user_home / ".qwen/settings.json").write_text('{"memlane"')
    moved, broken = (message for _, message, _ in findings(laptop))
    assert moved == f"claude-code runs {gone}, which is gone"
    assert broken.startswith(f"cannot parse {laptop.user_home / '.qwen/settings.json'}")
