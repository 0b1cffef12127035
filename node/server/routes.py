"""The /v1 routes. Whoever mounts them first puts the caller in `request[CALLER]`."""

import asyncio
from collections.abc import AsyncGenerator

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from lanes.system.supervisor import describe
from node.client import zone
from node.common import zones
from node.operations.context import Caller
from node.operations.registry import call
from node.operations.requests import REQUEST_BYTES
from node.server.mcp.http import handle
from node.server.openapi import document
from protocol.errors import InvalidInput, MemlaneError, NotAllowed, NotFound

CALLER = web.RequestKey("caller", Caller)
_STATUSES: dict[type, int] = {InvalidInput: 400, NotAllowed: 403, NotFound: 404}


def add_api(app: web.Application) -> None:
    app.router.add_route("*", "/mcp", _mcp)
    app.router.add_get("/v1/openapi.json", _openapi)
    app.router.add_post("/v1/{operation:.+}", _operation)


def json_response(value: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, content_type="application/json")


def refusal(status: int, message: str) -> web.Response:
    return json_response({"error": message}, status)


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPRequestEntityTooLarge:
        return refusal(413, f"a request may have at most {REQUEST_BYTES} bytes")
    except web.HTTPError as error:
        return refusal(error.status, error.reason)
    except (web.HTTPException, ConnectionError):
        raise
    except Exception as error:
        fallback = 409 if isinstance(error, MemlaneError) else 500
        return refusal(_STATUSES.get(type(error), fallback), describe(error))


async def _operation(request: web.Request) -> web.StreamResponse:
    try:
        fields = msgspec.json.decode(await request.read() or b"{}")
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InvalidInput(f"the request is not valid JSON in UTF-8: {error}") from None
    await zones.adopt(request.headers.get(zone.HEADER, ""))
    result = await call(request[CALLER], request.match_info["operation"], fields)
    if not isinstance(result, AsyncGenerator):
        return json_response(result)
    response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
    await response.prepare(request)
    try:
        async for chunk in result:
            await response.write(chunk)
    except Exception as error:
        # Ending the stream in order would pass off a part as the whole.
        if request.transport and not request.transport.is_closing():
            describe(error)
            request.transport.abort()
    finally:
        await result.aclose()
    return response


async def _mcp(request: web.Request) -> web.StreamResponse:
    await zones.adopt(request.headers.get(zone.HEADER, ""))
    return await handle(request, request[CALLER])


async def _openapi(request: web.Request) -> web.Response:
    return json_response(await asyncio.to_thread(document))
