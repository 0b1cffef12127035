"""What an operation is given: who is asking, and the parts of the node that they may use."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from lanes.vault import Vault, VaultSettings
from node.common.projects import Project
from node.common.settings import Settings
from node.consolidation.worker import Consolidator
from node.importing import Importer
from node.importing.histories import Histories
from node.importing.rules import redactor_for
from node.operations.catalogue import Catalogue
from node.operations.configuration import Configuration
from node.operations.journal import Journal
from node.operations.routing import Router
from node.peers.network import Network
from node.tenants.register import Tenants
from node.web.browsers import Browsers
from protocol.errors import MemlaneError, NotAllowed

_SETTINGS, _ROUTES = "config.toml", "routes"  # These name a fault and a job.
_LOOK_SECONDS = 1.0  # The file is read this often, for what happens without a request.
_GATHER_SECONDS = 0.1  # A run of writes shares one pass of the routes.


class Context:
    """The parts of one node. Making them reads small files, so do it before the loop starts."""

    def __init__(self, home: Path) -> None:
        self.home, self.configuration = home, Configuration(home, os.environ)
        self.editing_settings = asyncio.Lock()
        self.port = 0  # of the loopback API
        self.stopping = asyncio.Event()
        self.owner = self._new_caller(home, self.settings.device_name, self)
        self.vault, self.importer = self.owner.vault, self.owner.importer
        self.router = Router(self.vault, self.owner.catalogue, self.configuration)
        self.journal = Journal(self.vault)
        self.histories = Histories(home, self.importer, lambda: self.settings.watch)
        self.network = Network(self.vault, self.settings)
        self.consolidator: Consolidator | None = None
        self.browsers = Browsers(home / "browsers.json")
        self.tenants = Tenants(home, lambda at: self._new_caller(at, at.name, None))
        self._are_copies_due = True

    @property
    def settings(self) -> Settings:
        return self.configuration.settings

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def start_following(self) -> None:
        """Follow the settings, the routes and the histories in the background."""
        self.vault.supervisor.start(_ROUTES, self._keep_up, self._wait_for_change)
        self.histories.follow(self.vault.supervisor)

    async def refresh(self) -> None:
        """Apply the settings as they are now saved. What cannot be applied becomes a fault."""
        configuration, supervisor = self.configuration, self.vault.supervisor
        await configuration.reload()
        self.vault.redactor = redactor_for(self.settings.redact_patterns)
        try:
            configuration.require_sound()
            await self.owner.catalogue.publish_exclusions()
            await self.router.follow_settings()
            supervisor.recovered(_SETTINGS)
        except MemlaneError as error:
            supervisor.failed(_SETTINGS, error)

    async def _keep_up(self) -> None:
        await self.refresh()
        projects = self.vault.projects
        if self._are_copies_due or projects.log_changed.is_set():
            projects.log_changed.clear()
            is_importing, self._are_copies_due = self.importer.is_busy, True
            await projects.rules()
            await self.router.copy_due()
            self._are_copies_due = is_importing  # A name is bound once the import has ended.

    async def _wait_for_change(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_LOOK_SECONDS):
                await self.vault.projects.log_changed.wait()
        await asyncio.sleep(_GATHER_SECONDS if self.router.bindings else _LOOK_SECONDS)

    def _new_caller(self, folder: Path, device: str, owner_of: "Context | None") -> "Caller":
        chosen = self.configuration.at_start
        model = (chosen.embedding_model, self.home / "model")  # Tenants use the node's model.
        vault = Vault(folder, VaultSettings(device, chosen.redact_patterns, *model))
        return Caller(vault, Catalogue(vault, self.configuration, not owner_of), owner_of)


class Caller(Struct, frozen=True):
    """Who is asking. A tenant has a vault and no node. An agent never sees a secret."""

    vault: Vault
    catalogue: Catalogue
    owner_of: Context | None
    is_agent: bool = False

    @property
    def importer(self) -> Importer:
        return self.catalogue.importer

    @property
    def node(self) -> Context:
        if self.owner_of is None:
            raise NotAllowed("that is for the node's owner, not for a tenant")
        return self.owner_of

    async def refresh(self, must_redact: bool = False) -> None:
        """Apply the settings as they are now saved."""
        configuration = self.catalogue.configuration
        if self.owner_of:
            await self.owner_of.refresh()
        else:
            await configuration.reload()
            self.vault.redactor = redactor_for(configuration.settings.redact_patterns)
        if must_redact and configuration.lacks_patterns:
            raise MemlaneError(
                "nothing was done, because the redact_patterns in config.toml cannot be read: "
                "see `memlane status`"
            )

    async def locate(self, folder: str) -> Project:
        return await self.catalogue.locate(folder)
