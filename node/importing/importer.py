"""The one way in for histories and files. It reads in the background and stores through a sink."""

import asyncio
import os
import time
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, suppress
from typing import TypeVar

from msgspec import structs

from lanes.log.lanes import PERSONAL
from lanes.system.database import StorageError
from lanes.system.supervisor import describe
from node.common.projects import Folder, Projects
from node.common.tools import TOOLS
from node.importing import closing, scanner
from node.importing.bookmarks import Bookmarks
from node.importing.counting import count_preview, count_problems, count_stored
from node.importing.jobs import Batch, Job, Mark, Task
from node.importing.parsing.places import Home
from node.importing.rules import Rules
from node.importing.types import ImportSettings, Paused, Policy, Progress, Report, Sink, ToolSummary
from node.importing.worker import Worker
from protocol.errors import InvalidInput, MemlaneError
from protocol.limits import MIB

THREAD_BYTES = 4 * MIB  # a larger job is worth starting a process for
_SAVE_SECONDS = 1
_FAILURES_NAMED = 3

T = TypeVar("T")


class Importer:
    """With a `policy`, it asks for the settings before each piece of work."""

    def __init__(
        self,
        sink: Sink,
        settings: ImportSettings,
        environ: Mapping[str, str],
        policy: Policy | None = None,
    ) -> None:
        self.progress: Progress | None = None
        self._sink, self._settings, self._policy = sink, settings, policy
        self.relocate(environ)
        self._bookmarks: Bookmarks | None = None
        self._scanning = asyncio.Lock()

    @property
    def is_busy(self) -> bool:
        return self._scanning.locked()

    @property
    def trouble(self) -> str:
        """Name the history files that keep failing. One failure may be a passing lock."""
        marks = self._bookmarks.files if self._bookmarks else {}
        failing = [
            f"{path} ({mark.failure})"
            for path, mark in marks.items()
            if mark.failures > 1 and mark.tool in TOOLS
            if mark.tool not in self._settings.exclude_tools
            if not self._rules.excludes_path(path)
        ]
        named, more = ", ".join(failing[:_FAILURES_NAMED]), len(failing[_FAILURES_NAMED:])
        rest = f" and {more:,} more" if more else ""
        return named and f"cannot import {named}{rest}: mend it, or add it to exclude_paths"

    def relocate(self, environ: Mapping[str, str]) -> None:
        """Look where this environment says. A running `watch` must be started again."""
        self._home = Home({k: v for k, v in environ.items() if scanner.is_text(k + v)})
        self._rules = Rules(self._settings, self._home)

    async def preview(self, tools: Sequence[str], environ: Mapping[str, str]) -> Report:
        """Make a dry run under another environment, which changes nothing here."""
        other = Importer(self._sink, self._settings, environ, self._policy)
        return await other.scan(tools, dry_run=True)

    async def scan(self, tools: Sequence[str] = (), dry_run: bool = False) -> Report:
        """Import what is new in the histories of these tools, or of all."""
        async with self._scanning:
            await self._refresh()
            chosen = self._tools(tools)
            # Read afresh: the node may have lost its bookmarks along with what they stood for.
            bookmarks = self._bookmarks = await self._load()
            found = await asyncio.to_thread(
                lambda: scanner.find(scanner.sites(chosen, self._home), self._rules)
            )
            report = Report()
            for each in found.values():
                report.tool(each.site.tool).found += 1
            if not dry_run:
                files = bookmarks.files
                bookmarks.remove([p for p in files.keys() - found if files[p].tool in chosen])
                bookmarks.note_scan()
            if errors := await self._catch_up(found, report, bookmarks, dry_run):
                raise errors[0]
            return report

    async def import_path(self, target: str, lane: str, revive: bool = False) -> Report:
        """Import a file, a folder, a ZIP archive or a URL."""
        await self._refresh()
        # A bookmark says what the personal lane has been offered.
        marks = (await self._loaded()).files if lane == PERSONAL and not revive else None
        tasks = await asyncio.to_thread(scanner.import_tasks, target, self._rules, marks)
        return await self._import(tasks, lane, f"importing {target}", revive)

    async def import_lines(
        self, text: str, lane: str, first_line: int = 1, revive: bool = False
    ) -> Report:
        """Import whole lines of JSON Lines. `first_line` numbers them within a longer input."""
        await self._refresh()
        text = text.encode(errors="replace").decode()
        tasks = [Task("rows", text, len(text), first_line=first_line)]
        return await self._import(tasks, lane, "", revive)

    async def watch(
        self,
        only: Sequence[str] | None,
        on_import: Callable[[], None],
        is_wanted: Callable[[], bool] = lambda: True,
    ) -> None:
        """Follow the histories until cancelled, or until nothing can be stored."""
        from node.importing.watcher import Watcher

        async def wanted() -> tuple[list[str], Rules]:
            try:
                await self._refresh()
            except Paused:
                return [], self._rules
            tools = [tool for tool in self._tools() if only is None or tool in only]
            return tools if is_wanted() else [], self._rules

        async def follow(found: Mapping[str, scanner.Found]) -> list[str]:
            async with self._scanning:
                saved = await self._loaded()
                failing = [path for path, mark in saved.files.items() if mark.failures]
                saved.remove(await asyncio.to_thread(_missing, failing) if failing else ())
                with suppress(Paused):
                    await self._catch_up(found, Report(), saved, dry_run=False)
            on_import()
            return [path for path in found if path in saved.files and saved.files[path].failures]

        await Watcher(wanted, self._home, follow).run()

    async def survey(self, look: Callable[[Projects], T]) -> T:
        """Look at folders on a thread, and remember what that shows of their projects."""
        saved = await self._loaded()
        before = saved.folders

        def run() -> tuple[T, dict[str, Folder], dict[str, str]]:
            projects = Projects(before, str(self._home.expand("~")))
            answer = look(projects)
            news = {p: f for p, f in projects.known.items() if before.get(p) is not f}
            news = {p: f for p, f in news.items() if before.get(p) != f and scanner.is_text(p)}
            return answer, news, dict(projects.renamed)

        answer, folders, renamed = await asyncio.to_thread(run)
        if folders:
            with suppress(MemlaneError):  # A search still answers on a full disk.
                await self._note_renames(renamed)
                saved.update({}, folders)
                await saved.save()
        return answer

    async def folders(self) -> Mapping[str, Folder]:
        return (await self._loaded()).folders

    async def summary(self) -> dict[str, ToolSummary]:
        return (await self._loaded()).summary()

    async def has_scanned(self) -> bool:
        return (await self._loaded()).has_scanned

    def _tools(self, wanted: Sequence[str] = ()) -> list[str]:
        """A misspelt exclusion is an error too: ignoring it would import what was to stay out."""
        excluded = self._settings.exclude_tools
        for tool in (*wanted, *excluded):
            if tool not in TOOLS:
                where = "" if tool in wanted else " in exclude_tools"
                raise InvalidInput(f"unknown tool {tool!r}{where}: name one of {', '.join(TOOLS)}")
            if tool in wanted and tool in excluded:
                raise InvalidInput(f"{tool} is excluded from import: change exclude_tools first")
        return [tool for tool in TOOLS if tool in (wanted or TOOLS) and tool not in excluded]

    async def _load(self) -> Bookmarks:
        return await asyncio.to_thread(Bookmarks, self._sink, await self._sink.bookmarks())

    async def _loaded(self) -> Bookmarks:
        if self._bookmarks is None:
            loaded = await self._load()
            self._bookmarks = self._bookmarks or loaded
        return self._bookmarks

    async def _refresh(self) -> None:
        if self._policy and (settings := await self._policy.import_settings()) != self._settings:
            rules = await asyncio.to_thread(Rules, settings, self._home)
            self._settings, self._rules = settings, rules

    async def _note_renames(self, renamed: Mapping[str, str]) -> None:
        if self._policy and renamed:
            await self._policy.note_renames(renamed)

    async def _catch_up(
        self, found: Mapping[str, scanner.Found], report: Report, saved: Bookmarks, dry_run: bool
    ) -> list[Exception]:
        """Import what is new in these files. Return the errors of those that cannot be stored."""
        marks, errors = dict(saved.files), []
        try:
            while not await self._read(found, marks, report, saved, dry_run):
                pass
        except (StorageError, Paused):
            raise
        except Exception:
            if dry_run:
                raise
            # One file may be the cause, so each that remains gets a job of its own.
            for task in scanner.history_tasks(found, marks, self._rules):
                alone = {task.target: found[task.target]}
                try:
                    while not await self._read(alone, marks, report, saved, dry_run):
                        pass
                except (StorageError, Paused):
                    raise
                except Exception as error:
                    errors.append(error)
                    assert task.mark
                    failed = {"failure": describe(error), "failures": task.mark.failures + 1}
                    saved.update({task.target: structs.replace(task.mark, **failed)}, {})
        if not dry_run:
            await saved.save()
        for path in found.keys() & marks.keys():
            report.tool(marks[path].tool).not_understood += marks[path].not_understood
        return errors

    async def _read(
        self,
        found: Mapping[str, scanner.Found],
        marks: dict[str, Mark],
        report: Report,
        saved: Bookmarks,
        dry_run: bool,
    ) -> bool:
        """Run one job. It stops, and returns false, if the settings change while it runs, or if
        something is withdrawn that may be of a session whose past it is reading."""
        await self._refresh()
        settings, rules, fingerprints = self._settings, self._rules, set[bytes]()
        allowed = {
            path: each
            for path, each in found.items()
            if each.site.tool not in settings.exclude_tools and not rules.excludes_path(path)
        }
        tasks = scanner.history_tasks(allowed, marks, rules)
        from_start = [task for task in tasks if task.is_whole]
        withdrawn = 0 if dry_run else await self._close_pasts(from_start, saved)
        next_save = time.monotonic() + _SAVE_SECONDS
        async with aclosing(self._batches(tasks, "scanning", saved)) as batches:
            async for batch in batches:
                if dry_run:
                    count_preview(batch, report, fingerprints)
                else:
                    await self._refresh()
                    if self._settings != settings:
                        return False
                    if await self._mark_closed(batch, saved) != withdrawn and from_start:
                        return False
                    await self._store(batch, PERSONAL, report, saved)
                marks.update(batch.marks)
                if not dry_run and time.monotonic() > next_save:
                    await saved.save()
                    next_save = time.monotonic() + _SAVE_SECONDS
        return True

    async def _import(self, tasks: list[Task], lane: str, label: str, revive: bool) -> Report:
        report, failure, saved = Report(), None, await self._loaded()
        if not revive:
            await self._close_pasts([t for t in tasks if t.kind == "file" and t.is_whole], saved)
        async with aclosing(self._batches(tasks, label, saved)) as batches:
            async for batch in batches:
                if not revive:
                    await self._mark_closed(batch, saved)
                await self._store(batch, lane, report, saved, revive)
                failure = batch.failure or failure
                for tool, understood in batch.finished:
                    report.tool(tool).found += 1
                    report.tool(tool).not_understood += not understood
        await saved.save()
        if failure and len(tasks) == 1 and not report.created + report.duplicate + report.forgotten:
            raise InvalidInput(f"{failure.file}: {failure.message}")
        return report

    async def _close_pasts(self, tasks: list[Task], saved: Bookmarks) -> int:
        """Bookmark the closed messages in these files. Return how many shards are withdrawn."""
        withdrawn = await self._sink.withdrawals.so_far()
        if not (count := len(withdrawn.fingerprints)):
            return 0
        async with aclosing(self._batches(tasks, "", saved, outlining=True)) as batches:
            outlines = [outline async for batch in batches for outline in batch.outlines]
        asked = (outlines, withdrawn, saved.closed_threads)
        for key, session in (await asyncio.to_thread(closing.touched_sessions, *asked)).items():
            stored = await self._sink.withdrawals.ever_stored(closing.fingerprints_in(session))
            saved.close({key: set[bytes]()} | closing.past_of(session, stored))
        await saved.save()
        return count

    async def _mark_closed(self, batch: Batch, saved: Bookmarks) -> int:
        """Return how many shards are withdrawn by now."""
        withdrawn = await self._sink.withdrawals.so_far()
        closing.mark_closed(batch.shards, withdrawn, saved.closed_messages, saved.closed_threads)
        return len(withdrawn.fingerprints)

    async def _store(
        self, batch: Batch, lane: str, report: Report, saved: Bookmarks, revive: bool = False
    ) -> None:
        await self._note_renames(batch.renamed)
        saved.update({}, batch.folders)
        if batch.shards:
            count_stored(batch.shards, await self._sink.store(batch.shards, lane, revive), report)
        count_problems(batch, report)
        saved.update(batch.marks, {})

    async def _batches(
        self, tasks: list[Task], label: str, saved: Bookmarks, outlining: bool = False
    ) -> AsyncGenerator[Batch, None]:
        """Yield a job's batches, each read while the one before it is being stored."""
        if not tasks:
            return
        job = Job(tasks, self._settings, dict(self._home.environ), dict(saved.folders), outlining)
        progress = Progress(label, 0, sum(task.size for task in tasks))
        is_large = progress.total > THREAD_BYTES or tasks[0].kind == "url"
        worker = await asyncio.to_thread(Worker) if is_large else None
        batches = worker.batches(job) if worker else _in_this_process(job)
        coming = asyncio.ensure_future(asyncio.to_thread(next, batches, None))
        try:
            while True:
                self.progress = progress if label else self.progress
                if (batch := await coming) is None:
                    return
                coming = asyncio.ensure_future(asyncio.to_thread(next, batches, None))
                yield batch
                progress.done = batch.done
        finally:
            coming.cancel()
            if self.progress is progress:
                self.progress = None
            if worker:
                await asyncio.to_thread(worker.close)


def _in_this_process(job: Job) -> Iterator[Batch]:
    from node.importing.batches import batches

    yield from batches(job)


def _missing(paths: Sequence[str]) -> list[str]:
    return [path for path in paths if not os.path.lexists(path)]
