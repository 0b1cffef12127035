"""Showing and changing settings."""

import asyncio
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Struct

from node.common.config_file import ROUTE, edit
from node.common.settings import (
    FIELDS,
    NEED_RESTART,
    Settings,
    about,
    converted,
    field_named,
    parsed,
    variable_of,
)
from node.operations.configuration import Configuration, check
from node.operations.context import Caller
from node.operations.registry import operation
from node.operations.requests import Request
from protocol.errors import InvalidInput, NotAllowed


class Config(Request, kw_only=True):
    key: Annotated[str, about("A setting, or `routes.PROJECT` for one route")] | None = None
    value: Annotated[Any, about("The new value, as JSON or as a variable would give it")] = None
    unset: Annotated[bool, about("Take the key out of the file")] = False


class Configured(Struct):
    file: str
    settings: dict[str, Any]  # These are in force, or will be after a restart.
    overridden: dict[str, str]  # This names the variable that wins over the file, by setting.
    restart: list[str]  # These have changed, and apply when the node next starts.
    warnings: list[str]


@operation("config")
async def config(caller: Caller, request: Config) -> Configured:
    """Show the settings or one of them, or change one in config.toml."""
    if caller.is_agent:
        raise NotAllowed("only the user can see or change the settings")
    node = caller.node
    if request.unset or request.value is not None:
        if not request.unset and (request.key or "").partition(".")[0] == "routes":
            before = node.settings.routes_in_full
            for project, route in Settings(routes=_value(request)).routes_in_full.items():
                if before.get(project) != route:
                    await node.router.check(project, route)
        async with node.editing_settings:
            await asyncio.to_thread(save, node.configuration.path, request)
        await node.refresh()
    return describe(node.configuration, request)


def describe(configuration: Configuration, request: Config) -> Configured:
    keys = list(FIELDS)
    if request.key is not None:
        key = "routes" if request.key.startswith(ROUTE) else request.key
        keys = [] if request.unset and key not in FIELDS else [field_named(key).name]
    overridden = {key: variable_of(key) for key in keys if key in configuration.variables}
    warnings = []
    if configuration.error:
        warnings.append(f"importing and routing are paused: {configuration.error}")
    if request.key:
        warnings += [f"{name} is set, and wins over the file" for name in overridden.values()]
    restart = [key for key in NEED_RESTART if key in configuration.awaiting_restart]
    values = {key: msgspec.to_builtins(getattr(configuration.settings, key)) for key in keys}
    return Configured(
        str(configuration.path), values, overridden, restart, warnings + configuration.notices
    )


def save(path: Path, request: Config) -> None:
    if request.key is None or (request.unset and request.value is not None):
        raise InvalidInput("name a setting, and either give its value or unset it")
    key, value = request.key, None if request.unset else msgspec.to_builtins(_value(request))
    edit(path, key, value)


def _value(request: Config) -> Any:
    """Return the checked value of the setting. For one route, that is a table of it alone."""
    key, given = request.key or "", request.value
    if key.startswith(ROUTE):
        project = key.removeprefix(ROUTE)
        if isinstance(given, str) and given.startswith("{"):
            return {project: parsed("routes", f"{{route = {given}}}")["route"]}
        return converted("routes", {project: given})
    if key == "redact_patterns" and isinstance(given, str) and given[:2] not in ('["', "['", "[]"):
        given = [given] if given else []  # A comma or a bracket is part of the pattern.
    value = parsed(key, given) if isinstance(given, str) else converted(key, given)
    check(key, value)
    return value
