"""What an operation is given: who is asking, and the parts of the node that they may use."""

from typing import TYPE_CHECKING

from msgspec import Struct

from lanes.vault import Vault
from node.common.projects import Project, locate, project_by_name
from node.importing import Importer
from protocol.errors import NotAllowed

if TYPE_CHECKING:
    from node.server.node import Node


class Caller(Struct, frozen=True):
    """Who is asking. A tenant has a vault and no node; an agent never sees a secret."""

    vault: Vault
    importer: Importer
    owner_of: "Node | None"
    is_agent: bool = False

    @property
    def node(self) -> "Node":
        if self.owner_of is None:
            raise NotAllowed("that is for the node's owner, not for a tenant")
        return self.owner_of

    def locate(self, folder: str) -> Project:
        """A tenant's folders are on another machine, and the server's are none of its business."""
        return locate(folder) if self.owner_of else project_by_name(folder)
