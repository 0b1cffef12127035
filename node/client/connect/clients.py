"""What memlane registers with each coding agent. docs/clients.md says what each entry rests on."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from node.client.connect import places
from node.client.connect.launch import Launch
from node.client.connect.places import chosen, hooks_file, in_home
from node.client.connect.registration import (
    APPROVAL,
    HOOKS,
    READ_ONLY_TOOLS,
    AllowList,
    Entry,
    Hooks,
    OwnFile,
    Server,
    TomlServer,
    Values,
)

HOOK_SECONDS = 5
_COMMAND = {"type": "command", "timeout": HOOK_SECONDS}
_STARTS_AND_PROMPTS = {
    "SessionStart": "session-start",
    "SubagentStart": "session-start",
    "UserPromptSubmit": "prompt",
}


class Client(NamedTuple):
    program: str
    folder: Path
    entries: list[Entry]
    next_step: str = ""


def _claude_code() -> Client:
    settings = hooks_file("claude-code")
    hooks = Hooks(
        settings,
        agent="claude-code",
        events=_STARTS_AND_PROMPTS | {"PreToolUse": "tool", "PostToolUseFailure": "tool"},
        matchers={"PreToolUse": "Edit|Write|MultiEdit|NotebookEdit"},
        fields=_COMMAND,
        windows_shell="bash or powershell",  # It takes Git Bash if that is installed.
    )
    server = Server(in_home("CLAUDE_CONFIG_DIR", "") / ".claude.json")
    allowed = AllowList(settings, keys=("permissions", "allow"), rule="mcp__memlane__{}")
    return Client("claude", settings.parent, [server, hooks, allowed])


def _codex() -> Client:
    folder = in_home("CODEX_HOME", ".codex")
    hooks = Hooks(
        folder / "hooks.json",
        agent="codex",
        events=_STARTS_AND_PROMPTS | {"PreToolUse": "tool", "PostToolUse": "tool"},
        matchers={"PreToolUse": "Bash|apply_patch", "PostToolUse": "Bash|apply_patch"},
        fields=_COMMAND,
        windows_shell="bash or powershell",  # It takes the shell of the session.
    )
    trust = "Codex runs a new hook only once you have trusted it in /hooks."
    return Client("codex", folder, [TomlServer(folder / "config.toml"), hooks], trust)


def _gemini_cli() -> Client:
    folder = in_home("GEMINI_CLI_HOME", "") / ".gemini"
    settings = folder / "settings.json"
    hooks = Hooks(
        settings,
        agent="gemini-cli",
        events={"SessionStart": "session-start", "BeforeAgent": "prompt", "AfterTool": "tool"},
        matchers=dict.fromkeys(("SessionStart", "BeforeAgent", "AfterTool"), "*"),
        fields={"name": "memlane", "type": "command", "timeout": HOOK_SECONDS * 1000},
        fails_closed=True,
        allows_comments=True,
    )
    # The lowest priority lets any rule of the user's own win.
    rule = (
        f'[[rule]]\nmcpName = "memlane"\ntoolName = {json.dumps(READ_ONLY_TOOLS)}\n'
        'decision = "allow"\npriority = 0\n'
    )
    policy = OwnFile(
        folder / "policies/memlane.toml", part=APPROVAL, comment="#", content=lambda launch: rule
    )
    return Client("gemini", folder, [Server(settings, allows_comments=True), hooks, policy])


def _cursor() -> Client:
    folder = hooks_file("cursor").parent
    arguments = ("mcp", "--folder", "${workspaceFolder}")  # Cursor starts the server in `~`.
    hooks = Hooks(
        hooks_file("cursor"),
        agent="cursor",
        events={
            "sessionStart": "session-start",
            "postToolUse": "tool",
            "postToolUseFailure": "tool",
        },
        fields={},
        is_grouped=False,
        header={"version": 1},
        allows_comments=True,
    )
    # A new list in permissions.json would replace the one that the user keeps in the editor, and
    # Cursor's command line writes its own file when it first runs. So neither is created.
    allowed = [
        AllowList(folder / name, keys=keys, rule=rule, may_create=False, allows_comments=True)
        for name, keys, rule in (
            ("permissions.json", ("mcpAllowlist",), "memlane:{}"),
            ("cli-config.json", ("permissions", "allow"), "Mcp(memlane:{})"),
        )
    ]
    server = Server(folder / "mcp.json", arguments=arguments, allows_comments=True)
    return Client("cursor", folder, [server, hooks, *allowed])


def _copilot_cli() -> Client:
    folder = in_home("COPILOT_HOME", ".copilot")
    hooks = Hooks(
        folder / "hooks/memlane.json",
        agent="copilot-cli",
        events=dict.fromkeys(("sessionStart", "subagentStart"), "session-start")
        | {"userPromptSubmitted": "prompt"}
        | dict.fromkeys(("preToolUse", "postToolUse", "postToolUseFailure"), "tool"),
        fields={"type": "command", "timeoutSec": HOOK_SECONDS},
        is_grouped=False,
        header={"version": 1},
        is_keyed_by_shell=True,
        fails_closed=True,
    )
    server = Server(folder / "mcp-config.json", defaults={"type": "local", "tools": ["*"]})
    return Client("copilot", folder, [server, hooks])


def _opencode() -> Client:
    folder = places.xdg_settings() / "opencode"
    files = [folder / "opencode.jsonc", folder / "opencode.json"]
    # OpenCode reads both files. The one that has the entry already must be the one to lose it.
    present = [path for path in files if path.is_file()]
    ours = [path for path in present if os.access(path, os.R_OK) and _names_us(path)]
    server = Server(
        [*ours, *present, files[-1]][0],
        key="mcp",
        defaults={"type": "local"},
        variables_key="environment",
        has_one_list=True,
        allows_comments=True,
    )
    return Client("opencode", folder, [server, _plugin(folder, "opencode")])


def _cline() -> Client:
    folder = in_home("CLINE_DIR", ".cline")
    holders = [chosen("CLINE_DATA_DIR") or folder / "data"]
    extension = places.desktop_settings() / "Code/User/globalStorage/saoudrizwan.claude-dev"
    holders += [extension] if extension.is_dir() else []
    entries: list[Entry] = []
    for holder in holders:
        file = holder / "settings/cline_mcp_settings.json"
        keys = ("mcpServers", "memlane", "autoApprove")
        entries += [Server(file), AllowList(file, keys=keys, rule="{}")]
    sign = extension if extension.is_dir() else folder
    return Client("cline", sign, [*entries, _plugin(folder, "cline")])


def _vscode() -> Client:
    folder = places.desktop_settings() / "Code/User"
    server = Server(
        folder / "mcp.json", key="servers", defaults={"type": "stdio"}, allows_comments=True
    )
    hooks = Hooks(
        hooks_file("vscode"),
        agent="vscode",
        events=_STARTS_AND_PROMPTS | {"PreToolUse": "tool", "PostToolUse": "tool"},
        fields=_COMMAND,
        is_grouped=False,
    )
    # The folders that VS Code reads by default are other agents' too, which would run the hooks.
    location = Values(
        folder / "settings.json",
        part="the hooks' location",
        keys=("chat.hookFilesLocations",),
        values={places.VSCODE_HOOKS: True},
        allows_comments=True,
    )
    return Client("code", folder, [server, hooks, location])


def _qwen_code() -> Client:
    folder = in_home("QWEN_HOME", ".qwen")
    settings = folder / "settings.json"
    hooks = Hooks(
        settings,
        agent="qwen-code",
        events=_STARTS_AND_PROMPTS | {"PostToolUse": "tool", "PostToolUseFailure": "tool"},
        matchers={"PostToolUse": "^(edit|write_file|notebook_edit)$"},
        # Earlier releases count milliseconds, and later ones still do for a number this large.
        fields={"name": "memlane", "type": "command", "timeout": HOOK_SECONDS * 1000}
        | ({"shell": "powershell"} if os.name == "nt" else {}),
        fails_closed=True,
        allows_comments=True,
    )
    allowed = AllowList(
        settings, keys=("permissions", "allow"), rule="mcp__memlane__{}", allows_comments=True
    )
    return Client("qwen", folder, [Server(settings, allows_comments=True), hooks, allowed])


def _claude_desktop() -> Client:
    folder = places.desktop_settings() / "Claude"
    server = Server(folder / "claude_desktop_config.json")
    return Client("claude-desktop", folder, [server], "Claude Desktop has to be restarted.")


def _windsurf() -> Client:
    folder = Path.home() / ".codeium/windsurf"
    return Client("windsurf", folder, [Server(folder / "mcp_config.json", allows_comments=True)])


def _zed() -> Client:
    if os.name == "nt":
        folder = places.desktop_settings() / "Zed"
    else:
        is_linux = places.desktop_settings() == places.xdg_settings()
        folder = (places.xdg_settings() if is_linux else Path.home() / ".config") / "zed"
    settings = folder / "settings.json"
    allowed = Values(
        settings,
        part=APPROVAL,
        keys=("agent", "tool_permissions", "tools"),
        values={f"mcp:memlane:{tool}": {"default": "allow"} for tool in READ_ONLY_TOOLS},
        allows_comments=True,
    )
    server = Server(settings, key="context_servers", allows_comments=True)
    return Client("zed", folder, [server, allowed])


def _names_us(path: Path) -> bool:
    return b'"memlane"' in path.read_bytes()


def _plugin(folder: Path, agent: str) -> OwnFile:
    """Return a JavaScript plugin that runs the hooks, for an agent that has no other way to."""

    def content(launch: Launch) -> str:
        sources = Path(__file__).with_name("plugins")
        settings = {"PROGRAM": launch.program, "OPTIONS": launch.hook_options(agent)}
        constants = "".join(f"const {k} = {json.dumps(value)};\n" for k, value in settings.items())
        parts = [(sources / f"{name}.js").read_text("utf-8") for name in ("hook", agent)]
        return "\n".join([constants, *parts])

    return OwnFile(folder / "plugins/memlane.js", part=HOOKS, comment="//", content=content)


CLIENTS: dict[str, Callable[[], Client]] = {
    "claude-code": _claude_code,
    "codex": _codex,
    "gemini-cli": _gemini_cli,
    "cursor": _cursor,
    "copilot-cli": _copilot_cli,
    "opencode": _opencode,
    "cline": _cline,
    "vscode": _vscode,
    "qwen-code": _qwen_code,
    "claude-desktop": _claude_desktop,
    "windsurf": _windsurf,
    "zed": _zed,
}
