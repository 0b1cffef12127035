"""Long work pauses for a read, and nothing else does."""

import asyncio
import threading
import time

import pytest

from lanes.storage import Storage, VaultSettings
from lanes.system import precedence


@pytest.mark.parametrize("is_long", [True, False])
async def test_only_a_long_step_waits_at_its_next_statement_for_a_read(
    tmp_path, monkeypatch, is_long
):
    monkeypatch.setattr(precedence, "LONG", 0 if is_long else 60)
    monkeypatch.setattr(precedence, "LONGEST_PAUSE", 60)
    reading, stepped, order = threading.Event(), threading.Event(), []

    def step():
        reading.wait(10)
        vault.log.db.execute("SELECT 1")
        order.append("step")
        stepped.set()

    def read(reader):
        reading.set()
        stepped.wait(0.2 if is_long else 10)
        reader.log.db.execute("SELECT 1")
        order.append("read")

    async with Storage(tmp_path, VaultSettings("laptop")) as vault:
        await vault.supervisor.stop()
        await asyncio.gather(vault.on_log(step), vault.peek(read))
    assert order == (["read", "step"] if is_long else ["step", "read"])


def test_a_read_that_never_ends_does_not_stop_long_work(monkeypatch):
    monkeypatch.setattr(precedence, "LONGEST_PAUSE", 0.02)
    done = threading.Event()

    def work():
        with precedence.ordinary():
            time.sleep(precedence.LONG)
            for _ in range(10_000):
                precedence.give_way()
        done.set()

    with precedence.urgent():
        threading.Thread(target=work, daemon=True).start()
        assert done.wait(10)
