"""How each real agent is pointed at the scripted model, and what its tools are called.

Each is allowed its own shell and editor. None is given any flag or setting that approves memlane.
"""

import json

from tests.clients.model import Call


class Agent:
    ending = ("Done.",)
    shows_receipts = False

    def connect(self, machine):
        self.prepare(machine, machine.model.url)
        machine.run("connect", self.name)

    def recall(self, query):
        return [Call("memlane.*recall", {"query": query})]


class ClaudeCode(Agent):
    name, program = "claude-code", "claude"
    command = ("claude", "--allowedTools", "Bash,Write,Agent", "-p")

    def prepare(self, machine, url):
        machine.env |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "none"}
        quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY")
        machine.env |= dict.fromkeys((*quiet, "DISABLE_AUTOUPDATER"), "1")

    def recall(self, query):
        return [
            Call("ToolSearch", {"query": "select:mcp__memlane__recall"}),
            *super().recall(query),
        ]

    def shell(self, command):
        return Call("^Bash$", {"command": command})

    def create(self, path, text):
        return Call("^Write$", {"file_path": str(path), "content": text})


class Codex(Agent):
    name = program = "codex"
    # The flag stands in for trusting the hooks in /hooks, as `connect` tells the user to.
    command = ("codex", "exec", "--dangerously-bypass-hook-trust", "-s", "workspace-write")

    def prepare(self, machine, url):
        machine.env["MODEL_KEY"] = "none"
        machine.write(
            ".codex/config.toml",
            'model_provider = "scripted"\ncheck_for_update_on_startup = false\n'
            "[analytics]\nenabled = false\n"
            f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{url}/v1"\n'
            'wire_api = "responses"\nenv_key = "MODEL_KEY"\n',
        )

    def recall(self, query):
        return [self._call("mcp__memlane__recall", {"query": query})]

    def shell(self, command):
        return self._call("exec_command", {"cmd": command})

    def create(self, path, text):
        patch = f"*** Begin Patch\n*** Add File: {path.name}\n+{text}\n*** End Patch"
        return self._call("apply_patch", patch)

    def _call(self, tool, arguments):
        return Call("(^|/)exec$", f"text(await tools.{tool}({json.dumps(arguments)}))")


class GeminiCli(Agent):
    name, program = "gemini-cli", "gemini"
    command = ("gemini", "--allowed-tools", "run_shell_command,write_file", "-p")
    shows_receipts = True

    def prepare(self, machine, url):
        machine.env |= {"GEMINI_API_KEY": "none", "GOOGLE_GEMINI_BASE_URL": url}
        login = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
        machine.write(".gemini/settings.json", login | _GEMINI_QUIET)
        machine.write(".gemini/trustedFolders.json", {str(machine.project): "TRUST_FOLDER"})

    def shell(self, command):
        return Call("run_shell_command", {"command": command})

    def create(self, path, text):
        return Call("write_file", {"file_path": str(path), "content": text})


class QwenCode(GeminiCli):
    name, program = "qwen-code", "qwen"
    command = (
        *("qwen", "--auth-type", "openai", "--approval-mode", "auto-edit"),
        *("--allowed-tools", "run_shell_command", "-p"),
    )
    shows_receipts = False

    def prepare(self, machine, url):
        machine.env |= {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "none"}
        machine.env["OPENAI_MODEL"] = "scripted"
        machine.write(".qwen/settings.json", _GEMINI_QUIET)

    def recall(self, query):
        return [
            Call("tool_search", {"query": "select:mcp__memlane__recall"}),
            Call("tool_call", {"name": "mcp__memlane__recall", "arguments": {"query": query}}),
        ]


class CopilotCli(Agent):
    name, program = "copilot-cli", "copilot"
    command = ("copilot", "--allow-tool", "shell", "--allow-tool", "write", "-p")

    def prepare(self, machine, url):
        machine.env |= {"COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false"}
        machine.env |= {"COPILOT_PROVIDER_BASE_URL": f"{url}/v1", "COPILOT_MODEL": "scripted"}

    def shell(self, command):
        return Call("^bash$", {"command": command, "description": "A command"})

    def create(self, path, text):
        return Call("^create$", {"path": str(path), "file_text": text})


class OpenCode(Agent):
    name = program = "opencode"
    command = ("opencode", "run")

    def prepare(self, machine, url):
        unwanted = ("MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        machine.env |= {f"OPENCODE_DISABLE_{name}": "1" for name in unwanted}
        machine.env["npm_config_offline"] = "true"  # It fetches the types for plugins' authors.
        options = {"baseURL": f"{url}/v1", "apiKey": "none"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
        settings = {"autoupdate": False, "share": "disabled", "model": "scripted/m"}
        settings["provider"] = {"scripted": provider}
        machine.write(".config/opencode/opencode.json", settings)

    def shell(self, command):
        return Call("^(bash|shell)$", {"command": command, "description": "A command"})

    def create(self, path, text):
        return Call("^write$", {"filePath": str(path), "content": text})


class Cline(Agent):
    """By default it approves every tool."""

    name = program = "cline"
    command = ("cline",)
    ending = (Call("submit_and_exit", {"summary": "The work is done.", "verified": True}),)

    def prepare(self, machine, url):
        machine.env |= {"CLINE_NO_AUTO_UPDATE": "1", "CLINE_TELEMETRY_DISABLED": "1"}
        provider = ("--provider", "openai-compatible", "--baseurl", f"{url}/v1")
        machine.execute("cline", "auth", *provider, "--apikey", "none", "--modelid", "scripted")

    def shell(self, command):
        return Call("^run_commands$", {"commands": [command]})

    def create(self, path, text):
        return Call("^editor$", {"path": str(path), "new_text": text})


_GEMINI_QUIET = {
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False},
}
AGENTS = [ClaudeCode(), Codex(), GeminiCli(), CopilotCli(), OpenCode(), Cline(), QwenCode()]
