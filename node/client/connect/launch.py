"""How an agent starts memlane, and how that is written for the agent's shell."""

import os
import re
import shlex
from typing import Literal, NamedTuple

from node.common.home import memlane_home, program

Shell = Literal["bash", "powershell", "cmd"]

_OUR_HOOK = re.compile(
    r"""memlane(?:\.exe)?\\?["']? hook (?:session-start|prompt|tool)\b""", re.IGNORECASE
)


class Launch(NamedTuple):
    program: str
    home: str | None  # This is set if it has to be spelt out, because agents pass on few variables.

    def hook_options(self, agent: str) -> list[str]:
        return ["--agent", agent, *(["--home", self.home] if self.home else [])]


def this_install() -> Launch:
    is_chosen = os.environ.get("MEMLANE_HOME") or os.environ.get("XDG_DATA_HOME")
    return Launch(program(), str(memlane_home()) if is_chosen else None)


def is_our_hook(command: object) -> bool:
    return isinstance(command, str) and _OUR_HOOK.search(command) is not None


def command_line(words: list[str], shell: Shell) -> str:
    if shell == "bash":
        return shlex.join(words)
    quoted = [w if re.fullmatch(r"[\w-]+", w) else _quoted(w, shell) for w in words]
    # Without the call operator, PowerShell would print a quoted path and not run it.
    return " ".join(["&", *quoted] if shell == "powershell" else quoted)


def _quoted(word: str, shell: Shell) -> str:
    if shell == "powershell":  # It takes curly quotes for quotes as well.
        return "'" + re.sub("(['‘’‚‛])", r"\1\1", word) + "'"
    return f'"{word}"'  # A path on Windows cannot hold a double quote.
