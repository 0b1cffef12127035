"""One line of the doctor's report."""

from typing import Literal

from msgspec import Struct

Level = Literal["ok", "note", "fault"]  # a note may explain something, and need not be wrong


class Finding(Struct):
    check: str
    level: Level
    message: str
    fix: str = ""


def of_problem(check: str, level: Level, problem: str) -> Finding:
    """memlane's errors give the cause, a colon, and then the next step."""
    cause, _, step = problem.rpartition(": ")
    return Finding(check, level, cause or step, step if cause else "see node.log")
