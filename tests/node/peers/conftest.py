from contextlib import AsyncExitStack

import pytest

from lanes.vault import Vault, VaultSettings
from node.common.settings import Settings
from node.peers.network import Network


@pytest.fixture
async def start(tmp_path):
    """Starts real nodes inside this process, which takes no time."""
    async with AsyncExitStack() as stack:

        async def start(name, listen="127.0.0.1:0"):
            vault = await stack.enter_async_context(Vault(tmp_path / name, VaultSettings(name)))
            settings = Settings(listen=listen, mdns=False)
            return await stack.enter_async_context(Network(vault, settings))

        yield start
