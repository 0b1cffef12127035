"""Scanning the agents' histories, and following those that were scanned."""

import asyncio
import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from lanes.system.files import write_private
from node.common.logs import describe
from node.common.tools import folder_variables
from node.importing import Importer, Report
from protocol.errors import MemlaneError

logger = logging.getLogger(__name__)
_EVERY_TOOL = "*"
RETRY_SECONDS = 10.0
HEAD_START = 0.5  # for the command that started the node


class _Scanned(msgspec.Struct):
    """scanned.json. A node that an agent or a service manager starts lacks the user's shell
    variables, such as CODEX_HOME, and still has to find the histories."""

    tools: list[str] = []
    variables: dict[str, str] = {}


class Histories:
    def __init__(self, home: Path, importer: Importer, faults: dict[str, str]) -> None:
        self._path, self._importer, self._faults = home / "scanned.json", importer, faults
        self._saved = _Scanned()
        with suppress(OSError, msgspec.DecodeError):
            self._saved = msgspec.json.decode(self._path.read_bytes(), type=_Scanned)
        self._variables = self._saved.variables | folder_variables(os.environ)
        self._moved = asyncio.Event()
        importer.relocate({**os.environ, **self._variables})

    async def scan(self, tools: Sequence[str], dry_run: bool, given: Mapping[str, str]) -> Report:
        variables = self._variables | folder_variables(given)
        if dry_run:
            return await self._importer.preview(tools, {**os.environ, **variables})
        self._variables = variables
        self._importer.relocate({**os.environ, **variables})
        report = await self._importer.scan(tools)
        scanned = _Scanned(sorted({*self._saved.tools, *(tools or [_EVERY_TOOL])}), variables)
        if scanned != self._saved:
            self._saved = scanned
            self._moved.set()
            with suppress(MemlaneError):
                write_private(self._path, msgspec.json.encode(scanned))
        return report

    async def follow(self) -> None:
        await (asyncio.sleep(HEAD_START) if self._saved.tools else self._moved.wait())
        while True:
            self._moved.clear()
            watching = asyncio.create_task(self._watch())
            try:
                await self._moved.wait()
            finally:
                watching.cancel()
                await asyncio.gather(watching, return_exceptions=True)

    async def _watch(self) -> None:
        while True:
            self._faults.pop("watch", None)
            try:
                await self._importer.watch(
                    None if _EVERY_TOOL in self._saved.tools else self._saved.tools
                )
            except Exception as error:
                self._faults["watch"] = describe(error)
                logger.error("watching stopped: %s", self._faults["watch"])
            await asyncio.sleep(RETRY_SECONDS)
