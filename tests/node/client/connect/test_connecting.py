import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from node.client.connect.clients import CLIENTS
from node.client.connect.json_text import JsonText
from node.client.connect.launch import command_line, is_our_hook
from node.common.home import program
from tests.harness import IS_WINDOWS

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
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def settings(device):
    paths = [p for p in device.user_home.rglob("*") if p.is_file() and device.home not in p.parents]
    return {p.relative_to(device.user_home).as_posix(): p.read_bytes().decode() for p in paths}


def test_connect_can_be_repeated_and_disconnect_restores_every_byte(device):
    laptop = device()
    write(laptop.user_home, ORIGINALS)
    assert laptop.run("connect", "--dry-run").stdout.count("would add") == 8
    assert settings(laptop) == ORIGINALS
    assert laptop.run("connect").stdout.count("adding") == 8
    files = settings(laptop)
    assert laptop.json("connect")["changes"] == [] and settings(laptop) == files

    server = {"command": program(), "args": ["mcp"], "env": {"MEMLANE_HOME": str(laptop.home)}}
    gemini = json.loads(
        files[".gemini/settings.json"].replace("// mine", "").replace("// last", "")
    )
    assert gemini["mcpServers"]["memlane"] == server
    assert tomllib.loads(files[".codex/config.toml"])["mcp_servers"]["memlane"] == server
    assert json.loads(files[".claude.json"])["mcpServers"]["memlane"] == server
    in_workspace = server | {"args": ["mcp", "--folder", "${workspaceFolder}"]}
    assert json.loads(files[".cursor/mcp.json"])["mcpServers"]["memlane"] == in_workspace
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
    # On Windows this runs in cmd.exe, which takes only plain paths.
    laptop = device("plain" if IS_WINDOWS else "it's a $HOME; (really)", MEMLANE_DEVICE="laptop")
    shop = os.path.abspath("/w/shop")
    laptop.capture("Found through the shell", cwd=shop)
    laptop.run("connect", "claude")
    hooks = json.loads(settings(laptop)[".claude/settings.json"])["hooks"]
    output = subprocess.check_output(
        hooks["SessionStart"][0]["hooks"][0]["command"],
        shell=True,
        env={name: value for name, value in laptop.env.items() if name != "MEMLANE_HOME"},
        input=json.dumps({"cwd": shop}).encode(),
    )
    assert b"Found through the shell" in output


@pytest.mark.posix("needs modes and symbolic links")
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
        *("GEMINI_CLI_HOME/.gemini/settings.json", "GEMINI_CLI_HOME/.gemini/policies/memlane.toml"),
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
    assert (
        done.returncode == 1
        and os.path.normpath(name) in done.stderr
        and done.stderr.count("\n") == 1
    )
    files = settings(laptop)
    assert files[name] == text and set(files) == {name, ".cursor/mcp.json", ".cursor/hooks.json"}


on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the files are elsewhere")
EXTENSION = ".config/Code/User/globalStorage/saoudrizwan.claude-dev/settings"
OTHERS = {
    ".claude/settings.json": '{"permissions": {"allow": ["mcp__memlane__read", "Bash(ls)"]}}',
    ".cursor/permissions.json": '{"mcpAllowlist": ["other:*"]}',
    ".config/zed/settings.json": '// Zed\n{\n  "agent": {"tool_permissions": {"tools": {\n'
    '    "mcp:memlane:read": {"default": "deny"},\n  }}},\n  "ui_font_size": 16, // big\n}\n',
    ".config/Code/User/settings.json": '{\r\n\t"editor.fontSize": 14,\r\n}',
    ".config/opencode/opencode.jsonc": '{\n  /* mine */\n  "model": "a/b",\n}\n',
    ".gemini/policies/memlane.toml": '[[rule]]\nmcpName = "memlane"\ndecision = "ask_user"\n',
    ".qwen/settings.json": '{"permissions": {"allow": []}}',
    f"{EXTENSION}/cline_mcp_settings.json": '{\n  "mcpServers": {}\n}',
}


