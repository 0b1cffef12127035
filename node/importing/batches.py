"""Runs a job: reads, redacts and batches. The same code serves a thread and a worker process."""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

from msgspec.structs import replace

from lanes.intake.drafts import Draft
from lanes.intake.facts import session_keys
from lanes.intake.prepare import possible_fingerprints, prepare
from node.common.home import local_user
from node.common.projects import Project, Projects
from node.importing.jobs import Batch, Job, Mark, Outline, Outlined, Task
from node.importing.parsing.places import Home
from node.importing.parsing.reading import Reading, describe
from node.importing.rules import Rules, redactor_for
from node.importing.sources import source
from node.importing.typed_secrets import TypedSecrets
from node.importing.types import PROBLEMS, Problem
from protocol.errors import InvalidInput
from protocol.limits import MIB

BATCH_SHARDS = 500
BATCH_CHARS = MIB
_BATCH_INPUT_BYTES = 32 * MIB  # so that progress moves through files that are mostly tool output


def batches(job: Job) -> Iterator[Batch]:
    return _Run(job).outlines() if job.outlining else _Run(job).batches()


class _Run:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.home = Home(job.environ)
        self.rules = Rules(job.settings, self.home)
        self.redactor = redactor_for(tuple(job.settings.redact_patterns))
        self.projects = Projects(job.folders, str(self.home.expand("~")))
        self.cached_project = lru_cache(maxsize=1024)(self._project)
        self.told: dict[str, str] = {}  # the current file's folders, by the remote that it records
        self.batch = Batch()
        self.renames_sent = 0
        self.shards = self.chars = 0  # the size of the current batch
        self.done = self.reported = 0  # bytes of finished tasks: now, and at the last batch

    def batches(self) -> Iterator[Batch]:
        for task in self.job.tasks:
            yield from self._run(task)
            self.done += task.size
            if self.done - self.reported > _BATCH_INPUT_BYTES:
                yield self._take(self.done)
        self.projects.join_strays()
        yield self._take(self.done)

    def outlines(self) -> Iterator[Batch]:
        """Outline all that any release may have stored, whatever is excluded or left out now."""
        for task in self.job.tasks:
            reading = Reading(
                task.mark.tool if task.mark else "jsonl",
                Path(task.target),
                self.home,
                lambda *_: Project("", ""),
                self.projects.known.keys(),
                lambda *_: None,
                copies=True,
                originals_too=True,
            )
            threads: dict[tuple[str, str], Outline] = {}
            with suppress(Exception):  # The pass that imports will stop there too, and say why.
                for draft in _drafts(task, reading):
                    if draft.spoken is not None:
                        self._outline(draft, threads)
            self.done += task.size
            yield Batch(outlines=list(threads.values()), done=self.done)

    def _outline(self, draft: Draft, threads: dict[tuple[str, str], Outline]) -> None:
        if (names := (draft.thread, draft.facts.parent)) not in threads:
            # The keys are of the names as they are stored, which redaction may have changed.
            bare = replace(draft, body="-", attachments=(), event_time=None)
            keys = session_keys(prepare(bare, self.redactor)[0].content) or [b""]
            threads[names] = Outline(keys[0], b"".join(keys[1:]))
        time = 0 if draft.estimated else draft.event_time or 0
        message = Outlined(possible_fingerprints(draft), time, bool(draft.spoken))
        threads[names].messages.append(message)

    def _run(self, task: Task) -> Iterator[Batch]:
        before = task.mark or Mark("youtube" if task.kind == "url" else "jsonl")
        if self.projects.is_upgrading != task.is_upgrade:
            self.projects.is_upgrading = task.is_upgrade
            self.cached_project.cache_clear()
        name = "input" if task.kind == "rows" else task.target
        typed, secrets = TypedSecrets(Path(name), before), before.secrets
        reading = Reading(
            before.tool,
            Path(name),
            self.home,
            self._locate,
            self.projects.known.keys(),
            partial(self._problem, name),
            warn=self._warn,
            modified=task.stamp[1] // 1000,
            state=before.state,
            messages=before.messages,
            outcomes=self.job.settings.outcomes,
            repeated=typed.unknown,
        )
        if task.warning:
            self._warn(task.warning)
        redactions, stamp, is_empty = before.redactions, task.stamp, True
        failure, self.told = "", {}
        began: dict[str, int] = {}
        try:
            for draft in _drafts(task, reading):
                if task.kind == "history":
                    draft.user = local_user()
                began.setdefault(draft.domain, 0 if draft.estimated else draft.event_time or 0)
                redactions, is_empty = redactions + self._add(draft, reading, typed), False
                if self.shards >= BATCH_SHARDS or self.chars >= BATCH_CHARS:
                    yield self._take(self.done + min(reading.offset, task.size))
            secrets = typed.bookmark(stamp, reading.state) if task.mark else {}
        except Exception as error:  # whatever one file holds, the others are still read
            reading.problem(failure := describe(error))
            self.batch.failure = Problem(name, 0, failure)
            # Keep the old bookmark, so that the next scan retries even if the file is unchanged.
            stamp, reading.state, reading.messages = before.stamp, before.state, before.messages
        if self.told:
            self.cached_project.cache_clear()  # What one file tells of a folder serves the next.
        for domain in self.told.keys() & began.keys() if not before.state else ():
            self.projects.note_remote(self.told[domain], domain, began[domain])
        self.batch.excluded += reading.excluded
        is_empty = is_empty and not (reading.messages or reading.excluded)
        if is_empty and task.kind == "file" and not reading.strange:
            self._warn(f"{name} holds nothing to import")
        not_understood = is_empty and bool(reading.strange or before.not_understood)
        self.batch.finished.append((reading.tool, not not_understood))
        if task.mark:
            lacks_outcomes = reading.outcomes != "all"
            left_out = reading.excluded or not_understood or lacks_outcomes or before.rules
            self.batch.marks[task.target] = Mark(
                before.tool,
                stamp,
                reading.state,
                reading.messages,
                redactions - before.redactions * reading.restarted,
                not_understood,
                self.rules.digest if left_out else "",
                is_current=True,
                failure=failure,
                failures=before.failures + 1 if failure else 0,
                secrets=secrets,
            )

    def _add(self, draft: Draft, reading: Reading, typed: TypedSecrets) -> int:
        """Put a draft's shards in the batch, and count their redactions."""
        try:
            shards = prepare(draft, self.redactor, typed.of(draft.thread))
        except InvalidInput as error:
            reading.problem(str(error), reading.line)
            return 0
        self.batch.shards += shards
        self.shards += len(shards)
        self.chars += len(draft.body)
        return sum(shard.redactions for shard in shards)

    def _take(self, done: int) -> Batch:
        batch, self.batch = self.batch, Batch()
        batch.folders = dict(self.projects.known.items() - self.job.folders.items())
        self.job.folders.update(batch.folders)
        batch.renamed = dict(self.projects.renamed[self.renames_sent :])
        self.renames_sent = len(self.projects.renamed)
        self.shards = self.chars = 0
        self.reported = batch.done = done
        return batch

    def _locate(self, folder: str, remote: str) -> Project | None:
        project = self.cached_project(folder, remote)
        if project and remote:
            self.told[project.domain] = folder
        return project

    def _project(self, folder: str, remote: str) -> Project | None:
        project = self.projects.locate(folder, remote)
        # The settings cannot know yet of a change of remote that this very job comes upon.
        earlier = [Project.of(old) for old, new in self.projects.renamed if new == project.domain]
        present = [self.projects.locate(folder)] if remote else []
        if any(map(self.rules.excludes_project, (project, *earlier, *present))):
            return None
        return None if self.rules.excludes_path(folder) else project

    def _warn(self, message: str) -> None:
        if len(self.batch.warnings) < PROBLEMS and message not in self.batch.warnings:
            self.batch.warnings.append(message)

    def _problem(self, file: str, message: str, line: int) -> None:
        self.batch.skipped += 1
        if len(self.batch.problems) < PROBLEMS:
            self.batch.problems.append(Problem(file, line, message))


def _drafts(task: Task, reading: Reading) -> Iterable[Draft]:
    if task.kind == "history":
        return source(reading.tool).read(reading)
    from node.importing.sources import files, rows, youtube

    if task.kind == "rows":
        return rows.read(reading, io.BytesIO(task.target.encode()), task.first_line)
    return youtube.read(reading, task.target) if task.kind == "url" else files.read(reading)
