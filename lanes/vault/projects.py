"""The verbs on projects: counting them, the person's rules for them, and routing them."""

import asyncio
from collections.abc import Sequence

from lanes.index.views import ALL_PROJECTS
from lanes.log.lanes import PERSONAL
from lanes.log.schema import last_row
from lanes.search.types import Filters, Tally
from lanes.shards.routing import Route, route_some
from lanes.shards.rules import Change, ProjectRules, change_rules, read_rules
from lanes.storage import Storage

__all__ = ["Change", "ProjectRules", "Projects", "Route"]


class Projects:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._rules: tuple[object, ProjectRules] = (None, ProjectRules())
        self.log_changed = asyncio.Event()  # Whoever follows the log clears this.
        storage.listeners.append(self.log_changed.set)

    async def tallies(self, filters: Filters) -> list[Tally]:
        found = await self._storage.read(lambda reader: reader.search.projects(reader.db, filters))
        return [tally for tally in found if tally.domain != ALL_PROJECTS]

    async def rules(self) -> ProjectRules:
        """Return the rules as they now stand. The caller must not change them."""
        log = self._storage.log
        state = [(lane, lane.end) for lane in log.lanes.values() if lane.name == PERSONAL]
        if state != self._rules[0]:
            # The log's thread reads them, since another could see `end` before its commit.
            self._rules = state, await self._storage.on_log(read_rules, log, log.reader)
        return self._rules[1]

    @property
    def latest_rules(self) -> ProjectRules:
        """The rules as last read, for a caller that must not wait behind a write."""
        return self._rules[1]

    async def change(self, changes: Sequence[Change]) -> None:
        if changes:
            await self._storage.on_log(change_rules, self._storage.log, changes)
            await self.rules()

    async def new_route(self, lane: str, notes_only: bool, since: int) -> Route:
        log = self._storage.log
        row = await self._storage.on_log(last_row, log.db) + 1
        return Route(log.named(lane).id, notes_only, since, since, row, row)

    async def follow(self, route: Route, domains: frozenset[str]) -> Route:
        """Make the copies that are due, and return the route as it then stands."""
        storage = self._storage
        while (moved := await storage.on_log(route_some, storage.log, route, domains)) != route:
            route = moved
            await storage.stand_aside()
        return route
