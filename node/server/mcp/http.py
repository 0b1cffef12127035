"""The /mcp endpoint. It works out which agent is asking, and hands the request to the MCP SDK.

The SDK sees each request alone, so cancellation is handled here. A client is known by its session
id, and can cancel only its own requests. A client of a revision that has no sessions cancels a
request by closing its connection.
"""

import asyncio
import re
import secrets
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
_HANG_UP_SECONDS = 0.1  # aiohttp tells a handler of no closed connection, so it has to look.

# These are the requests being answered, by vault, client and request id.
_running: dict[tuple[object, str, int | str | None], "asyncio.Task[web.Response]"] = {}


class _ClientInfo(Struct):
    name: str


class _Meta(Struct):
    client: _ClientInfo | None = field(default=None, name=wire.META_CLIENT)
    version: str = field(default="", name=wire.META_VERSION)


class _Params(Struct, rename="camel"):
    request_id: int | str | None = None
    client_info: _ClientInfo | None = None
    meta: _Meta = field(default_factory=_Meta, name="_meta")


class _Message(Struct):
    method: str = ""
    id: int | str | None = None
    params: _Params = field(default_factory=_Params)


async def handle(request: web.Request, caller: Caller) -> web.StreamResponse:
    if request.method != "POST":  # With no session, there is no stream to open and none to end.
        return web.Response(status=405, headers={"Allow": "POST"})
    body = await request.read()
    message = _peek(body)
    nonce, _, session_agent = request.headers.get(wire.SESSION, "").rpartition(":")
    sender = request.headers.get(wire.SHIM, nonce)
    if message.method == wire.CANCELLED and message.id is None:
        if cancelled := _running.get((caller.vault, sender, message.params.request_id)):
            cancelled.cancel()
        return web.Response(status=202)
    client = message.params.client_info or message.params.meta.client
    name = client.name if client else unquote(session_agent)
    visitor = Visitor(
        structs.replace(caller, is_agent=True),
        _NAME_SUFFIX.sub("", name[:NAME_CHARS]),
        unquote(request.headers.get(wire.FOLDER, "")),
    )
    if message.method.startswith("tools/"):  # The settings say which tools are offered.
        await caller.refresh()
    work = asyncio.create_task(_answer(visitor, body, request))
    key = (caller.vault, sender, message.id)
    if sender and message.id is not None:
        _running[key] = work
    try:
        while not (await asyncio.wait([work], timeout=_HANG_UP_SECONDS))[0]:
            if message.params.meta.version and request.transport is None:
                work.cancel()
    finally:
        work.cancel()
        if _running.get(key) is work:
            del _running[key]
    if work.cancelled():
        return web.Response(status=202)  # HTTP needs a response, and this one holds no message.
    response = work.result()
    if message.method == "initialize":
        # Clients send this back with each request. It outlives a restart.
        response.headers[wire.SESSION] = f"{secrets.token_hex(16)}:{quote(visitor.agent, safe='')}"
    return response


async def _answer(visitor: Visitor, body: bytes, request: web.Request) -> web.Response:
    sdk = await asyncio.shield(_import_sdk())
    response: web.Response = await sdk.answer(visitor, body, request)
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
