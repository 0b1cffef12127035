"""/mcp. The SDK is imported off the event loop, and only by a node that agents use."""

import asyncio
import re
import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from urllib.parse import quote, unquote

import msgspec
from aiohttp import web
from msgspec import Struct, field, structs

from node.client import mcp_wire as wire
from node.operations.context import Caller
from node.server.mcp import stand_in
from node.server.mcp.answers import Visitor
from node.server.mcp.stand_in import ClientInfo, Meta
from protocol.limits import NAME_CHARS

QUIET_SECONDS = 2.0  # the import competes for the interpreter, so it waits for a pause
_NAME_SUFFIX = re.compile(r"-mcp-client$|(?<=^cursor)-vscode$")  # as its history is imported


class _Loader:
    def __init__(self) -> None:
        self._import: asyncio.Future[ModuleType] | None = None
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_ready(self) -> bool:
        started = self._import
        return started is not None and started.done() and started.exception() is None

    def start(self) -> "asyncio.Future[ModuleType]":
        self._import = self._import or asyncio.get_running_loop().run_in_executor(None, _import_sdk)
        return self._import

    def start_when_quiet(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(QUIET_SECONDS, self.start)


class _Introduction(Struct, rename="camel"):
    client_info: ClientInfo | None = None
    meta: Meta = field(default_factory=Meta, name="_meta")


class _Message(Struct):
    method: str = ""
    params: _Introduction = field(default_factory=_Introduction)


_sdk = _Loader()


async def handle(request: web.Request, caller: Caller) -> web.StreamResponse:
    if request.method != "POST":  # with no session there is no stream to open, and none to end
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
    response = await _respond(visitor, body, request)
    if message.method == "initialize" and visitor.agent:
        # Clients send this back with each request. It grants nothing, and outlives a restart.
        response.headers[wire.SESSION] = quote(visitor.agent, safe="")
    return response


async def _respond(visitor: Visitor, body: bytes, request: web.Request) -> web.Response:
    accepts_json = "application/json" in request.headers.get("Accept", "")
    if not _sdk.is_ready and accepts_json and request.content_type == "application/json":
        _sdk.start_when_quiet()
        answer = await stand_in.answer(visitor, body, request.headers)
        if answer is not None:
            status = 200 if answer else 202
            return web.Response(body=answer, status=status, content_type="application/json")
    sdk = await asyncio.shield(_sdk.start())
    response: web.Response = await sdk.answer(visitor, body, request)
    return response


def _peek(body: bytes) -> _Message:
    try:
        return msgspec.json.decode(body, type=_Message)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return _Message()  # the SDK words the error


def _import_sdk() -> ModuleType:
    from pydantic import BaseModel

    # The SDK defines hundreds of models, of which memlane uses a dozen.
    BaseModel.model_config["defer_build"] = True
    # These packages' `__init__` would import the client and a second server: 13 MB in all.
    for package in ("mcp", "mcp.server"):
        if package not in sys.modules and (spec := find_spec(package)):
            sys.modules[package] = module_from_spec(spec)
    return import_module("node.server.mcp.sdk")
