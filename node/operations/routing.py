"""Keeps the routes in step with the settings, and makes their copies.

A route is bound once to a lane's id, to a project and to a time. If that state is lost, each route
starts again from the present, so that it never reaches back.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import msgspec
from msgspec import Struct, structs

from lanes.vault import Vault
from lanes.vault.projects import Route
from node.common import times
from node.common.projects import keyless
from node.common.settings import RouteSetting
from node.operations.catalogue import Catalogue
from node.operations.configuration import Configuration
from node.operations.directory import Directory
from protocol.errors import InvalidInput, MemlaneError, NotAllowed
from protocol.facts import Role

_BOOKMARK, _FAULT = "routes", "route "


class Binding(Struct):
    setting: RouteSetting
    route: Route | None = None  # This is None until the lane is there and the name is clear.
    domain: str = ""  # This is empty until the project has been seen.
    is_ambiguous: bool = False


class _State(Struct):
    saved_at: int | None = None  # This is when the settings were saved, as last seen.
    bindings: dict[str, Binding] = {}  # The keys are the projects, as the settings spell them.


class Router:
    def __init__(self, vault: Vault, catalogue: Catalogue, configuration: Configuration) -> None:
        self._vault, self._catalogue, self._configuration = vault, catalogue, configuration
        self._state: _State | None = None
        self._saved = b""
        self._working = asyncio.Lock()

    @property
    def bindings(self) -> dict[str, Binding]:
        return self._state.bindings if self._state else {}

    async def check(self, project: str, setting: RouteSetting) -> None:
        """Refuse a route that could not start."""
        self._vault.lanes.require(setting.lane, Role.WRITER, "write")
        await self._catalogue.bind(project)

    async def follow_settings(self) -> None:
        """Start and end routes. Call it before any write that a new route should copy."""
        configuration = self._configuration
        is_known = self._state and self._state.saved_at == configuration.saved_at
        if configuration.error or (is_known and not self._lacking_lanes()):
            return
        async with self._working:
            state = self._state = self._state or await self._load()
            wanted, saved_at = configuration.settings.routes_in_full, configuration.saved_at
            since = times.now() if state.saved_at is None else min(saved_at, times.now())
            for project in state.bindings.keys() - wanted.keys():
                del state.bindings[project]
                self._vault.supervisor.recovered(_FAULT + project)
            for project, setting in wanted.items():
                before = state.bindings.get(project)
                if not before or before.setting != setting:
                    state.bindings[project] = Binding(
                        setting, None, before.domain if before else ""
                    )
                    await self._reporting(project, partial(self._start, since=since))
            for project in self._lacking_lanes():
                await self._reporting(project, partial(self._start, since=times.now()))
            state.saved_at = saved_at
            await self._save()

    async def copy_due(self) -> None:
        """Return when every route that works has made its copies. The others are faults."""
        await self.follow_settings()
        async with self._working:
            if self._state and not self._configuration.error:
                for project in self.bindings:
                    await self._reporting(project, self._copy)
                await self._save()

    def _lacking_lanes(self) -> list[str]:
        return [p for p, each in self.bindings.items() if not (each.route or each.is_ambiguous)]

    async def _reporting(
        self, project: str, step: Callable[[str, Binding], Awaitable[None]]
    ) -> None:
        binding, supervisor = self.bindings[project], self._vault.supervisor
        try:
            await step(project, binding)
            supervisor.recovered(_FAULT + project)
        except MemlaneError as error:
            said = f"the route from {project} to {binding.setting.lane} copies nothing: {error}"
            supervisor.failed(_FAULT + project, MemlaneError(said))

    async def _start(self, project: str, binding: Binding, since: int) -> None:
        lane, notes_only = binding.setting.lane, binding.setting.notes_only
        self._vault.lanes.require(lane, Role.WRITER, "write")
        binding.route = await self._vault.projects.new_route(lane, notes_only, since)
        await self._bind(project, binding)

    async def _bind(self, project: str, binding: Binding) -> None:
        """A keyless domain only stands in until the project's folder is seen. An import that is
        under way may yet bring a namesake, so a name waits for its end."""
        if binding.domain == keyless(binding.domain):
            try:
                domain = await self._catalogue.bind(project)
            except InvalidInput:
                binding.route, binding.domain, binding.is_ambiguous = None, "", True
                raise
            binding.is_ambiguous = False
            if not self._catalogue.importer.is_busy:
                binding.domain = domain

    async def _copy(self, project: str, binding: Binding) -> None:
        vault = self._vault
        if binding.route:
            await self._bind(project, binding)
        else:
            await self._start(project, binding, times.now())
        assert binding.route
        if vault.lanes.id_of(binding.setting.lane) != binding.route.lane:
            raise NotAllowed(
                "that name now belongs to another lane, which may have other members. "
                "To copy to it, remove the route and set it again"
            )
        if binding.domain:
            domains = Directory(await vault.projects.rules(), {}).domains(binding.domain)
            binding.route = await vault.projects.follow(binding.route, frozenset(domains))

    async def _load(self) -> _State:
        state, self._saved = _State(), (await self._vault.bookmarks()).get(_BOOKMARK, b"")
        with suppress(msgspec.DecodeError):
            state = msgspec.json.decode(self._saved, type=_State)
        if state.saved_at != (saved_at := self._configuration.saved_at):
            # The settings changed while no node ran, so a route may have been off for a while.
            for binding in state.bindings.values():
                if route := binding.route:
                    binding.route = structs.replace(route, since=max(route.since, saved_at))
        return state

    async def _save(self) -> None:
        if (encoded := msgspec.json.encode(self._state)) != self._saved:
            await self._vault.save_bookmarks({_BOOKMARK: encoded})
            self._saved = encoded
