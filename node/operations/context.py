"""What an operation is given: who is asking, and the parts of the node that they may use."""

import asyncio
import os
from pathlib import Path

from msgspec import Struct

from lanes.vault import Vault, VaultSettings
from node.common.projects import Project, locate, project_by_name
from node.common.settings import Settings
from node.consolidation.worker import Consolidator
from node.importing import Importer, ImportSettings
from node.importing.histories import Histories
from node.peers.network import Network
from node.tenants.register import Tenants
from node.web.browsers import Browsers
from protocol.errors import NotAllowed


class Context:
    """The parts of one node. Making them reads small files, so do it before the loop starts."""

    def __init__(self, home: Path, settings: Settings) -> None:
        self.home, self.settings = home, settings
        self.port = 0  # of the loopback API
        self.stopping = asyncio.Event()
        self.vault, self.importer = self._new_memory(home, settings.device_name)
        self.owner = Caller(self.vault, self.importer, self)
        self.histories = Histories(home, self.importer)
        self.network = Network(self.vault, settings)
        self.consolidator: Consolidator | None = None
        self.browsers = Browsers(home / "browsers.json")
        self.tenants = Tenants(home, lambda at: Caller(*self._new_memory(at, at.name), None))

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def _new_memory(self, folder: Path, device: str) -> tuple[Vault, Importer]:
        chosen = self.settings
        vault = Vault(folder, VaultSettings(device, chosen.redact_patterns, chosen.embedding_model))
        rules = {name: getattr(chosen, name) for name in ImportSettings.__struct_fields__}
        return vault, Importer(vault, ImportSettings(**rules), os.environ)


class Caller(Struct, frozen=True):
    """Who is asking. A tenant has a vault and no node. An agent never sees a secret."""

    vault: Vault
    importer: Importer
    owner_of: Context | None
    is_agent: bool = False

    @property
    def node(self) -> Context:
        if self.owner_of is None:
            raise NotAllowed("that is for the node's owner, not for a tenant")
        return self.owner_of

    async def locate(self, folder: str) -> Project:
        """A tenant's folders are on another machine, and the server's are none of its business."""
        if self.owner_of and folder:
            return await asyncio.to_thread(locate, folder)
        return project_by_name(folder)
