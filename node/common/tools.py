"""The tools whose histories can be imported, and the variables that move those histories."""

from collections.abc import Mapping

# Tools that record a git remote come first: what they tell of a folder serves the others.
TOOLS = (
    "codex",
    "copilot-cli",
    "claude-code",
    "gemini-cli",
    "cursor",
    "opencode",
    "vscode-chat",
    "cline",
    "qwen-code",
    "pi",
    "kimi-code",
    "goose",
    "kilo-code",
    "continue",
)

_FOLDER_VARIABLES = (
    "APPDATA",
    "CLAUDE_CONFIG_DIR",
    "CLINE_DATA_DIR",
    "CLINE_DIR",
    "CLINE_SESSION_DATA_DIR",
    "CODEX_HOME",
    "CONTINUE_GLOBAL_DIR",
    "COPILOT_HOME",
    "CURSOR_CONFIG_DIR",
    "GEMINI_CLI_HOME",
    "GOOSE_PATH_ROOT",
    "KILO_DB",
    "KIMI_CODE_HOME",
    "OPENCODE_DB",
    "PI_CODING_AGENT_DIR",
    "PI_CODING_AGENT_SESSION_DIR",
    "QWEN_HOME",
    "QWEN_RUNTIME_DIR",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
)


def folder_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """The variables that move a history. An empty one puts it back."""
    return {name: environ[name] for name in _FOLDER_VARIABLES if name in environ}
