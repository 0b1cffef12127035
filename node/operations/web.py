"""Operations for the web app: signing browsers in and out, and reading Markdown."""

import asyncio
from datetime import UTC, datetime
from typing import Annotated, Any

from msgspec import Meta, Struct

from node.common.settings import about
from node.operations.context import Caller
from node.operations.registry import operation
from node.operations.requests import Request


class SignOut(Request, kw_only=True):
    key: Annotated[str, about("One browser's public key; by default all browsers")] | None = None


class Render(Request, kw_only=True):
    texts: Annotated[list[str], Meta(max_length=1001)]


class SignInLink(Struct):
    url: str
    expires: datetime


class SignedOut(Struct):
    signed_out: int


class Rendered(Struct):
    trees: list[Any]


@operation("web/link")
async def link(caller: Caller, request: Request) -> SignInLink:
    """Make a single-use link that signs a browser in to the web app."""
    code, expires = caller.node.browsers.new_link()
    return SignInLink(f"{caller.node.url}/#link={code}", datetime.fromtimestamp(expires, UTC))


@operation("web/signout")
async def sign_out(caller: Caller, request: SignOut) -> SignedOut:
    """Sign browsers out of the web app."""
    return SignedOut(await asyncio.to_thread(caller.node.browsers.sign_out, request.key))


@operation("web/render")
async def render(caller: Caller, request: Render) -> Rendered:
    """Parse Markdown into trees of tags and text."""

    def parse() -> Rendered:
        from node.web.markdown import trees

        return Rendered(trees(request.texts))

    return await asyncio.to_thread(parse)
