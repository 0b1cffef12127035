"""How far each history file has been read, which project each folder was, and what is closed."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

import msgspec

from node.common.projects import Folder, Projects
from node.common.tools import TOOLS
from node.importing.jobs import Mark
from node.importing.types import Sink, ToolSummary

_FILE, _FOLDER, _CLOSED, _SCANNED = "file:", "project:", "closed:", "scanned"
_OLD_FOLDER = "folder:"  # Release 0.1.0 kept only a folder's domain, under this prefix.
_NAMED_FILES = 10


class Bookmarks:
    def __init__(self, sink: Sink, saved: Mapping[str, bytes]) -> None:
        self.files: dict[str, Mark] = {}
        self.folders: dict[str, Folder] = {}
        self.closed_threads: dict[bytes, set[bytes]] = {}  # each with its closed messages
        self.closed_messages: set[bytes] = set()
        self.has_scanned = _SCANNED in saved
        self._sink = sink
        self._changed: dict[str, bytes | None] = {}
        decoder = msgspec.msgpack.Decoder(Mark)
        for key, value in saved.items():
            if key.startswith(_FILE):
                with suppress(msgspec.DecodeError):  # another version's: the file is read again
                    self.files[key.removeprefix(_FILE)] = decoder.decode(value)
            elif key.startswith(_FOLDER):
                with suppress(msgspec.DecodeError):
                    folder = msgspec.msgpack.decode(value, type=Folder)
                    self.folders[key.removeprefix(_FOLDER)] = folder
            elif key.startswith(_CLOSED):
                messages = msgspec.msgpack.decode(value, type=set[bytes])
                self.closed_threads[bytes.fromhex(key.removeprefix(_CLOSED))] = messages
                self.closed_messages |= messages
        adopted = Projects()
        old = {k: v.decode(errors="replace") for k, v in saved.items() if k.startswith(_OLD_FOLDER)}
        adopted.adopt({key.removeprefix(_OLD_FOLDER): domain for key, domain in old.items()})
        self.folders = adopted.known | self.folders

    def update(self, marks: Mapping[str, Mark], folders: Mapping[str, Folder]) -> None:
        """The folders are replaced rather than changed, so that another thread may read them."""
        self.files.update(marks)
        self.folders = {**self.folders, **folders} if folders else self.folders
        encode = msgspec.msgpack.encode
        self._changed.update({_FILE + path: encode(mark) for path, mark in marks.items()})
        self._changed.update({_FOLDER + path: encode(folder) for path, folder in folders.items()})

    def close(self, past: Mapping[bytes, set[bytes]]) -> None:
        for thread, messages in past.items():
            closed = self.closed_threads[thread] = messages.union(
                self.closed_threads.get(thread, ())
            )
            self.closed_messages |= closed
            self._changed[_CLOSED + thread.hex()] = msgspec.msgpack.encode(closed)

    def remove(self, paths: Iterable[str]) -> None:
        for path in paths:
            del self.files[path]
            self._changed[_FILE + path] = None

    def note_scan(self) -> None:
        if not self.has_scanned:
            self.has_scanned, self._changed[_SCANNED] = True, b"1"

    async def save(self) -> None:
        changed, self._changed = self._changed, {}
        try:
            if changed:
                await self._sink.save_bookmarks(changed)
        except BaseException:
            self._changed = changed | self._changed
            raise

    def summary(self) -> dict[str, ToolSummary]:
        scanned = {path: mark for path, mark in self.files.items() if mark.tool in TOOLS}
        tools = {tool: ToolSummary() for tool in sorted({m.tool for m in scanned.values()})}
        for path, mark in scanned.items():
            tool = tools[mark.tool]
            tool.found += 1
            tool.imported += mark.messages
            tool.redactions += mark.redactions
            tool.not_understood += mark.not_understood
            if mark.not_understood and len(tool.not_understood_files) < _NAMED_FILES:
                tool.not_understood_files.append(path)
        return tools
