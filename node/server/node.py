"""A running node: the one process that owns a home's files."""

import asyncio
import json
import logging
import os
import secrets
import signal
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from filelock import Timeout

from lanes.system.files import write_private
from node.client.launcher import node_lock
from node.common.logs import log_to_stderr
from node.common.settings import load_settings
from node.consolidation.worker import Consolidator
from node.operations.context import Context
from node.operations.registry import load_operations
from node.server.loopback import serving
from node.server.metrics import Timings
from node.server.monitoring import monitoring_port
from protocol.errors import MemlaneError

logger = logging.getLogger(__name__)


def serve(home: Path) -> None:
    """Run a node in this process until it is told to stop."""
    log_to_stderr()
    settings = load_settings(home, os.environ)
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    home.chmod(0o700)
    os.environ["MEMLANE_HOME"] = str(home)
    os.chdir(home)  # The node must not hold the folder that the user happened to be in.
    load_operations()
    try:
        with node_lock(home).acquire(timeout=0.5):
            asyncio.run(_run(Context(home, settings)))
    except Timeout:
        raise MemlaneError(f"a node is already running in {home}: see `memlane status`") from None


async def _run(node: Context) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        with suppress(NotImplementedError):  # Windows has no such handlers.
            asyncio.get_running_loop().add_signal_handler(number, node.stopping.set)
    token, timings, supervisor = secrets.token_urlsafe(32), Timings(), node.vault.supervisor
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(node.vault)
        stack.push_async_callback(node.tenants.close)
        await stack.enter_async_context(serving(node, token, timings))
        await stack.enter_async_context(node.network)
        stack.push_async_callback(supervisor.stop, "watch", "consolidation")
        for setting in ("metrics_listen", "tenant_listen", "consolidate_url"):
            try:
                if getattr(node.settings, setting):
                    await _start_part(setting, node, timings, stack)
            except MemlaneError as error:  # `status` reports it, and the memory goes on working.
                supervisor.failed(setting, error)
        path, info = node.home / "node.json", {"pid": os.getpid(), "url": node.url, "token": token}
        await asyncio.to_thread(write_private, path, json.dumps(info).encode())
        stack.push_async_callback(asyncio.to_thread, path.unlink, missing_ok=True)
        supervisor.start("warm", node.vault.warm)
        if node.settings.watch:
            node.histories.follow(supervisor)
        logger.info("serving %s at %s", node.home, node.url)
        await node.stopping.wait()
    logger.info("stopped")


async def _start_part(setting: str, node: Context, timings: Timings, stack: AsyncExitStack) -> None:
    if setting == "metrics_listen":
        address = await stack.enter_async_context(monitoring_port(node, timings))
        logger.info("metrics at http://%s", address)
    elif setting == "tenant_listen":
        from node.server.tenant_port import tenant_port  # It brings cryptography, which is large.

        await stack.enter_async_context(tenant_port(node, timings))
        logger.info("tenants at %s", node.tenants.endpoint.url)
    else:
        model = (node.settings.consolidate_url, node.settings.consolidate_model)
        node.consolidator = Consolidator(node.vault, *model)
        node.consolidator.start()
