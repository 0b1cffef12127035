"""Reading the rows of an SQLite file straight from its pages, when SQLite cannot.

SQLite reaches a row through the schema and each page above it, so one bad page can hide thousands
of good rows, and it needs to write beside a file that has a journal. This looks at every page by
itself, and writes nothing. It cannot tell which table a row is from, or whether the row is sound.
The layout is that of https://www.sqlite.org/fileformat2.html.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

PAGE_BYTES = 4096  # The log is always made with this size, and its header may be what is damaged.
_FILE_HEADER, _JOURNAL_HEADER, _FRAME_HEADER = 100, 32, 24
_TABLE_LEAF = 13
_MOST_IN_A_LEAF = PAGE_BYTES - 35
_LEAST_IN_A_LEAF = (PAGE_BYTES - 12) * 32 // 255 - 23
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}


class Pages:
    """A database's pages as of its last commit. Never open one that this process has connected
    to: closing the file would drop that connection's locks."""

    def __init__(self, path: Path) -> None:
        self._journal = _committed_pages(Path(f"{path}-wal"))
        self._file: IO[bytes] | None = path.open("rb", buffering=0) if path.exists() else None
        stored = -(-path.stat().st_size // PAGE_BYTES) if self._file else 0
        self._numbers = sorted({*range(1, stored + 1), *self._journal})

    def close(self) -> None:
        if self._file:
            self._file.close()

    @property
    def application_id(self) -> int:
        return int.from_bytes(self._page(1)[68:72])

    @property
    def is_cut_short(self) -> bool:
        return int.from_bytes(self._page(1)[28:32]) > max(self._numbers, default=0)

    def rows(self) -> Iterator[tuple[int, list[Any]]]:
        """Yield the rowid and the values of each row of every table that has rowids."""
        for number in self._numbers:
            page, start = self._page(number), _FILE_HEADER if number == 1 else 0
            if page[start] == _TABLE_LEAF:
                cells = min(int.from_bytes(page[start + 3 : start + 5]), PAGE_BYTES // 6)
                for offset in struct.unpack_from(f">{cells}H", page, start + 8):
                    with suppress(IndexError, ValueError):
                        yield self._row(page, offset)

    def _page(self, number: int) -> bytes:
        """A page that the disk cannot read, or that lies past the end, is all zeros."""
        page = self._journal.get(number, b"")
        if not page and self._file:
            with suppress(OSError):
                self._file.seek((number - 1) * PAGE_BYTES)
                page = self._file.read(PAGE_BYTES)
        return page.ljust(PAGE_BYTES, b"\0")

    def _row(self, page: bytes, offset: int) -> tuple[int, list[Any]]:
        size, offset = _varint(page, offset)
        rowid, offset = _varint(page, offset)
        if size <= _MOST_IN_A_LEAF:
            return rowid, _values(page[offset : offset + size])
        local = _LEAST_IN_A_LEAF + (size - _LEAST_IN_A_LEAF) % (PAGE_BYTES - 4)
        local = local if local <= _MOST_IN_A_LEAF else _LEAST_IN_A_LEAF
        record, seen = bytearray(page[offset : offset + local]), {0}
        following = int.from_bytes(page[offset + local : offset + local + 4])
        while len(record) < size and following not in seen:
            seen.add(following)
            overflow = self._page(following)
            record += overflow[4:]
            following = int.from_bytes(overflow[:4])
        return rowid, _values(bytes(record[:size]))


def _committed_pages(path: Path) -> dict[int, bytes]:
    """Frames with other salts than the header's are left over from before a checkpoint."""
    committed: dict[int, bytes] = {}
    pending = {}
    with suppress(OSError), path.open("rb") as journal:
        salts = journal.read(_JOURNAL_HEADER)[16:24]
        while len(frame := journal.read(_FRAME_HEADER + PAGE_BYTES)) > PAGE_BYTES:
            if frame[8:16] == salts:
                pending[int.from_bytes(frame[:4])] = frame[_FRAME_HEADER:]
                if any(frame[4:8]):
                    committed |= pending
                    pending = {}
    return committed


def _varint(data: bytes, offset: int) -> tuple[int, int]:
    number = 0
    for at in range(offset, offset + 8):
        number = number << 7 | data[at] & 0x7F
        if data[at] < 0x80:
            return number, at + 1
    raise ValueError("no size or rowid of the log takes nine bytes")


def _values(record: bytes) -> list[Any]:
    """Text is returned as bytes. A value that the record is too short for is cut."""
    end, offset = _varint(record, 0)
    values: list[Any] = []
    at = end
    while offset < end:
        kind, offset = _varint(record, offset)
        if kind in _CONSTANTS:
            values.append(_CONSTANTS[kind])
            continue
        size = _INTEGER_BYTES.get(kind, (kind - 12) // 2)
        if size < 0:
            raise ValueError("the log holds no real numbers")
        data, at = record[at : at + size], at + size
        values.append(int.from_bytes(data, signed=True) if kind in _INTEGER_BYTES else data)
    return values
