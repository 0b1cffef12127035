"""The HTTP API and MCP for tenants, over TLS. The owner's token means nothing here."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from node.operations.context import Caller, Context
from node.operations.requests import REQUEST_BYTES
from node.server.certificate import tenant_tls
from node.server.loopback import bearer_token
from node.server.metrics import Timings
from node.server.monitoring import timing
from node.server.ports import address_in, listening
from node.server.routes import CALLER, add_api, errors_as_json, refusal
from node.tenants.register import Endpoint, Tenants


@asynccontextmanager
async def tenant_port(node: Context, timings: Timings) -> AsyncIterator[None]:
    setting = ("tenant_listen", node.settings.tenant_listen)
    tls = await asyncio.to_thread(tenant_tls, node.home, node.settings, address_in(*setting).host)
    node.tenants.holder_of(b"")  # A damaged list of tenants keeps the port shut.
    middlewares = [errors_as_json, _guard(node.tenants), timing(timings)]
    app = web.Application(middlewares=middlewares, client_max_size=REQUEST_BYTES)
    add_api(app)
    async with listening(app, *setting, tls.context) as address:
        if address.host in ("", "0.0.0.0", "::"):
            address = address._replace(host=socket.gethostname())
        url = f"https://{address}"
        node.tenants.endpoint = Endpoint(url, str(tls.certificate), tls.fingerprint)
        yield


def _guard(tenants: Tenants[Caller]) -> Middleware:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        name = tenants.holder_of(bearer_token(request))
        if name is None:
            refused = refusal(401, "send a tenant's token as `Authorization: Bearer TOKEN`")
            refused.headers["WWW-Authenticate"] = "Bearer"
            refused.force_close()
            return refused
        own = f"https://{request.headers.get('Host', '')}"
        if request.headers.get("Origin", own) != own:
            return refusal(403, "requests from other web origins are refused")
        async with tenants.memory_of(name).use() as caller:
            request[CALLER] = caller
            return await handler(request)

    return guard
