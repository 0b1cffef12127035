"""The loopback server, and who may use it."""

import asyncio
import hmac
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from node.client.connection import token_proof
from node.operations.context import Context
from node.operations.requests import REQUEST_BYTES
from node.peers.port import why_unbound
from node.server.metrics import Timings
from node.server.monitoring import add_monitoring
from node.server.routes import CALLER, add_api, errors_as_json, refusal
from node.server.web import add_app, require_permitted
from protocol.errors import MemlaneError


@asynccontextmanager
async def serving(
    node: Context, token: str, timings: Timings, on_restart: Callable[[], None]
) -> AsyncIterator[None]:
    async def hello(request: web.Request) -> web.Response:
        return web.Response(text=token_proof(token, request.query.get("nonce", ""), node.port))

    async def restart(_: web.Request) -> web.Response:
        on_restart()
        return web.json_response({})

    app = web.Application(middlewares=[errors_as_json], client_max_size=REQUEST_BYTES)
    public = [app.router.add_get("/hello", hello).resource, *add_app(app, node.browsers)]
    app.middlewares.append(_guard(node, token, public))
    app.router.add_post("/restart", restart)
    add_monitoring(app, node, timings)
    add_api(app)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1.0)
    await runner.setup()
    try:
        listener = await asyncio.to_thread(_bind, node)
        node.port = listener.getsockname()[1]
        await web.SockSite(runner, listener).start()
        yield
    finally:
        await runner.cleanup()


def bearer_token(request: web.Request) -> bytes:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.encode(errors="replace") if scheme.lower() == "bearer" else b""


def _guard(node: Context, token: str, public: list[web.AbstractResource | None]) -> Middleware:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        # A web page can reach loopback under a name of its own (DNS rebinding), or from afar.
        host = request.headers.get("Host", "")
        if host not in (f"127.0.0.1:{node.port}", f"localhost:{node.port}"):
            return refusal(403, "this node answers only to 127.0.0.1 and localhost")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            return refusal(403, "requests from other web origins are refused")
        if request.match_info.route.resource in public:
            return await handler(request)
        if session := request.headers.get("Memlane-Session"):
            if not node.browsers.accepts(session, node.port):
                return refusal(401, "this browser is not signed in: run `memlane ui`")
            await require_permitted(request)
        elif not hmac.compare_digest(bearer_token(request), token.encode()):
            return refusal(401, "send the token in node.json as `Authorization: Bearer TOKEN`")
        request[CALLER] = node.owner
        return await handler(request)

    return guard


def _bind(node: Context) -> socket.socket:
    """The last port is tried first, since an installed web app is tied to its origin."""
    if port := node.settings.api_port:
        try:
            return socket.create_server(("127.0.0.1", port))
        except OSError as error:
            reason = f"cannot serve the API on port {port} ({why_unbound(error)}): change api_port"
            raise MemlaneError(reason) from None
    remembered = node.home / "api.port"
    with suppress(OSError, ValueError, OverflowError):
        return socket.create_server(("127.0.0.1", int(remembered.read_text())))
    listener = socket.create_server(("127.0.0.1", 0))
    with suppress(OSError):
        remembered.write_text(str(listener.getsockname()[1]))
    return listener
