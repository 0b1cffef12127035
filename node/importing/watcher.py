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

from lanes.system.waiting import is_set_within
from node.importing import scanner
from node.importing.parsing.places import Home
from node.importing.rules import Rules
from node.importing.scanner import Found, Site

log = logging.getLogger(__name__)
logging.getLogger("watchfiles").setLevel(logging.WARNING)  # it would log every change

POLL_SECONDS = 1.0
LIST_SECONDS = 120.0
_LIST_SECONDS_WITHOUT_EVENTS = 5.0
_LATEST_FILES = 16
_SETTLE_MS = 250


class Watcher:
    """`wanted` gives the tools to follow, and the rules, as they now are. `catch_up` imports
    files, and returns those that failed."""

    def __init__(
        self,
        wanted: Callable[[], Awaitable[tuple[Sequence[str], Rules]]],
        home: Home,
        catch_up: Callable[[Mapping[str, Found]], Awaitable[Sequence[str]]],
    ) -> None:
        self._wanted, self._home, self._catch_up = wanted, home, catch_up
        self._rules: Rules | None = None
        self._retries: dict[str, tuple[float, float]] = {}  # by path: when, and after what pause
        self._sites: list[Site] = []
        self._files: dict[str, Found] = {}
        self._latest: list[str] = []
        self._listed = float("-inf")
        self._touched: set[str] = set()
        self._lost_watches = False  # a root was removed, and its watches with it
        self._wake = asyncio.Event()

    async def run(self) -> None:
        listener: asyncio.Task[None] | None = None
        stop = asyncio.Event()
        try:
            while True:
                self._wake.clear()
                touched, self._touched = self._touched, set()
                before, has_events = self._sites, bool(listener and not listener.done())
                tools, rules = await self._wanted()
                changed = await asyncio.to_thread(self._look, tools, rules, touched, has_events)
                if self._sites != before or self._lost_watches:
                    self._lost_watches = False
                    await _stop(listener, stop)
                    stop = asyncio.Event()
                    listener = asyncio.create_task(self._listen(stop))
                if changed or self._retries:
                    await self._import(changed)
                await is_set_within(self._wake, POLL_SECONDS)
        finally:
            await _stop(listener, stop)

    async def _import(self, changed: Mapping[str, Found]) -> None:
        """A file that failed is tried again even if it is unchanged, at ever longer intervals."""
        now, files = time.monotonic(), self._files
        due = {
            path: files[path]
            for path, (at, _) in self._retries.items()
            if at < now and path in files
        }
        due.update(changed)
        gone = self._retries.keys() - files.keys()
        if not due and not gone:
            return
        failed = await self._catch_up(due)
        pauses = {path: self._retries.pop(path, (0, POLL_SECONDS))[1] for path in (*due, *gone)}
        for path in failed:
            pause = min(2 * pauses[path], LIST_SECONDS)
            self._retries[path] = time.monotonic() + pause, pause

    async def _listen(self, stop: asyncio.Event) -> None:
        roots = {str(site.place.root) for site in self._sites if not site.place.polled}
        real = await asyncio.to_thread(lambda: {os.path.realpath(root): root for root in roots})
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
            # If true, this would hide every failure to set a watch, a lack of watches included.
            ignore_permission_denied=False,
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
                    self._lost_watches = True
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

    def _look(
        self, tools: Sequence[str], rules: Rules, touched: set[str], has_events: bool
    ) -> dict[str, Found]:
        """Return the files that changed since the last look, or all after a full listing."""
        sites = scanner.sites(tools, self._home)
        interval = LIST_SECONDS if has_events else _LIST_SECONDS_WITHOUT_EVENTS
        is_outdated = sites != self._sites or rules is not self._rules
        if is_outdated or time.monotonic() - self._listed > interval:
            self._sites, self._rules, self._listed = sites, rules, time.monotonic()
            changed = self._files = scanner.find(sites, rules)
        else:
            unknown = touched - self._files.keys()
            seen = scanner.find((s for s in sites if _may_have_news(s, unknown)), rules)
            for path in (*self._latest, *(touched - unknown)):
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
