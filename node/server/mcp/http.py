"""The /mcp endpoint. It works out which agent is asking, and hands the request to the MCP SDK."""

import asyncio
import re
from functools import cache
from importlib import import_module
from types import ModuleType
from urllib.parse import quote, unquote

import msgspec
from aiohttp import web
from msgspec import Struct, field, structs

from node.client import mcp_wire as wire
from node.operations.context import Caller
from node.server.mcp.answers import Visitor
from protocol.limits import NAME_CHARS

# Without these suffixes, an agent has the same name here as in its imported history.
_NAME_SUFFIX = re.compile(r"-mcp-client$|(?<=^cursor)-vscode$")


class _ClientInfo(Struct):
    name: str


class _Meta(Struct):
    client: _ClientInfo | None = field(default=None, name=wire.META_CLIENT)


class _Introduction(Struct, rename="camel"):
    client_info: _ClientInfo | None = None
    meta: _Meta = field(default_factory=_Meta, name="_meta")


class _Message(Struct):
    method: str = ""
    params: _Introduction = field(default_factory=_Introduction)


async def handle(request: web.Request, caller: Caller) -> web.StreamResponse:
    if request.method != "POST":  # With no session, there is no stream to open and none to end.
        return web.Response(status=405, headers={"Allow": "POST"})
    body = await request.read()
    message = _peek(body)
    client = message.params.client_info or message.params.meta.client
    name = client.name if client else unquote(request.headers.get(wire.SESSION, ""))
    visitor = Visitor(
        structs.replace(caller, is_agent=True),
        _NAME_SUFFIX.sub("", name[:NAME_CHARS]),
        unquote(request.headers.get(wire.FOLDER, "")),
    )
    if message.method.startswith("tools/"):  # The settings say which tools are offered.
        await caller.refresh()
    sdk = await asyncio.shield(_import_sdk())
    response: web.Response = await sdk.answer(visitor, body, request)
    if message.method == "initialize" and visitor.agent:
        # Clients send this back with each request. It grants nothing, and outlives a restart.
        response.headers[wire.SESSION] = quote(visitor.agent, safe="")
    return response


def _peek(body: bytes) -> _Message:
    try:
        return msgspec.json.decode(body, type=_Message)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return _Message()  # The SDK will report the error.


@cache
def _import_sdk() -> "asyncio.Future[ModuleType]":
    """Import the SDK on a thread, once. It is slow and large, so only a node with agents does."""
    return asyncio.get_running_loop().run_in_executor(None, import_module, "node.server.mcp.sdk")
