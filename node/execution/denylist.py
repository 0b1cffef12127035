"""A speed bump before commands that are hard to undo. Any script can go round it."""

import re
import unicodedata
from collections.abc import Sequence

# Each pattern is matched from the start of a command. The command is in lower case, with one space
# after each word.
_COMMANDS = {
    "deletes recursively": r"rm (.* )?(-[a-qs-z]*r[a-z]*|--recursive) |find .* -delete "
    r"|(rd|rmdir|del) (.* )?/s |remove-item .*-recurse",
    "raises privileges": r"(sudo|su|doas|pkexec|runas) ",
    "overwrites a disk": r"(mkfs\S*|wipefs|shred|fdisk|parted|diskpart) |dd .*of=/dev/(?!null )"
    r"|format [a-z]: ",
    "stops the machine": r"(systemctl )?(shutdown|reboot|halt|poweroff) |init [06] ",
    "kills other programs": r"(killall|pkill) |kill .+ -1 |taskkill (.* )?/im ",
    "changes permissions recursively": r"ch(mod|own) (.* )?(-[a-z]*r|--recursive) ",
    "discards work in git": r"git (.* )?(push (.* )?(--force\S*|-f|\+\S+)|reset (.* )?--hard"
    r"|clean (.* )?(-[a-eg-z]*f[a-z]*|--force)) ",
    "would go round what agents may read": r"memlane ",
}
# These are matched anywhere, with no spaces at all.
_PHRASES = {
    "drops data": r"drop(table|database|schema)|truncatetable",
    "runs a download": r"(curl|wget)[^|]*\|(sudo)?(ba|z)?sh",
    "is a fork bomb": r"\(\)\{[^|]{1,20}\|[^&]{1,20}&",
    "writes to a disk device": r">/dev/(sd|nvme|disk)",
}
_NEXT_COMMAND = re.compile(r"[;&|(){}`\n]|\s(?:-exec|-execdir|/c|-command)\s|(?<=sh)\s+-[a-z]*c\s")
_WRAPPER = re.compile(r"env|nice|nohup|time|timeout|xargs|exec|command|busybox|-.*|\d.*|\w+=.*")


def objection(arguments: Sequence[str]) -> str | None:
    """Return what is wrong with the command, whatever its case, spacing, quoting or folder."""
    program = re.split(r"[/\\]", arguments[0])[-1]
    text = unicodedata.normalize("NFKC", " ".join([program, *arguments[1:]])).casefold()
    text = re.sub(r"""["'\\]""", "", text)
    commands = [_bare(part.split()) for part in _NEXT_COMMAND.split(text)]
    for reason, pattern in _COMMANDS.items():
        if any(re.match(pattern, command) for command in commands):
            return reason
    squeezed = "".join(text.split())
    return next((why for why, phrase in _PHRASES.items() if re.search(phrase, squeezed)), None)


def _bare(words: list[str]) -> str:
    """Return the command without its program's folder, or wrappers such as `env` before it."""
    for place, word in enumerate(words):
        program = re.sub(r"\.(exe|com|cmd|bat)$", "", word.rpartition("/")[2])
        if not _WRAPPER.fullmatch(word) and not _WRAPPER.fullmatch(program):
            return " ".join([program, *words[place + 1 :], ""])
    return ""
