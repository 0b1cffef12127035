"""DatabaseThread uses two private names of aiosqlite. These tests fail if either one changes."""

import inspect
import threading

import aiosqlite
import pytest

from lanes.system.database import DatabaseThread, connect, value


def test_aiosqlite_still_has_the_private_names():
    advice = "aiosqlite has changed {}: adapt DatabaseThread in lanes/system/database.py"
    members = vars(aiosqlite.Connection)
    assert isinstance(members.get("_conn"), property), advice.format("Connection._conn")
    assert inspect.iscoroutinefunction(members.get("_execute")), advice.format("_execute")


async def test_a_whole_function_runs_on_the_thread_that_opened_the_connection():
    opened = []

    def open_database():
        opened.append((threading.current_thread(), connect(":memory:")))
        return opened[0][1]

    def add(first, *, second):
        total = value(thread.db, "SELECT ? + ?", first, second)
        return threading.current_thread(), thread.db, total

    async with DatabaseThread(open_database) as thread:
        assert await thread.run(add, 2, second=3) == (*opened[0], 5)
    assert opened[0][0] is not threading.current_thread()


async def test_an_error_reaches_the_caller_and_the_thread_carries_on():
    async with DatabaseThread(lambda: connect(":memory:")) as thread:
        with pytest.raises(ZeroDivisionError):
            await thread.run(divmod, 1, 0)
        assert await thread.run(lambda: value(thread.db, "SELECT 7")) == 7
