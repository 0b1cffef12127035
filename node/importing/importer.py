"""The one way in for histories and files. It reads in the background and stores through a sink."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing

from node.common.tools import TOOLS
from node.importing import scanner
from node.importing.bookmarks import Bookmarks
from node.importing.counting import count_preview, count_problems, count_stored
from node.importing.jobs import Batch, Job, Task
from node.importing.parsing.places import Home
from node.importing.rules import Rules
from node.importing.types import ImportSettings, Progress, Report, Sink, ToolSummary
from node.importing.worker import Worker
from protocol.errors import InvalidInput
from protocol.limits import MIB

THREAD_BYTES = 4 * MIB  # a larger job is worth starting a process for
_SAVE_SECONDS = 1


class Importer:
    def __init__(self, sink: Sink, settings: ImportSettings, environ: Mapping[str, str]) -> None:
        self.progress: Progress | None = None
        self._sink = sink
        self._settings = settings
        self.relocate(environ)
        self._bookmarks: Bookmarks | None = None
        self._scanning = asyncio.Lock()

    def relocate(self, environ: Mapping[str, str]) -> None:
        """Look where this environment says. A running `watch` must be started again."""
        self._home = Home({k: v for k, v in environ.items() if scanner.is_text(k + v)})
        self._rules = Rules(self._settings, self._home)

    async def preview(self, tools: Sequence[str], environ: Mapping[str, str]) -> Report:
        """Make a dry run under another environment, which changes nothing here."""
        return await Importer(self._sink, self._settings, environ).scan(tools, dry_run=True)

    async def scan(self, tools: Sequence[str] = (), dry_run: bool = False) -> Report:
        """Import what is new in the histories of these tools, or of all."""
        chosen = self._tools(tools)
        async with self._scanning:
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
            await self._catch_up(found, report, bookmarks, dry_run)
            return report

    async def import_path(self, target: str, lane: str) -> Report:
        """Import a file, a folder, a ZIP archive or a URL."""
        tasks = await asyncio.to_thread(scanner.import_tasks, target, self._rules)
        return await self._import(tasks, lane, f"importing {target}")

    async def import_lines(self, text: str, lane: str, first_line: int = 1) -> Report:
        """Import whole lines of JSON Lines. `first_line` numbers them within a longer input."""
        text = text.encode(errors="replace").decode()
        return await self._import([Task("rows", text, len(text), first_line=first_line)], lane, "")

    async def watch(self, only: Sequence[str] | None, on_import: Callable[[], None]) -> None:
        """Follow the histories until cancelled, or until importing fails."""
        from node.importing.watcher import Watcher

        async def follow(found: Mapping[str, scanner.Found]) -> None:
            async with self._scanning:
                await self._catch_up(found, Report(), await self._loaded(), dry_run=False)
            on_import()

        tools = [tool for tool in self._tools() if only is None or tool in only]
        await Watcher(tools, self._home, self._rules, follow).run()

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

    async def _catch_up(
        self, found: Mapping[str, scanner.Found], report: Report, saved: Bookmarks, dry_run: bool
    ) -> None:
        tasks = scanner.history_tasks(found, saved.files, self._rules)
        marks, fingerprints = dict(saved.files), set[bytes]()
        next_save = time.monotonic() + _SAVE_SECONDS
        async with aclosing(self._batches(tasks, "", "scanning", saved)) as batches:
            async for batch in batches:
                marks.update(batch.marks)
                if dry_run:
                    count_preview(batch, report, fingerprints)
                    continue
                await self._store(batch, report)
                saved.update(batch.marks, batch.projects)
                if time.monotonic() > next_save:
                    await saved.save()
                    next_save = time.monotonic() + _SAVE_SECONDS
        if not dry_run:
            await saved.save()
        for path in found.keys() & marks.keys():
            report.tool(marks[path].tool).not_understood += marks[path].not_understood

    async def _import(self, tasks: list[Task], lane: str, label: str) -> Report:
        report, failure = Report(), None
        async with aclosing(self._batches(tasks, lane, label, await self._loaded())) as batches:
            async for batch in batches:
                await self._store(batch, report)
                failure = batch.failure or failure
                for tool, understood in batch.finished:
                    report.tool(tool).found += 1
                    report.tool(tool).not_understood += not understood
        if failure and len(tasks) == 1 and not report.created + report.duplicate + report.forgotten:
            raise InvalidInput(f"{failure.file}: {failure.message}")
        return report

    async def _store(self, batch: Batch, report: Report) -> None:
        count_problems(batch, report)
        for lane, shards in batch.shards.items():
            if shards:
                count_stored(shards, await self._sink.store(shards, lane), report)

    async def _batches(
        self, tasks: list[Task], lane: str, label: str, saved: Bookmarks
    ) -> AsyncGenerator[Batch, None]:
        """Yield a job's batches, each read while the one before it is being stored."""
        if not tasks:
            return
        job = Job(tasks, lane, self._settings, dict(self._home.environ), dict(saved.projects))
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
