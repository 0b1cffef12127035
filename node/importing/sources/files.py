"""Whatever is named to `memlane import`: works out what it is, and which reader takes it."""

import io
import os
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from msgspec import Raw, Struct

from lanes.intake.drafts import Draft
from node.common.streams import as_utf8, encoding_of
from node.importing.parsing.decoding import BROKEN, array_items, decode_or_none
from node.importing.parsing.reading import Reading, describe
from node.importing.sources import aider, chatgpt, claude_ai, markdown, rows
from protocol.errors import InvalidInput

_TEXT = (".md", ".markdown", ".mdx", ".txt")
_EXPORT = re.compile(r"conversations(-\d+)?\.json")
_NOT_NOTES = ("node_modules", "site-packages", "__MACOSX")


class Item(Struct):
    """The fields that tell the exports apart."""

    mapping: Raw = Raw()
    chat_messages: Raw = Raw()


def within(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return the notes and chat exports in a folder, and the files and folders passed over."""
    found: list[Path] = []
    passed_over: list[Path] = []
    walk = os.walk(folder, onerror=lambda error: passed_over.append(Path(error.filename)))
    for parent, folders, names in walk:
        closed = {
            name
            for name in folders
            if name.startswith(".") or name in _NOT_NOTES or Path(parent, name).is_symlink()
        }
        passed_over += (Path(parent, name) for name in sorted(closed))
        folders[:] = sorted(set(folders) - closed)
        for name in sorted(names):
            path = Path(parent, name)
            is_note = name.lower().endswith(_TEXT) and not name.startswith("._")
            is_wanted = (is_note or _EXPORT.fullmatch(name)) and path.is_file()
            (found if is_wanted else passed_over).append(path)
    return found, passed_over


def read(reading: Reading) -> Iterator[Draft]:
    path = reading.path
    with path.open("rb") as saved:
        start = saved.read(4096)
        saved.seek(0)
        head, file = start.decode(encoding_of(start), "ignore").lstrip(), as_utf8(saved)
        if head.startswith(aider.OPENING) or path.name.endswith(aider.FILE):
            reading.tool = "aider"
            yield from aider.read(reading)
        elif path.suffix.lower() in _TEXT and not head.startswith('{"'):
            reading.tool = "markdown"
            yield from markdown.read(reading)
        elif head.startswith("PK\x03\x04") or path.suffix.lower() == ".zip":
            yield from _archive(reading, file)
        elif "\0" in head[:4]:
            raise InvalidInput("not UTF-8 text: save it as UTF-8")
        elif path.suffix.lower() in (".jsonl", ".ndjson") and not _is_one_document(head):
            yield from rows.read(reading, file)
        elif head.startswith("[") or _is_one_document(head) or _EXPORT.fullmatch(path.name):
            yield from _array(reading, file)
        elif head.startswith("{") or not head:
            yield from rows.read(reading, file)
        else:
            raise InvalidInput("not JSON Lines, Markdown, an Aider history or a chat export")


def _is_one_document(head: str) -> bool:
    return head.partition("\n")[0].strip() in ("{", "[") or head.startswith("[{")


def _archive(reading: Reading, file: IO[bytes]) -> Iterator[Draft]:
    try:
        with zipfile.ZipFile(file) as archive:
            names = [n for n in archive.namelist() if _EXPORT.fullmatch(n.rpartition("/")[2])]
            if not names:
                raise InvalidInput(
                    "it holds no conversations.json: unpack it, and import the folder"
                )
            for name in sorted(names):
                with archive.open(name) as member:
                    yield from _array(reading, member)
    except zipfile.BadZipFile:
        raise InvalidInput("not a whole ZIP file: download it again") from None


def _array(reading: Reading, file: IO[bytes]) -> Iterator[Draft]:
    with io.TextIOWrapper(file, encoding="utf-8-sig") as reader:
        for number, text in enumerate(array_items(reader), 1):
            yield from _item(reading, text, number)


def _item(reading: Reading, text: str, number: int) -> list[Draft]:
    item = decode_or_none(text, Item) or Item()
    reading.offset += len(text)
    if item.mapping:
        reading.tool = "chatgpt"
        return chatgpt.read(reading, text)
    if item.chat_messages:
        reading.tool = "claude-ai"
        return claude_ai.read(reading, text)
    try:
        return [rows.draft(reading, text, number)]
    except (*BROKEN, InvalidInput) as error:
        reading.problem(f"item {number}: {describe(error)}")
        return []
