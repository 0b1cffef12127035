"""The web app's side of the server: its files, signing in, and what a browser may ask for."""

import asyncio
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated

import msgspec
from aiohttp import web

from node.server.routes import json_response
from node.web.browsers import Browsers
from protocol.errors import InvalidInput, NotAllowed

STATIC = Path(__file__).parents[1] / "web/static"
# Not from `mimetypes`: on Windows any program may have redefined what .js means.
_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".webmanifest": "application/manifest+json",
}
_OWN = ("script", "style", "img", "connect", "manifest", "worker")
_POLICY = (
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in _OWN),
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types service-worker",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


class Enrolment(msgspec.Struct):
    link: str
    key: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]
    replaces: str = ""  # the same browser's last key


def add_app(app: web.Application, browsers: Browsers) -> list[web.AbstractResource | None]:
    """Returns what it added, all of which is open to anyone."""

    async def challenge(request: web.Request) -> web.Response:
        return json_response({"challenge": browsers.challenge})

    async def enrol(request: web.Request) -> web.Response:
        try:
            asked = msgspec.json.decode(await request.read(), type=Enrolment)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise InvalidInput("send the link's code and a public key") from None
        await asyncio.to_thread(browsers.enrol, asked.link, asked.key, asked.replaces)
        return json_response({})

    app.on_response_prepare.append(_protect)
    routes = [
        app.router.add_post("/session/challenge", challenge),
        app.router.add_post("/session/enrol", enrol),
        app.router.add_get("/", _file),
        app.router.add_get(r"/{name:sw\.js}", _file),  # it governs only what is under its folder
        app.router.add_get("/app/all.css", _styles),
        app.router.add_get("/app/{name:.+}", _file),
    ]
    return [route.resource for route in routes]


@cache
def _files() -> dict[str, Path]:
    found = (path for path in STATIC.rglob("*") if path.suffix in _TYPES)
    return {path.relative_to(STATIC).as_posix(): path for path in found}


def _sheets() -> bytes:
    return b"".join(p.read_bytes() for _, p in sorted(_files().items()) if p.suffix == ".css")


async def _file(request: web.Request) -> web.Response:
    path = (await asyncio.to_thread(_files)).get(request.match_info.get("name", "index.html"))
    if path is None:
        raise web.HTTPNotFound
    body = await asyncio.to_thread(path.read_bytes)
    return web.Response(body=body, headers={"Content-Type": _TYPES[path.suffix]})


async def _styles(request: web.Request) -> web.Response:
    """Every sheet, by name, in one answer: each request delays the first view."""
    return web.Response(
        body=await asyncio.to_thread(_sheets), headers={"Content-Type": _TYPES[".css"]}
    )


async def _protect(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers["Cache-Control"] = "no-store"


_READING = ("recall", "timeline", "activity", "facets", "show", "history", "web/render")
_SESSIONS = ("sessions", "blame", "handoff", "show/session", "export/session")
_WRITING = ("capture", "amend", "retract", "verify", "mark", "share", "forget")
_NODE = (
    "status",
    "progress",
    "sources",
    "scan",
    "invite",
    "invite/list",
    "invite/show",
    "invite/cancel",
    "join",
    "join/cancel",
    "recovery-key",
    "injections",
    *(f"project/{name}" for name in ("list", "alias", "exclude", "include", "route")),
    "sync",
    "web/signout",
)
_LANES = (
    "create",
    "members",
    "revoke",
    "role",
    "held",
    "accept",
    "decline",
    "leave",
    "erase",
    "rescue",
)
OPERATIONS = frozenset(
    (*_READING, *_SESSIONS, *_WRITING, *_NODE, *(f"lane/{name}" for name in _LANES))
)


def _is_folder(given: str) -> bool:
    return os.path.isabs(given) or given.partition("/")[0] == "~"


async def require_permitted(request: web.Request) -> None:
    if request.match_info.get("operation") not in OPERATIONS:
        raise NotAllowed("the web app may not do that: use the command line")
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):  # the route will say so
        fields = msgspec.json.decode(await request.read())
        if isinstance(fields, dict) and (
            fields.get("cwd")
            or fields.get("variables")
            or any(_is_folder(str(fields.get(name))) for name in ("project", "old", "new"))
        ):
            raise NotAllowed("the web app may not name folders: give a project's name")
