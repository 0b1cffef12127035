"""Watches a real node from inside, for the promises that show only after a power cut or a wait.

Python imports this file at start when its folder is on PYTHONPATH. It writes what it sees to
`observed.jsonl` in the user's home, and adds the seconds in the file `clock` there to the time.
"""

import json
import os
import time
from pathlib import Path

import sqlcipher3

PRAGMAS = ("synchronous", "fullfsync", "secure_delete", "journal_mode", "temp_store")
FOLDER = Path.home()
real_connect, real_fsync, real_replace = sqlcipher3.connect, os.fsync, os.replace
real_time = time.time


def record(event, **facts):
    with (FOLDER / "observed.jsonl").open("a") as file:
        file.write(json.dumps({"event": event, **facts}) + "\n")


class Watched:
    def close(self):
        """The settings are read last, so that a change at any time after opening shows."""
        path = self.execute("PRAGMA database_list").fetchone()[2]
        settings = {name: self.execute(f"PRAGMA {name}").fetchone()[0] for name in PRAGMAS}
        record("close", name=Path(path).name, settings=settings)
        super().close()


def connect(*arguments, factory=sqlcipher3.Connection, **options):
    return real_connect(*arguments, factory=type("Connection", (Watched, factory), {}), **options)


def fsync(descriptor):
    real_fsync(descriptor)
    record("fsync", inode=os.fstat(descriptor).st_ino)


def replace(source, target):
    real_replace(source, target)
    record("replace", name=Path(target).name, inode=os.stat(target).st_ino)


def shifted_time():
    return real_time() + float((FOLDER / "clock").read_text())


sqlcipher3.connect, os.fsync, os.replace, time.time = connect, fsync, replace, shifted_time
