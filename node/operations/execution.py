"""Exec. One command and a batch take the same path, and nothing skips a step of it."""

import asyncio
import os
from typing import Annotated

from msgspec import Meta, Struct

from node.common.command_lines import join_words, split_words
from node.common.settings import about
from node.execution import process
from node.execution.denylist import objection
from node.execution.excerpt import excerpt
from node.operations.context import Caller
from node.operations.registry import operation
from node.operations.requests import Folder, Request
from protocol.errors import InvalidInput, NotAllowed

Command = Annotated[str, Meta(max_length=8192, description="Split into words; no shell runs it")]
_ECHO_CHARS = 120
_LEAST_CHARS = 100
_SHELL_OPERATORS = ("|", "||", "&&", "<", ">", ">>", "2>&1", "2>/dev/null")


class Exec(Request, kw_only=True):
    command: Command | None = None
    commands: Annotated[list[Command], Meta(max_length=20, description="A batch, in order")] = []
    cwd: Folder = ""
    timeout: Annotated[float, Meta(gt=0, le=600, description="Seconds for each command")] = 30
    find: Annotated[str, about("In long output, also show lines with this text")] = ""
    excerpt_chars: Annotated[int, Meta(ge=100, le=20_000, description="For all together")] = 2000


class Ran(Struct):
    command: str
    exit_code: int | None  # None if it did not start, or was killed at a limit
    summary: str
    output_bytes: int
    excerpt: str


class Executed(Struct):
    results: list[Ran]


@operation("exec")
async def execute(caller: Caller, request: Exec) -> Executed:
    """Run commands, and give a redacted excerpt of their output. Off by default; not a sandbox."""
    if not caller.node.settings.exec:
        raise NotAllowed("exec is off: `memlane config exec true` sets `exec = true`")
    if (request.command is None) == (not request.commands):
        raise InvalidInput("give either `command` or `commands`")
    commands = [_permitted(line) for line in request.commands or [request.command or ""]]
    if not os.path.isabs(request.cwd) or not await asyncio.to_thread(os.path.isdir, request.cwd):
        raise InvalidInput("give `cwd`, the absolute path of the folder to run in")
    redactor, results = caller.vault.redactor, []
    room = max(request.excerpt_chars // len(commands), _LEAST_CHARS)
    for arguments in commands:
        ran = await process.run(arguments, request.cwd, request.timeout)
        shown = await asyncio.to_thread(
            excerpt, ran.output, not ran.stopped, request.find, room, redactor
        )
        summary = f"{ran.stopped or f'exit {ran.exit_code}'}; {len(ran.output):,} bytes of output"
        if operator := next((word for word in arguments if word in _SHELL_OPERATORS), None):
            summary += f"; there is no shell, so {operator} was only an argument"
        echo = redactor.redact(join_words(arguments))[0][:_ECHO_CHARS]
        results.append(Ran(echo, ran.exit_code, summary, len(ran.output), shown))
    return Executed(results)


def _permitted(line: str) -> list[str]:
    try:
        arguments = [] if "\0" in line else split_words(line)
    except ValueError as error:
        raise InvalidInput(f"cannot split a command into words: {str(error).lower()}") from None
    if not arguments:
        raise InvalidInput("a command is empty, or holds a null character")
    if reason := objection(arguments):
        raise NotAllowed(f"nothing was run: the denylist refuses a command that {reason}")
    return arguments
