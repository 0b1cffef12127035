"""A running node: the one process that owns a home's files."""

import asyncio
import json
import logging
import os
import secrets
import signal
from collections.abc import Coroutine
from contextlib import AsyncExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import Timeout

from lanes.system.files import write_private
from lanes.vault import Vault, VaultSettings
from node.client.launcher import node_lock
from node.common.logs import log_to_stderr
from node.common.settings import Settings, load_settings
from node.importing import Importer, ImportSettings
from node.importing.histories import Histories
from node.importing.sink import VaultSink
from node.operations.context import Caller
from node.peers.network import Network
from node.server.loopback import serving
from node.server.metrics import Timings
from node.tenants.register import Tenants
from protocol.errors import MemlaneError

if TYPE_CHECKING:
    from node.consolidation import Consolidator

logger = logging.getLogger(__name__)


class Node:
    def __init__(self, home: Path, settings: Settings) -> None:
        self.home, self.settings = home, settings
        self.token = secrets.token_urlsafe(32)
        self.port = 0
        self.faults: dict[str, str] = {}
        self.stopping = asyncio.Event()
        self.timings = Timings()
        self.vault = self.new_vault(home, settings.device_name)
        self.importer = self.new_importer(self.vault)
        self.histories = Histories(home, self.importer, self.faults)
        self.network = Network(self.vault, settings)
        self._tasks: set[asyncio.Task[None]] = set()
        self._consolidator: Consolidator | None = None
        self._late = AsyncExitStack()  # what requests opened, to close once they have ended

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @cached_property
    def tenants(self) -> Tenants:
        def new_caller(folder: Path) -> Caller:
            vault = self.new_vault(folder, device=folder.name)
            return Caller(vault, self.new_importer(vault), None)

        tenants = Tenants(self.home, new_caller)
        self._late.push_async_callback(tenants.close)
        return tenants

    def new_vault(self, folder: Path, device: str) -> Vault:
        chosen = self.settings
        return Vault(folder, VaultSettings(device, chosen.redact_patterns, chosen.embedding_model))

    def new_importer(self, vault: Vault) -> Importer:
        rules = {name: getattr(self.settings, name) for name in ImportSettings.__struct_fields__}
        return Importer(VaultSink(vault), ImportSettings(**rules), os.environ)

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Run in the background until it ends or the node stops."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def after_capture(self, shard_id: bytes) -> None:
        """Call once a new shard is stored. It neither waits nor fails."""
        if self._consolidator:
            self._consolidator.offer(shard_id)

    async def run(self) -> None:
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self.vault)
            await stack.enter_async_context(self._late)
            await stack.enter_async_context(serving(self))
            await stack.enter_async_context(self.network)
            stack.push_async_callback(self._cancel_tasks)
            await self._start_optional_parts(stack)
            self._publish(stack)
            self.spawn(self._warm())
            if self.settings.watch:
                self.spawn(self.histories.follow())
            logger.info("serving %s at %s", self.home, self.url)
            await self.stopping.wait()
        logger.info("stopped")

    async def _start_optional_parts(self, stack: AsyncExitStack) -> None:
        """A part that cannot start is reported by `status`: the memory itself goes on working."""
        parts = {
            "metrics_listen": self._start_monitoring,
            "tenant_listen": self._start_tenants,
            "consolidate_url": self._start_consolidation,
        }
        for setting, start in parts.items():
            try:
                if getattr(self.settings, setting):
                    await start(stack)
            except MemlaneError as error:
                self.faults[setting] = str(error)
                logger.error("%s", error)

    async def _start_monitoring(self, stack: AsyncExitStack) -> None:
        from node.server.monitoring import monitoring_port

        logger.info("metrics at http://%s", await stack.enter_async_context(monitoring_port(self)))

    async def _start_tenants(self, stack: AsyncExitStack) -> None:
        from node.server.tenant_port import tenant_port

        await stack.enter_async_context(tenant_port(self))
        logger.info("tenants at %s", self.tenants.endpoint.url)

    async def _start_consolidation(self, _: AsyncExitStack) -> None:
        from node.consolidation import Consolidator

        model = (self.settings.consolidate_url, self.settings.consolidate_model)
        self._consolidator = Consolidator(self.vault, *model, self.faults)
        self.spawn(self._consolidator.run())

    def _publish(self, stack: AsyncExitStack) -> None:
        path = self.home / "node.json"
        info = {"pid": os.getpid(), "url": self.url, "token": self.token}
        write_private(path, json.dumps(info).encode())
        stack.callback(path.unlink, missing_ok=True)

    async def _cancel_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _warm(self) -> None:
        with suppress(MemlaneError):  # the first recall will say what is wrong
            await self.vault.read(lambda reader: reader.search.warm(reader.db))


def serve(home: Path) -> None:
    """Run a node in this process until it is told to stop."""
    log_to_stderr()
    settings = load_settings(home, os.environ)
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    home.chmod(0o700)
    os.environ["MEMLANE_HOME"] = str(home)
    os.chdir(home)  # so as not to hold the folder that the user happened to be in
    try:
        with node_lock(home).acquire(timeout=0.5):
            asyncio.run(_run(home, settings))
    except Timeout:
        raise MemlaneError(f"a node is already running in {home}: see `memlane status`") from None


async def _run(home: Path, settings: Settings) -> None:
    node, loop = Node(home, settings), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        with suppress(NotImplementedError):  # Windows
            loop.add_signal_handler(number, node.stopping.set)
    await node.run()
