"""How an agent starts memlane, and how that is written for the agent's shell."""

import os
import re
import shlex
from typing import Literal, NamedTuple

from node.common.home import memlane_home, program

Shell = Literal["bash", "powershell", "bash or powershell"]

_APOSTROPHES = "'‘’‚‛"  # PowerShell takes the curly ones for quotes as well.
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
    if shell == "powershell":  # Without the call operator, it would only print a quoted path.
        return " ".join(["&", *map(_for_powershell, words)])
    return " ".join(map(_for_both, words))


def _for_powershell(word: str) -> str:
    if re.fullmatch(r"[\w-]+", word):
        return word
    return "'" + re.sub(f"([{_APOSTROPHES}])", r"\1\1", word) + "'"


def _for_both(word: str) -> str:
    """Bash refuses the call operator, which PowerShell needs only if a word starts with a quote.

    So quotes go inside the path, around each awkward stretch. A plain path suits cmd.exe as well.
    """
    return re.sub(
        rf"([{_APOSTROPHES}]+)|[^\w./:{_APOSTROPHES}-][^/{_APOSTROPHES}]*",
        lambda found: f'"{found[0]}"' if found[1] else f"'{found[0]}'",
        word.replace("\\", "/"),
    )