@on_linux
def test_every_agent_is_connected_and_what_the_user_had_stays_theirs(device):
    laptop = device()
    write(laptop.user_home, OTHERS)
    said = laptop.run("connect", *CLIENTS).stdout
    assert "claude-code: adding the hooks and approval of the read-only tools (recall," in said
    files = settings(laptop)
    assert laptop.json("connect")["changes"] == []

    def read(name, *path):
        return JsonText(files[name], allows_comments=True).get(path)

    ours = [f"mcp__memlane__{tool}" for tool in ("recall", "timeline", "sessions")]
    assert read(".claude/settings.json", "permissions", "allow")[2:] == ours
    assert read(".cursor/permissions.json", "mcpAllowlist")[:2] == ["other:*", "memlane:recall"]
    assert ".cursor/cli-config.json" not in files
    zed = read(".config/zed/settings.json", "agent", "tool_permissions", "tools")
    assert [rule["default"] for rule in zed.values()] == ["deny", "allow", "allow", "allow"]
    assert files[".gemini/policies/memlane.toml"] == OTHERS[".gemini/policies/memlane.toml"]
    assert read(".config/opencode/opencode.jsonc", "mcp", "memlane", "command") == [
        program(),
        "mcp",
    ]
    [location] = read(".config/Code/User/settings.json", "chat.hookFilesLocations")
    assert "--agent vscode" in files[location.removeprefix("~/")]
    for name, key in {
        ".config/Code/User/mcp.json": "servers",
        ".config/zed/settings.json": "context_servers",
        ".config/Claude/claude_desktop_config.json": "mcpServers",
        ".codeium/windsurf/mcp_config.json": "mcpServers",
        f"{EXTENSION}/cline_mcp_settings.json": "mcpServers",
    }.items():
        assert read(name, key, "memlane", "command") == program()

    laptop.run("disconnect")
    assert settings(laptop) == OTHERS


def test_disconnect_ignores_a_broken_file_that_never_named_memlane(device):
    laptop = device()
    write(laptop.user_home, {".qwen/settings.json": "{oops"})
    assert laptop.json("disconnect") == {"changes": [], "failures": {}, "dry_run": False}


@pytest.mark.posix("needs sh")
def test_a_missing_program_cannot_stop_an_agent_that_fails_closed(device):
    laptop = device()
    laptop.run("connect", "copilot")
    [hook] = json.loads(settings(laptop)[".copilot/hooks/memlane.json"])["hooks"]["preToolUse"]
    command = hook["bash"].replace(program(), str(laptop.user_home / "gone/memlane"))
    assert subprocess.run(command, shell=True, capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("shell", "expected"),
    [
        ("bash", r"""'C:\O'"'"'Neil $x\memlane.exe' hook tool"""),
        ("powershell", r"& 'C:\O''Neil $x\memlane.exe' hook tool"),
        ("bash or powershell", """C:/O"'"Neil' $x'/memlane.exe hook tool"""),
    ],
)
def test_a_command_is_quoted_for_its_shell_and_known_again(shell, expected):
    assert command_line([r"C:\O'Neil $x\memlane.exe", "hook", "tool"], shell) == expected
    assert is_our_hook(expected)


@pytest.mark.posix("runs a shell script in the place of memlane.exe")
@pytest.mark.parametrize(
    ("name", "shell"),
    [("bash", "bash or powershell"), ("pwsh", "bash or powershell"), ("pwsh", "powershell")],
)
def test_the_shells_of_windows_read_back_awkward_paths(tmp_path, name, shell):
    if not shutil.which(name):
        pytest.skip(f"needs {name}")
    folder = tmp_path / "Ann O'Neil" / "$HOME %PATH% R&D" / "‘é’ “x” `n (1);#,~!@{}" / "'$x'"
    folder.mkdir(parents=True)
    (folder / "memlane.exe").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (folder / "memlane.exe").chmod(0o755)
    arguments = ["hook", "tool", "--home", str(folder)]
    line = command_line([str(folder / "memlane.exe"), *arguments], shell)
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    env = os.environ | quiet | {"HOME": str(tmp_path)}
    done = subprocess.run([name, "-c", line], env=env, capture_output=True, encoding="utf-8")
    assert done.stdout.splitlines() == arguments and is_our_hook(line), done.stderr
