"""The `sessions` tool: recent sessions, one session's hand-off, or a file's history."""

from msgspec import Struct

from node.common.framing import framed
from node.operations.registry import call
from node.operations.session_text import session_entries
from node.server.mcp.answers import Arguments, Visitor

_LIMIT, _BYTES_EACH = 6, 600


class Wanted(Struct):
    handoff: str = ""  # a session's id, or "latest"


async def sessions(visitor: Visitor, arguments: Arguments) -> str:
    asked: Arguments = {"cwd": visitor.folder} | arguments
    if wanted := asked.pop("handoff", None) or asked.get("session"):
        asked.pop("limit", None)
        asked |= {} if wanted in ("latest", True) else {"session": wanted}
        text: str = (await call(visitor.caller, "handoff", asked)).text
        return text
    asked.setdefault("limit", _LIMIT)
    if "file" in asked:
        asked["path"] = asked.pop("file")
    found = await call(visitor.caller, "blame" if "path" in asked else "sessions", asked)
    if not found.sessions:
        return "No session found."
    entries = session_entries(found.sessions, _BYTES_EACH * min(asked["limit"], 50))
    text = framed("\n".join(entries))
    has_more = found.next_offset or len(entries) < len(found.sessions)
    offset = asked.get("offset", 0) + len(entries)
    return f"{text}\nFor more, pass offset={offset}." if has_more else text
