"""Answers routine requests while the SDK, which is slow to import, is not yet loaded.

It declines whatever is at all unusual, which then waits for the SDK. A test holds the two alike.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from node.client import mcp_wire as wire
from node.server.mcp.answers import Visitor
from node.server.mcp.tools import INSTRUCTIONS, call_tool, listed
from protocol.errors import InvalidInput

HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN_VERSION = "2026-07-28"
_CAPABILITIES = {"tools": {"listChanged": False}}
_UNCACHED = {"ttlMs": 0, "cacheScope": "private"}

Json = dict[str, Any]


class ClientInfo(Struct):
    name: str
    version: str


class Meta(Struct):
    version: str | None = field(default=None, name=wire.META_VERSION)
    client: ClientInfo | None = field(default=None, name=wire.META_CLIENT)
    capabilities: dict[str, Json] | None = field(default=None, name=wire.META_CAPABILITIES)


class Params(Struct, forbid_unknown_fields=True, rename="camel"):
    meta: Meta = field(default_factory=Meta, name="_meta")
    protocol_version: str | None = None
    capabilities: dict[str, Json] | None = None
    client_info: ClientInfo | None = None
    name: str | None = None
    arguments: Json | None = None


class Routine(Struct, forbid_unknown_fields=True):
    jsonrpc: Literal["2.0"]
    method: str
    id: int | str | msgspec.UnsetType = msgspec.UNSET
    params: Params = field(default_factory=Params)


@cache
def server_info() -> dict[str, str]:
    from importlib.metadata import version

    return {"name": "memlane", "version": version("memlane")}


async def answer(visitor: Visitor, body: bytes, headers: Mapping[str, str]) -> bytes | None:
    """The response, which is empty for a notification; or None to leave it to the SDK."""
    try:
        message = msgspec.json.decode(body, type=Routine)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    modern = _is_modern(message, headers)
    if not modern and headers.get(wire.VERSION, HANDSHAKE_VERSIONS[0]) not in HANDSHAKE_VERSIONS:
        return None
    if message.id is msgspec.UNSET:
        return b""
    response: Json = {"jsonrpc": "2.0", "id": message.id}
    try:
        result = await _result(visitor, message, modern)
    except InvalidInput as error:
        failure = {"code": wire.INVALID_PARAMS, "message": str(error)}
        return msgspec.json.encode(response | {"error": failure})
    if result is None:
        return None
    if modern:
        result |= {"resultType": "complete", "_meta": {wire.META_SERVER: server_info()}}
    return msgspec.json.encode(response | {"result": result})


def _is_modern(message: Routine, headers: Mapping[str, str]) -> bool:
    params = message.params
    sent = (headers.get(wire.VERSION), headers.get(wire.METHOD), headers.get(wire.NAME))
    return (
        params.meta.version == MODERN_VERSION
        and params.meta.capabilities is not None
        and sent == (MODERN_VERSION, message.method, params.name)
    )


async def _result(visitor: Visitor, message: Routine, modern: bool) -> Json | None:
    params = message.params
    about = {"capabilities": _CAPABILITIES, "instructions": INSTRUCTIONS}
    match message.method:
        case "tools/call" if params.name is not None:
            return await call_tool(visitor, params.name, params.arguments or {})
        case "tools/list":
            return {"tools": listed(visitor.caller)} | (_UNCACHED if modern else {})
        case "server/discover" if modern:
            return about | _UNCACHED | {"supportedVersions": [MODERN_VERSION]}
        case "ping" if not modern:
            return {}
        case "initialize" if not modern and params.protocol_version in HANDSHAKE_VERSIONS:
            if params.client_info and params.capabilities is not None:
                agreed = {"protocolVersion": params.protocol_version}
                return about | agreed | {"serverInfo": server_info()}
    return None
