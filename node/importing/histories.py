"""Scanning the agents' histories, and following those that were scanned."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from lanes.system.files import write_private
from lanes.system.supervisor import Supervisor
from node.common.tools import folder_variables
from node.importing import Importer, Report
from node.importing.types import Paused
from protocol.errors import InvalidInput, MemlaneError

JOB, _FILES = "watch", "history files"
_EVERY_TOOL = "*"
RETRY_SECONDS = 10.0
HEAD_START = 0.5  # for the command that started the node


class _Scanned(msgspec.Struct):
    """scanned.json. A node that an agent or a service manager starts lacks the user's shell
    variables, such as CODEX_HOME, and still has to find the histories."""

    tools: list[str] = []
    variables: dict[str, str] = {}


class Histories:
    def __init__(self, home: Path, importer: Importer, is_wanted: Callable[[], bool]) -> None:
        self._is_wanted = is_wanted  # It says whether the settings ask for watching.
        self._path, self._importer = home / "scanned.json", importer
        self._saved = _Scanned()
        with suppress(OSError, msgspec.DecodeError):
            self._saved = msgspec.json.decode(self._path.read_bytes(), type=_Scanned)
        self._variables = self._saved.variables | folder_variables(os.environ)
        self._supervisor: Supervisor | None = None  # Set once the histories are to be followed.
        importer.relocate(self.environ)

    @property
    def environ(self) -> dict[str, str]:
        return {**os.environ, **self._variables}

    async def scan(self, tools: Sequence[str], dry_run: bool, given: Mapping[str, str]) -> Report:
        variables = self._variables | folder_variables(given)
        if dry_run:
            return await self._importer.preview(tools, {**os.environ, **variables})
        self._variables = variables
        self._importer.relocate({**os.environ, **variables})
        try:
            report = await self._importer.scan(tools)
        except (InvalidInput, Paused):
            raise
        except Exception:  # One file may have failed, and the others are still to be followed.
            await self._note_scanned(tools)
            raise
        await self._note_scanned(tools)
        return report

    async def _note_scanned(self, tools: Sequence[str]) -> None:
        self._report_failing_files()
        scanned = _Scanned(sorted({*self._saved.tools, *(tools or [_EVERY_TOOL])}), self._variables)
        if scanned != self._saved:
            self._saved = scanned
            if self._supervisor:
                await self._supervisor.stop(JOB)
                self.follow(self._supervisor)
            with suppress(MemlaneError):
                await asyncio.to_thread(write_private, self._path, msgspec.json.encode(scanned))

    def _report_failing_files(self) -> None:
        if self._supervisor and (trouble := self._importer.trouble):
            self._supervisor.failed(_FILES, MemlaneError(trouble))
        elif self._supervisor:
            self._supervisor.recovered(_FILES)

    def follow(self, supervisor: Supervisor) -> None:
        """Watch the histories that have been scanned, now and after any later scan."""
        self._supervisor = supervisor
        tools = None if _EVERY_TOOL in self._saved.tools else self._saved.tools

        def on_import() -> None:
            supervisor.recovered(JOB)
            self._report_failing_files()

        async def watch() -> None:
            await asyncio.sleep(HEAD_START)
            await self._importer.watch(tools, on_import, self._is_wanted)

        if self._saved.tools:
            supervisor.start(JOB, watch, pause=RETRY_SECONDS)
