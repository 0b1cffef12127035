"""The table of operations, and the one way to call them."""

from collections.abc import Awaitable, Callable
from functools import cache
from importlib import import_module
from inspect import getdoc
from pkgutil import iter_modules
from typing import Any, TypeVar, get_type_hints

import msgspec
from msgspec import Struct

from node import operations
from node.operations.context import Caller
from node.operations.requests import Request
from protocol.errors import InvalidInput, NotAllowed, NotFound

# Names by which the command line and a shard's JSON know the same fields.
_ALIASES = {"tag": "tags", "tool": "tools", "id": "ids", "event_time": "at", "file": "path"}
# Any other operation first applies the settings as they are saved.
_WITHOUT_SETTINGS = (
    "recall",
    "timeline",
    "activity",
    "facets",
    "show",
    "history",
    "sessions",
    "blame",
    "handoff",
    "show/session",
    "progress",
    "down",
)
_REDACTING = ("capture", "amend", "retract", "exec")

Handler = TypeVar("Handler", bound=Callable[[Caller, Any], Awaitable[Any]])


class Operation(Struct, frozen=True):
    name: str
    description: str
    request: type[Request]
    response: Any  # a Struct type; an async iterator of bytes is sent as JSON Lines
    handler: Callable[[Caller, Any], Awaitable[Any]]
    for_tenants: bool

    def read(self, fields: object) -> Request:
        if not isinstance(fields, dict):
            raise InvalidInput("a request is a JSON object")
        known = self.request.__struct_fields__
        named = {}
        for name, given in fields.items():
            if name not in known and _ALIASES.get(name) in known and _ALIASES[name] not in fields:
                name = _ALIASES[name]
            if given is not None:
                listed = name in ("tags", "tools", "ids") and isinstance(given, str)
                named[name] = [given] if listed else given
        try:
            return msgspec.convert(named, self.request)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise InvalidInput(f"{self.name}: {error}") from None


_operations: dict[str, Operation] = {}


def operation(name: str, for_tenants: bool = False) -> Callable[[Handler], Handler]:
    """Register `async def handler(caller, request: SomeRequest) -> SomeStruct`."""

    def register(handler: Handler) -> Handler:
        hints = get_type_hints(handler)
        about = getdoc(handler) or ""
        _operations[name] = Operation(
            name, about, hints["request"], hints["return"], handler, for_tenants
        )
        return handler

    return register


@cache
def load_operations() -> dict[str, Operation]:
    """Import every module of this package, each of which registers its operations."""
    for module in iter_modules(operations.__path__):
        import_module(f"{operations.__name__}.{module.name}")
    return _operations


async def call(caller: Caller, name: str, fields: object) -> Any:
    found = load_operations().get(name)
    if found is None:
        raise NotFound(f"there is no operation {name[:40]!r}: see /v1/openapi.json")
    if caller.owner_of is None and not found.for_tenants:
        raise NotAllowed(f"{name} is for the node's owner, not for a tenant")
    if name not in _WITHOUT_SETTINGS:
        await caller.refresh(must_redact=name in _REDACTING)
    return await found.handler(caller, found.read(fields))
