"""A running node: the one process that owns a home's files."""

import asyncio
import logging
import os
import secrets
import signal
import sys
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path

from filelock import BaseFileLock, Timeout

from lanes.system.files import make_private
from lanes.system.waiting import is_set_within
from node.client.build import Build, installed_build
from node.client.process import node_lock, transition_lock
from node.common.home import program
from node.common.logs import LogFile, log_to_stderr
from node.consolidation.worker import Consolidator
from node.operations.context import Context
from node.operations.registry import load_operations
from node.server.event_loop import new_event_loop
from node.server.loopback import serving
from node.server.metrics import Timings
from node.server.monitoring import monitoring_port
from node.server.residence import CHECK_SECONDS, Residence
from protocol.errors import MemlaneError

logger = logging.getLogger(__name__)

_OPTIONAL_PARTS = ("metrics_listen", "tenant_listen", "consolidate_url")


def serve(home: Path) -> None:
    """Run a node in this process until it is told to stop."""
    log_to_stderr()
    log = LogFile(home)
    with suppress(OSError):  # The node's own job reports it.
        log.rotate()  # A node that its service keeps restarting may never get as far as that job.
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    make_private(home)
    os.environ["MEMLANE_HOME"] = str(home)
    command = [program(), "serve"]
    os.chdir(home)  # The node must not hold the folder that the user happened to be in.
    build = installed_build()
    load_operations()
    transition = transition_lock(home)
    try:
        with node_lock(home).acquire(timeout=0.5), transition.acquire(poll_interval=0.001):
            process = _Process(Context(home), Residence(home), log, transition)
            with asyncio.Runner(loop_factory=new_event_loop) as runner:
                runner.run(process.run(build))
    except Timeout:
        raise MemlaneError(f"a node is already running in {home}: see `memlane status`") from None
    if process.restarts and os.name == "posix":
        os.execv(command[0], command)


class _Process:
    def __init__(
        self, node: Context, residence: Residence, log: LogFile, transition: BaseFileLock
    ) -> None:
        self.restarts = False  # It runs the installed code in its own place, once it has stopped.
        self._node, self._residence, self._log, self._transition = node, residence, log, transition
        self._supervisor, self._timings = node.vault.supervisor, Timings()

    async def run(self, build: Build) -> None:
        node, supervisor, token = self._node, self._supervisor, secrets.token_urlsafe(32)
        _stop_on_signals(node.stopping)
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(node.vault)
            stack.push_async_callback(node.tenants.close)
            await stack.enter_async_context(serving(node, token, self._timings, self._restart))
            await stack.enter_async_context(node.network)
            stack.push_async_callback(supervisor.stop, "watch", "routes", "consolidation")
            await self._start_optional_parts(stack)
            info = {"pid": os.getpid(), "url": node.url, "token": token, "build": build}
            await asyncio.to_thread(self._residence.publish, info)
            supervisor.start("warm", node.vault.warm)
            node.start_following()
            logger.info("serving %s at %s", node.home, node.url)
            await self._keep_house_until_stopped()
        logger.info("stopped")

    def _restart(self) -> None:
        logger.info("restarting, because memlane was upgraded")
        self.restarts = True
        self._node.stopping.set()

    async def _start_optional_parts(self, stack: AsyncExitStack) -> None:
        """A part that fails is reported and tried again, and the memory goes on working."""
        parts = await stack.enter_async_context(AsyncExitStack())
        stack.push_async_callback(self._supervisor.stop, *_OPTIONAL_PARTS)
        for setting in _OPTIONAL_PARTS:
            if getattr(self._node.settings, setting):
                start = partial(_start_part, setting, self._node, self._timings, parts)
                try:
                    await start()
                except Exception as error:
                    self._supervisor.failed(setting, error)
                    self._supervisor.start(setting, start)

    async def _keep_house_until_stopped(self) -> None:
        """These are not the supervisor's jobs: cancelling one would not stop its thread, which
        could then write node.json after it was withdrawn."""
        await asyncio.to_thread(self._transition.release)
        while not await is_set_within(self._node.stopping, CHECK_SECONDS):
            for part, chore in (("home", self._residence.check), ("logging", self._log.rotate)):
                try:
                    await asyncio.to_thread(chore)
                    self._supervisor.recovered(part)
                except (MemlaneError, OSError) as error:
                    self._supervisor.failed(part, MemlaneError(str(error)))
        await asyncio.to_thread(self._residence.withdraw)
        with suppress(OSError):  # The lock only tells commands to be patient.
            await asyncio.to_thread(self._transition.acquire, 1, 0.001)


def _stop_on_signals(stopping: asyncio.Event) -> None:
    loop = asyncio.get_running_loop()
    if sys.platform == "win32":
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopping.set))
    else:
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, stopping.set)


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
