"""The official SDK's Streamable HTTP server, stateless and answering in JSON, behind aiohttp."""

import asyncio
from collections.abc import MutableMapping
from importlib.metadata import version
from typing import Any

from aiohttp import web
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError

from node.operations.requests import REQUEST_BYTES
from node.server.mcp.answers import Visitor
from node.server.mcp.tools import INSTRUCTIONS, call_tool, listed
from protocol.errors import InvalidInput

Message = MutableMapping[str, Any]  # The SDK speaks ASGI, and this is one ASGI event.


async def answer(visitor: Visitor, body: bytes, request: web.Request) -> web.Response:
    """The visitor travels in this request's own scope, so no other request can borrow it."""
    scope = {
        "type": "http",
        "method": request.method,
        "path": request.path,
        "query_string": b"",
        "headers": [(name.lower(), value) for name, value in request.raw_headers],
        "visitor": visitor,
    }
    unread: asyncio.Queue[Message] = asyncio.Queue()
    unread.put_nowait({"type": "http.request", "body": body})
    response, chunks = web.Response(), []

    async def send(message: Message) -> None:
        if message["type"] == "http.response.start":
            response.set_status(message["status"])
            response.headers.update({n.decode(): v.decode() for n, v in message["headers"]})
        chunks.append(message.get("body", b""))

    manager = StreamableHTTPSessionManager(
        _server, json_response=True, stateless=True, max_request_body_size=REQUEST_BYTES
    )
    async with manager.run():
        await manager.handle_request(scope, unread.get, send)
    response.body = b"".join(chunks)
    return response


def _visitor(context: ServerRequestContext[Any]) -> Visitor:
    assert context.request is not None
    visitor: Visitor = context.request.scope["visitor"]
    return visitor


async def _list_tools(context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
    return types.ListToolsResult.model_validate({"tools": listed(_visitor(context).caller)})


async def _call_tool(
    context: ServerRequestContext[Any], params: types.CallToolRequestParams
) -> types.CallToolResult:
    call = call_tool(_visitor(context), params.name, params.arguments or {})
    try:
        # An erasure has several steps, and once begun it must not be left half done.
        result = await (asyncio.shield(call) if params.name == "forget" else call)
    except InvalidInput as error:
        raise MCPError(code=types.INVALID_PARAMS, message=str(error)) from None
    return types.CallToolResult.model_validate(result)


_server: Server[Any] = Server(
    "memlane",
    version=version("memlane"),
    instructions=INSTRUCTIONS,
    get_tool_input_schema=lambda name: None,  # No argument is mirrored in a header.
    on_list_tools=_list_tools,
    on_call_tool=_call_tool,
)
# Emptying this list is how the SDK says to turn its tracing off. memlane sends no telemetry.
_server.middleware.clear()
