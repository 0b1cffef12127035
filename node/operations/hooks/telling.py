"""What every hook starts from, and what it ends with."""

from collections.abc import Hashable

from msgspec import Struct, structs

from lanes.index.views import ALL_PROJECTS
from lanes.search.types import Filters
from lanes.vault import PERSONAL, Vault
from node.operations.context import Caller
from node.operations.journal import Listener
from protocol.entries import Sensitivity


class Occasion(Struct):
    vault: Vault
    folder: str
    project: str
    session: str
    listener: Listener
    filters: Filters  # These pass all that may be said unasked in this folder.

    async def from_elsewhere(self) -> Filters:
        """Leave out the session's own shards, which the agent has in its context."""
        own = await self.vault.sessions.family(self.session) if self.session else []
        return structs.replace(self.filters, other_than=own)


class Telling(Struct):
    """The text states facts, since a command can trip a client's defences against injection."""

    text: str
    receipt: str  # This is kept in the journal, so it never quotes the memory.
    ids: list[str]
    sessions: list[str] = []
    topics: list[Hashable] = []  # These are what else must not come up again.

    @property
    def keys(self) -> set[Hashable]:
        return {*self.ids, *self.sessions, *self.topics}


async def occasion_at(caller: Caller, folder: str, session: str, listener: Listener) -> Occasion:
    project = await caller.locate(folder)
    filters = Filters(
        domain=project.domain or ALL_PROJECTS,
        lanes=caller.vault.lanes.numbers([PERSONAL, *caller.node.settings.inject_lanes]),
        max_sensitivity=Sensitivity.NORMAL,
        sound=True,
    )
    if project.domain:
        aliases = (await caller.catalogue.directory()).domains(project.domain)
        filters.domain_aliases = [*aliases, ALL_PROJECTS]
    return Occasion(caller.vault, folder, project.name, session, listener, filters)
