"""Command lines by this system's rules. On Windows, a backslash is part of a path."""

import shlex
import sys
from collections.abc import Sequence


def split_words(line: str) -> list[str]:
    if sys.platform == "win32":
        from win32api import CommandLineToArgv

        # Windows has other rules for the first word, and takes an empty line for this program.
        return list(CommandLineToArgv(f"first {line}")[1:])
    return shlex.split(line)


def join_words(words: Sequence[str]) -> str:
    if sys.platform == "win32":
        from subprocess import list2cmdline

        return list2cmdline(words)
    return shlex.join(words)
