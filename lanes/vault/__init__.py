"""One person's memory, as the node uses it. Threads and waits are private to this package."""

from lanes.log.erasure import DAILY_ALLOWANCE
from lanes.log.lanes import PERSONAL
from lanes.storage import VaultSettings
from lanes.vault.vault import Vault

__all__ = ["DAILY_ALLOWANCE", "PERSONAL", "Vault", "VaultSettings"]
