import asyncio
import json
import shutil
import sqlite3
import subprocess
from contextlib import asynccontextmanager, closing

import pytest

from lanes.system.database import StorageError
from lanes.system.supervisor import Supervisor
from node.importing import watcher
from tests.harness import wait_until
from tests.node.importing.sources.shapes import install
from tests.node.importing.support import Machine, claude, json_lines

SESSION = ".claude/projects/a/s1.jsonl"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(watcher, "POLL_SECONDS", 0.05)
    return Machine(tmp_path)


@asynccontextmanager
async def watching(machine):
    supervisor = Supervisor()
    supervisor.start("watch", lambda: machine.importer.watch(None, lambda: None), pause=0.01)
    try:
        yield
    finally:
        await supervisor.stop()
    assert set(supervisor.faults.values()) <= {"the disk is full"}


async def stored(machine, phrase):
    async with asyncio.timeout(30):
        while not any(phrase in body for _, body in machine.sink.said):
            await asyncio.sleep(0.01)


async def say(machine, name, words):
    machine.append(name, [claude("user", words, words)])
    await stored(machine, words)


async def test_file_events_alone_find_every_kind_of_change(machine, monkeypatch):
    monkeypatch.setattr(watcher, "_LATEST_FILES", 0)
    async with watching(machine):
        await say(machine, SESSION, "a root that appears later")
        await asyncio.sleep(0.3)
        await say(machine, SESSION, "a turn")
        await say(machine, ".claude/projects/b/s2/subagents/agent-1.jsonl", "a new folder")
        assert machine.sink.offered == 3
        machine.write(SESSION, [claude("user", "rewritten", "r")])
        await stored(machine, "rewritten")
        (machine.home / ".claude/projects/a").rename(machine.home / ".claude/projects/c")
        await say(machine, ".claude/projects/c/s1.jsonl", "moved")
        shutil.rmtree(machine.home / ".claude/projects")
        await say(machine, SESSION, "a root made again")
        await asyncio.sleep(0.3)
        await say(machine, ".claude/projects/d/s3.jsonl", "and watched again")


async def test_without_file_events_it_polls(machine, monkeypatch):
    async def no_watches(*paths, **options):
        raise OSError("watch limit reached")
        yield

    monkeypatch.setattr(watcher.watchfiles, "awatch", no_watches)
    monkeypatch.setattr(watcher, "_LIST_SECONDS_WITHOUT_EVENTS", 0.2)
    async with watching(machine):
        await say(machine, SESSION, "first")
        await say(machine, SESSION, "second")
        await say(machine, ".claude/projects/b/s2.jsonl", "third")
    assert machine.sink.offered == 3


async def test_rows_that_are_still_in_a_write_ahead_log(machine):
    with closing(
        sqlite3.connect(install(machine, "cursor-editor.sql"), isolation_level=None)
    ) as db:
        db.execute("PRAGMA journal_mode = WAL")
        await machine.scan()
        offered = machine.sink.offered
        async with watching(machine):
            bubble = {"type": 2, "text": "Ship", "createdAt": "2026-03-05T09:00:00Z"}
            db.execute("INSERT INTO cursorDiskKV VALUES ('bubbleId:c1:n', ?)", [json.dumps(bubble)])
            await stored(machine, "Ship")
            update = "UPDATE cursorDiskKV SET value = json_set(value, '$.toolFormerData', json(?))"
            call = {"name": "run_terminal_cmd", "params": {"command": "make ship"}}
            db.execute(f"{update} WHERE key = 'bubbleId:c1:n'", [json.dumps(call)])
            await stored(machine, "Ship\n\nRan: make ship")
    assert (len(machine.sink.shards), machine.sink.offered) == (offered + 1, offered + 2)


async def test_it_outlasts_a_full_disk(machine):
    store, failures = machine.sink.store, [StorageError("the disk is full")] * 3

    async def fail_at_first(*given):
        if failures:
            raise failures.pop()
        return await store(*given)

    machine.sink.store = fail_at_first
    async with watching(machine):
        await say(machine, SESSION, "kept for later")
    assert not failures


@pytest.mark.parametrize("watches", [1, 4])
def test_a_system_that_runs_out_of_watches_is_polled(device, watches):
    """The limit is that of a user namespace of the test's own. Four last until the start."""
    limit = f"echo {watches} > /proc/sys/user/max_inotify_watches"
    prefix = ["unshare", "-Ur", "sh", "-c", f'{limit} && exec "$@"', "-"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("it takes Linux and user namespaces")
    laptop = device(prefix=prefix)
    projects = laptop.user_home / ".claude/projects"
    (projects / "a").mkdir(parents=True)
    laptop.run("up")
    for name in "bcdefg":
        (projects / name).mkdir()
    wait_until(lambda: "polling" in (laptop.home / "node.log").read_text(), 10)
    (projects / "g/s.jsonl").write_text(json_lines([claude("user", "heron", "u1")]))
    wait_until(lambda: laptop.bodies("heron"), 15)


def test_a_file_that_keeps_failing_is_a_fault_until_it_is_gone(device):
    laptop = device()
    broken = laptop.user_home / ".local/share/opencode/opencode.db"
    broken.parent.mkdir(parents=True)
    broken.write_bytes(b"no database" * 100)
    laptop.run("up")
    wait_until(lambda: "opencode.db" in str(laptop.call("status")["problems"]))
    (laptop.user_home / SESSION).parent.mkdir(parents=True)
    (laptop.user_home / SESSION).write_text(json_lines([claude("user", "heron", "u1")]))
    wait_until(lambda: laptop.bodies("heron"))
    shutil.rmtree(broken.parent)
    wait_until(lambda: not laptop.call("status")["problems"])
