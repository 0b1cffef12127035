import json
import subprocess
import tomllib

import pytest

from node.common.home import program

ORIGINALS = {
    ".claude.json": '{\n  "numStartups": 3,\n  "mcpServers": {}\n}',
    ".claude/settings.json": '\ufeff{\r\n\t"hooks": {"SessionStart": [{"hooks": '
    '[{"type": "command", "command": "date"}]}]}\r\n}\r\n',
    ".codex/config.toml": '# mine\nmodel = "x"\n\n[mcp_servers.other]\ncommand = "y"\n',
    ".gemini/settings.json": '{\n    // mine\n    "ui": {"theme": "é"} // last\n}\n',
    ".cursor/mcp.json": '{"mcpServers":{"other":{"command":"y"}}}',
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode())


def settings(device):
    paths = [p for p in device.user_home.rglob("*") if p.is_file() and device.home not in p.parents]
    return {str(p.relative_to(device.user_home)): p.read_bytes().decode() for p in paths}


def test_connect_can_be_repeated_and_disconnect_restores_every_byte(device):
    laptop = device()
    write(laptop.user_home, ORIGINALS)
    assert laptop.run("connect", "--dry-run").stdout.count("would add") == 7
    assert settings(laptop) == ORIGINALS
    assert laptop.run("connect").stdout.count("adding") == 7
    files = settings(laptop)
    assert laptop.json("connect")["changes"] == [] and settings(laptop) == files

    server = {"command": program(), "args": ["mcp"], "env": {"MEMLANE_HOME": str(laptop.home)}}
    gemini = json.loads(
        files[".gemini/settings.json"].replace("// mine", "").replace("// last", "")
    )
    assert gemini["mcpServers"]["memlane"] == server
    assert tomllib.loads(files[".codex/config.toml"])["mcp_servers"]["memlane"] == server
    for name in (".claude.json", ".cursor/mcp.json"):
        assert json.loads(files[name])["mcpServers"]["memlane"] == server
    claude = json.loads(files[".claude/settings.json"].encode())
    codex, cursor = (json.loads(files[f"{name}/hooks.json"]) for name in (".codex", ".cursor"))
    groups = [each["hooks"]["SessionStart"][-1] for each in (claude, codex, gemini)]
    assert [group["hooks"][0]["timeout"] for group in groups] == [5, 5, 5000]
    assert cursor["version"] == 1
    assert "hook session-start --agent cursor" in cursor["hooks"]["sessionStart"][0]["command"]

    laptop.run("disconnect")
    assert settings(laptop) == ORIGINALS
    assert laptop.json("disconnect")["changes"] == []
    assert laptop.pid is None


def test_the_registered_hook_finds_an_awkward_home_without_the_variable(device):
    laptop = device("it's a $HOME; (really)", MEMLANE_DEVICE="laptop")
    laptop.capture("Found through the shell", cwd="/w/shop")
    laptop.run("connect", "claude")
    hooks = json.loads(settings(laptop)[".claude/settings.json"])["hooks"]
    output = subprocess.check_output(
        hooks["SessionStart"][0]["hooks"][0]["command"],
        shell=True,
        env={name: value for name, value in laptop.env.items() if name != "MEMLANE_HOME"},
        input=json.dumps({"cwd": "/w/shop"}).encode(),
    )
    assert b"Found through the shell" in output


def test_variables_links_and_modes_are_honoured(device, tmp_path):
    names = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "CURSOR_CONFIG_DIR")
    laptop = device(**{name: str(tmp_path / "laptop" / name) for name in names})
    write(laptop.user_home, {"dotfiles/codex.toml": "a = 1\n"})
    target, link = (laptop.user_home / p for p in ("dotfiles/codex.toml", "CODEX_HOME/config.toml"))
    target.chmod(0o640)
    link.parent.mkdir()
    link.symlink_to(target)
    laptop.run("connect", "claude-code", "codex", "gemini", "cursor")
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o640
    assert {name for name, text in settings(laptop).items() if "memlane" in text} == {
        *("CLAUDE_CONFIG_DIR/.claude.json", "CLAUDE_CONFIG_DIR/settings.json"),
        *("CODEX_HOME/config.toml", "CODEX_HOME/hooks.json", "dotfiles/codex.toml"),
        *("CURSOR_CONFIG_DIR/mcp.json", "CURSOR_CONFIG_DIR/hooks.json"),
        "GEMINI_CLI_HOME/.gemini/settings.json",
    }


def test_an_old_entry_is_updated_and_the_users_additions_stay(device):
    laptop = device()
    old = {"command": "/old/memlane", "args": ["mcp"], "env": {"TZ": "UTC"}, "trust": True}
    theirs = {"type": "command", "command": "date"}
    group = {"hooks": [{"type": "command", "command": "/old/memlane hook session-start"}, theirs]}
    content = {"mcpServers": {"memlane": old}, "hooks": {"SessionStart": [group]}}
    write(laptop.user_home, {".gemini/settings.json": json.dumps(content)})
    laptop.run("connect", "gemini-cli")
    text = settings(laptop)[".gemini/settings.json"]
    server = json.loads(text)["mcpServers"]["memlane"]
    assert "/old/" not in text and text.count("session-start") == 1
    assert server["trust"] and server["env"]["TZ"] == "UTC"
    laptop.run("disconnect")
    left = json.loads(settings(laptop)[".gemini/settings.json"])
    assert left == {"mcpServers": {}, "hooks": {"SessionStart": [{"hooks": [theirs]}]}}


@pytest.mark.parametrize(
    ("agent", "name", "text"),
    [
        ("claude", ".claude/settings.json", '{"hooks": {},}'),
        ("claude", ".claude/settings.json", '{"hooks": {"SessionStart": {}}}'),
        ("claude", ".claude.json", '{"mcpServers": []}'),
        ("gemini", ".gemini/settings.json", "[]"),
        ("codex", ".codex/config.toml", "model = "),
        ("codex", ".codex/config.toml", "mcp_servers = 3"),
    ],
)
def test_a_file_that_cannot_be_parsed_is_refused_and_its_agent_untouched(device, agent, name, text):
    laptop = device()
    write(laptop.user_home, {name: text})
    done = laptop.run("connect", agent, "cursor", check=False)
    assert done.returncode == 1 and name in done.stderr and done.stderr.count("\n") == 1
    files = settings(laptop)
    assert files[name] == text and set(files) == {name, ".cursor/mcp.json", ".cursor/hooks.json"}
