"""/healthz and /metrics. They need no token, so they give totals and name no lane or device."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, suppress
from functools import cache
from importlib.metadata import version

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from node.operations.checking import health
from node.operations.context import Context
from node.operations.registry import load_operations
from node.operations.requests import Request
from node.operations.status import Status, status
from node.peers.addresses import Address
from node.server.metrics import CONTENT_TYPE, Timings, family
from node.server.ports import listening
from node.server.routes import errors_as_json, json_response

_LANE_TOTALS = {
    "entries": "Entries in the log.",
    "held": "Envelopes of removed members, held without effect.",
    "missing": "Payloads that are absent with no tombstone to explain it.",
    "unreadable": "Entries that this device's keys do not open.",
    "pending_forgets": "Shards forgotten elsewhere, hidden and not yet erased.",
    "contested": "Lanes whose admins have revoked one another.",
}


def add_monitoring(app: web.Application, node: Context, timings: Timings) -> None:
    """Serve /healthz and /metrics, and count the operations that this app serves."""
    one_at_a_time = asyncio.Lock()  # so that a flood of scrapes cannot crowd out the real work

    async def healthz(_: web.Request) -> web.Response:
        async with one_at_a_time:
            answer = await health(node.owner, Request())
        return json_response(answer, 503 if answer.status == "failing" else 200)

    async def metrics(_: web.Request) -> web.Response:
        async with one_at_a_time:
            now = await status(node.owner, Request())
            facts = await asyncio.to_thread(lambda: (_stored_bytes(node), _build()))
        body = "".join(_families(now, timings, *facts)).encode()
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE})

    app.middlewares.append(timing(timings))
    app.add_routes([web.get("/healthz", healthz), web.get("/metrics", metrics)])


def monitoring_port(node: Context, timings: Timings) -> AbstractAsyncContextManager[Address]:
    app = web.Application(middlewares=[_without_detail])
    add_monitoring(app, node, timings)
    return listening(app, "metrics_listen", node.settings.metrics_listen)


def timing(timings: Timings) -> Middleware:
    known = {*load_operations(), "mcp"}  # a caller's own words must never become a label

    @web.middleware
    async def timed(request: web.Request, handler: Handler) -> web.StreamResponse:
        name = request.match_info.get("operation", "mcp" if request.path == "/mcp" else "")
        started, succeeded = time.perf_counter(), False
        try:
            response = await handler(request)
            succeeded = response.status < 400
            return response
        finally:
            if name in known:
                timings.record(name, succeeded, time.perf_counter() - started)

    return timed


@web.middleware
async def _without_detail(request: web.Request, handler: Handler) -> web.StreamResponse:
    """An error's message may name a path or a lane."""
    response = await errors_as_json(request, handler)
    return web.Response(status=503) if response.status in (409, 500) else response


def _families(now: Status, timings: Timings, stored: int, build: dict[str, str]) -> Iterator[str]:
    gauges = {
        "shards": (now.shards, "Live shards that this device can read."),
        "unindexed": (now.unindexed, "Log rows that are not yet searchable."),
        "unembedded": (now.unembedded, "Documents that have no vector yet."),
        "lanes": (len(now.lanes), "Lanes on this device."),
        "peers": (len(now.peers), "Known peers."),
        "peers_connected": (sum(peer.connected for peer in now.peers), "Peers with a live link."),
        "to_send": (sum(peer.to_send for peer in now.peers), "Envelopes that peers still lack."),
        "to_receive": (sum(peer.to_receive for peer in now.peers), "Envelopes still to fetch."),
        "problems": (len(now.problems), "Problems that `memlane status` shows."),
        "storage_bytes": (stored, "Size of the log and the index."),
    }
    for name, about in _LANE_TOTALS.items():
        gauges[name] = sum(getattr(lane, name) for lane in now.lanes), about
    for name, (value, about) in gauges.items():
        yield from family(f"memlane_{name}", "gauge", about, value)
    yield from family("memlane_build_info", "gauge", "The version.", [("", build, 1)])
    yield from family("process_cpu_seconds_total", "counter", "CPU time.", time.process_time())
    counts, durations = timings.counts(), timings.histogram()
    yield from family("memlane_operations_total", "counter", "Requests answered.", counts)
    yield from family("memlane_operation_seconds", "histogram", "Time to answer.", durations)


def _stored_bytes(node: Context) -> int:
    total = 0
    for path in (*node.home.glob("log.db*"), *node.home.glob("index.db*")):
        with suppress(FileNotFoundError):  # the index is being rebuilt
            total += path.stat().st_size
    return total


@cache
def _build() -> dict[str, str]:
    return {"version": version("memlane")}
