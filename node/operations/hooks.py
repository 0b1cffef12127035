"""What an agent is told, unasked, at each moment of its session."""

from typing import Annotated, Literal

from msgspec import Struct

from node.common.settings import about
from node.operations.context import Caller
from node.operations.registry import operation
from node.operations.requests import Folder, Request
from node.operations.session_start import SessionStart, session_start


class Hook(Request, kw_only=True):
    moment: Literal["start", "compact", "subagent", "prompt", "failure", "edit"]
    agent: str = ""
    session: Annotated[str, about("The agent's own id for the session")] = ""
    cwd: Folder = ""
    prompt: str = ""
    command: Annotated[str, about("The command that failed, if the tool ran one")] = ""
    error: str = ""
    files: Annotated[list[str], about("The absolute paths that an edit changes")] = []


class Injection(Struct):
    text: str = ""  # This is framed already, and is empty for silence.
    receipt: str = ""  # This is one line for the user, or empty.


@operation("hook")
async def hook(caller: Caller, request: Hook) -> Injection:
    """Give what an agent should be told at this moment of its session, or nothing."""
    if request.moment in ("start", "compact", "subagent"):
        return Injection((await session_start(caller, SessionStart(cwd=request.cwd))).text)
    return Injection()
