"""log.db while a node has it open: noticing that it is damaged, or no longer in its place."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import ParamSpec, TypeVar

from lanes.log.opening import RESCUED, DamagedLog, LostLog
from lanes.log.schema import connect_log
from lanes.system.database import (
    Connection,
    DatabaseError,
    DatabaseThread,
    is_corruption,
    is_disk_fault,
    is_locked,
)

P = ParamSpec("P")
T = TypeVar("T")


class LogFile:
    """`report` is told of damage, which stays a fault for as long as the node runs."""

    def __init__(self, path: Path, report: Callable[[Exception], None]) -> None:
        self.path, self._report = path, report
        self.is_damaged = False
        self._opened: os.stat_result | None = None

    def connect(self) -> Connection:
        self.require_in_place()
        try:
            db = connect_log(self.path)
        except DatabaseError as error:
            if is_disk_fault(error) or is_locked(error):
                raise
            raise DamagedLog(self.path, error) from error
        self._opened = self._opened or self.path.stat()
        return db

    def require_in_place(self) -> None:
        """SQLite goes on writing to a deleted file, all of which would go when the node stops."""
        if self._opened:
            try:
                now = self.path.stat()
            except FileNotFoundError:
                raise LostLog(self.path, "is missing") from None
            if not now.st_size:
                raise LostLog(self.path, "is empty")
            if not os.path.samestat(now, self._opened):
                raise LostLog(self.path, "was replaced while the node ran")

    def damaged(self, how: object) -> DamagedLog:
        fault = DamagedLog(self.path, how)
        self.is_damaged = True
        self._report(fault)
        return fault

    def rescue_if_deleted(self, db: Connection) -> None:
        """An open connection is the last way to a deleted file. A salvage reads what this saves."""
        rescued = self.path.with_name(RESCUED)
        if not self.path.exists():
            with suppress(OSError, DatabaseError):
                rescued.unlink(missing_ok=True)
                rescued.touch(0o600)
                db.execute("VACUUM INTO ?", (str(rescued),))


class LogThread(DatabaseThread):
    """A thread that uses no database but the log, so that any corruption it meets is the log's."""

    def __init__(self, file: LogFile) -> None:
        super().__init__(file.connect)
        self._file = file

    async def run(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        def checked() -> T:
            self._file.require_in_place()
            return function(*args, **kwargs)

        try:
            return await super().run(checked)
        except DatabaseError as error:
            if is_corruption(error):
                raise self._file.damaged(error) from error
            raise
