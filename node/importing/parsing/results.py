"""How a command ended, from the fields in which tools record it."""

from lanes.intake.drafts import Result
from node.importing.parsing.decoding import text_of


def result_of(output: object, status: object = None, failed: object = False) -> Result:
    """Build a result from values of any type. A status that no system gives counts as none."""
    if isinstance(status, str) and len(status) < 12 and status.removeprefix("-").isdecimal():
        status = int(status)
    if type(status) is not int or not -(2**31) <= status < 2**32:
        return Result(text_of(output), None, bool(failed))
    return Result(text_of(output), status, status != 0)


def text_in(content: object) -> str:
    """Return the text of a result, which is a string or a list of blocks."""
    if not isinstance(content, list):
        return text_of(content)
    return "\n".join(text_of(field(block, "text") or block) for block in content)


def field(value: object, *names: str) -> object:
    """Follow keys into JSON of unknown shape. Return None if one is missing."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def answer_in(value: object) -> str:
    """Return an answer to a question, which is a list where several options could be chosen."""
    return ", ".join(map(text_of, value)) if isinstance(value, list) else text_of(value)
