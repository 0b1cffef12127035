"""Follows the histories as they grow.

File events say where to look. They are not enough: macOS is silent about a file that is held
open, a root may appear later, and a system may run out of watches. So the latest files are also
polled, and everything is listed again now and then.
"""

import asyncio
import heapq
import logging
import os
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress

import watchfiles

from node.importing import scanner
from node.importing.parsing.places import Home
from node.importing.rules import Rules
from node.importing.scanner import Found, Site
from protocol.errors import MemlaneError

log = logging.getLogger(__name__)
logging.getLogger("watchfiles").setLevel(logging.WARNING)  # it would log every change

POLL_SECONDS = 1.0
LIST_SECONDS = 120.0
RETRY_SECONDS = 10.0
_LIST_SECONDS_WITHOUT_EVENTS = 5.0
_LATEST_FILES = 16
_SETTLE_MS = 250


class Watcher:
    def __init__(
        self,
        tools: Sequence[str],
        home: Home,
        rules: Rules,
        catch_up: Callable[[Mapping[str, Found]], Awaitable[None]],
    ) -> None:
        self._tools, self._home, self._rules, self._catch_up = tools, home, rules, catch_up
        self._sites: list[Site] = []
        self._files: dict[str, Found] = {}
        self._latest: list[str] = []
        self._listed = float("-inf")
        self._touched: set[str] = set()
        self._is_deaf = False  # a root was removed, and its watches with it
        self._wake = asyncio.Event()

    async def run(self) -> None:
        listener: asyncio.Task[None] | None = None
        stop = asyncio.Event()
        try:
            while True:
                self._wake.clear()
                touched, self._touched = self._touched, set()
                before, has_events = self._sites, bool(listener and not listener.done())
                changed = await asyncio.to_thread(self._look, touched, has_events)
                if self._sites != before or self._is_deaf:
                    self._is_deaf = False
                    await _stop(listener, stop)
                    stop = asyncio.Event()
                    listener = asyncio.create_task(self._listen(stop))
                if changed:
                    await self._import(changed)
                with suppress(TimeoutError):
                    async with asyncio.timeout(POLL_SECONDS):
                        await self._wake.wait()
        finally:
            await _stop(listener, stop)

    async def _import(self, changed: Mapping[str, Found]) -> None:
        try:
            await self._catch_up(changed)
        except Exception as error:  # a full disk, say: the histories will still be there
            cause = error if isinstance(error, MemlaneError) else type(error).__name__
            log.warning("cannot import new messages, and will try again: %s", cause)
            await asyncio.sleep(RETRY_SECONDS)
            self._listed = float("-inf")

    async def _listen(self, stop: asyncio.Event) -> None:
        roots = {str(site.place.root) for site in self._sites if not site.place.polled}
        real = {os.path.realpath(root): root for root in roots}
        if not roots:
            return
        events = watchfiles.awatch(
            *real,
            watch_filter=None,
            stop_event=stop,
            debounce=_SETTLE_MS,
            step=100,
            rust_timeout=int(POLL_SECONDS * 1000),
            yield_on_timeout=True,
            ignore_permission_denied=True,
            force_polling=False,
        )
        try:
            started = False
            async for changes in events:
                if not started:  # the watches are set: look at what came before them
                    started, self._listed = True, float("-inf")
                    self._wake.set()
                if any(
                    kind == watchfiles.Change.deleted and path in real for kind, path in changes
                ):
                    self._is_deaf = True
                self._touched.update(
                    root + path[len(actual) :]
                    for _, path in changes
                    for actual, root in real.items()
                    if path.startswith(actual)
                )
                if self._touched:
                    self._wake.set()
        except (OSError, RuntimeError) as error:
            log.warning("no file events (%s): polling the histories instead", type(error).__name__)

    def _look(self, touched: set[str], has_events: bool) -> dict[str, Found]:
        """The files that changed since the last look; after a full listing, all of them."""
        sites = scanner.sites(self._tools, self._home)
        interval = LIST_SECONDS if has_events else _LIST_SECONDS_WITHOUT_EVENTS
        if sites != self._sites or time.monotonic() - self._listed > interval:
            self._sites, self._listed = sites, time.monotonic()
            changed = self._files = scanner.find(sites, self._rules)
        else:
            strangers = touched - self._files.keys()
            seen = scanner.find((s for s in sites if _may_have_news(s, strangers)), self._rules)
            for path in (*self._latest, *(touched - strangers)):
                with suppress(OSError):
                    site = self._files[path].site
                    seen[path] = Found(site, site.place.stamp(path))
            changed = {path: each for path, each in seen.items() if self._files.get(path) != each}
            self._files = {**self._files, **changed} if changed else self._files
        if changed or not self._files:
            files = self._files
            self._latest = heapq.nlargest(_LATEST_FILES, files, key=lambda p: files[p].stamp[1])
        return changed


def _may_have_news(site: Site, paths: set[str]) -> bool:
    root = str(site.place.root)
    return site.place.polled or any(path.startswith(root) for path in paths)


async def _stop(listener: asyncio.Task[None] | None, stop: asyncio.Event) -> None:
    stop.set()  # quicker than cancelling, which waits for the watching thread to time out
    if listener:
        await asyncio.wait([listener])
