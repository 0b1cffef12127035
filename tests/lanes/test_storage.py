import asyncio
import random
import shutil
import subprocess
import sys
import threading

import pytest

from lanes.index.follower import Index, connect_index
from lanes.intake.drafts import Draft
from lanes.intake.prepare import prepare
from lanes.log.keys import KeyFile
from lanes.log.schema import connect_log, migrate
from lanes.shards import writing
from lanes.storage import Storage, VaultSettings
from protocol.errors import InvalidInput, MemlaneError
from tests.lanes.test_stored_formats import FIXTURES
from tests.lanes.vaults import bodies, forget, hits, on_disk, store

MARKS = {"file:/home/a/session": b"read", "folder:/home/a/shop": b"shop"}
ODD = [
    *"\u00ad\u0301\ufe0f\u200b\u200d\u05b0\u064b\0\x1f\x85\u2028\ufeff\ufdfa\U0010ffff\ue000",
    *"ßİǅﬁ㍿字かก한😀?\"'\\-*_ \n",
    "note", "camelCase", "x" * 300, "é" * 90,
]  # fmt: skip


def opened(folder):
    return Storage(folder, VaultSettings("laptop"))


async def test_a_change_is_announced_after_its_commit_whatever_ended_meanwhile(tmp_path):
    async with Storage(tmp_path, VaultSettings("laptop")) as vault:
        lane, shards = vault.log.named("personal"), prepare(Draft("a note"), vault.redactor)
        await vault.on_log(len, "")
        half_done, go_on, announced = threading.Event(), threading.Event(), []
        vault.listeners.append(lambda: announced.append(go_on.is_set()))

        def pause_before_commit(statement):
            if statement == "COMMIT":
                half_done.set()
                go_on.wait(10)

        await vault.on_log(lane.db.set_trace_callback, pause_before_commit)
        earlier = asyncio.create_task(vault.on_log(len, ""))
        write = asyncio.create_task(vault.on_log(writing.capture, lane, shards))
        await asyncio.sleep(0)
        assert half_done.wait(10)  # blocks the loop, so that `earlier` ends in mid-transaction
        await earlier
        go_on.set()
        await write
        assert announced == [True]


@pytest.mark.parametrize("steps", range(4))
async def test_a_crash_in_the_first_start_is_no_fault(tmp_path, steps):
    key_file = KeyFile(tmp_path / "keys")
    if steps == 0:
        key_file.path.unlink()
    if steps == 1:
        (tmp_path / "log.db").touch()
    if steps >= 2:
        db = connect_log(tmp_path / "log.db")
        if steps == 3:
            migrate(db)
        db.close()
    async with opened(tmp_path) as vault:
        await store(vault, "a note")
        assert await bodies(vault) == {("personal", "a note")}


@pytest.mark.parametrize("texts", [["\u00ad", "a note"], ["\u00ad"], ["\u0301", "\ufe0f", "a"]])
async def test_texts_without_words_are_forgotten_and_left(tmp_path, texts):
    async with opened(tmp_path) as vault:
        lane = await vault.on_log(vault.log.create, "team", "laptop")
        await store(vault, *texts, lane="team")
        await vault.catch_up()
        await vault.on_log(vault.log.update, lane, erasing=True)
        await vault.finish_copies()
        ids = await store(vault, *texts)
        await vault.catch_up()
        await forget(vault, ids)
        assert await bodies(vault) == set()


@pytest.mark.parametrize("seed", range(6))
async def test_odd_texts_come_and_go_without_harming_the_index(tmp_path, seed):
    chance, live = random.Random(seed), {}

    def odd():
        return "".join(chance.choices(ODD, k=chance.choice([1, 1, 2, 5])))

    async with opened(tmp_path) as vault:
        for _ in range(25):
            for _ in range(3):
                fields = chance.choice([{}, {"title": odd()}, {"tags": [odd()], "thread": odd()}])
                try:
                    live |= dict.fromkeys(await store(vault, odd(), revive=True, **fields))
                except InvalidInput:
                    continue
            await vault.catch_up()
            gone = chance.sample([*live], chance.randint(0, len(live)))
            await forget(vault, gone)
            live = {each: None for each in live if each not in gone}
            assert len(await hits(vault)) == len(live)
        await forget(vault, [*live])
        assert await vault.on_index(lambda i: i.problems() + i.search.check(i.db)) == []
        for table in ("tag", "heading", "thread", "body_words0_at", "heading_words0_at"):
            rows = await vault.on_index(lambda i, t=table: [*i.db.execute(f"SELECT * FROM {t}")])
            assert rows == [], table


async def test_an_sql_error_is_a_fault_and_keeps_the_index(tmp_path):
    async with opened(tmp_path) as vault:
        await store(vault, "a note")
        with pytest.raises(MemlaneError, match=r"no such table.*bug"):
            await vault.on_index(lambda index: index.db.execute("SELECT * FROM absent"))
        assert vault.notices == [] and await bodies(vault) == {("personal", "a note")}


@pytest.mark.rebuilds_index
async def test_bookmarks_outlive_the_index_but_not_the_log(tmp_path):
    home = tmp_path / "home"
    async with opened(home) as vault:
        await store(vault, "earlier")
    shutil.copy(home / "log.db", tmp_path)
    async with opened(home) as vault:
        await store(vault, "scanned")
        await vault.on_index(Index.save_bookmarks, MARKS)
        await vault.rebuild_index()
        assert not on_disk(vault, "/home/a")
    index = home / "index.db"
    for harm, said in (
        (index.unlink, "missing"),
        (lambda: index.write_text("x" * 9000), "damaged"),
    ):
        harm()
        async with opened(home) as vault:
            assert await vault.on_index(Index.bookmarks) == MARKS
            assert said in vault.notices[0]
    shutil.copy(tmp_path / "log.db", home)
    async with opened(home) as vault:
        assert [*await vault.on_index(Index.bookmarks)] == ["folder:/home/a/shop"]
    (home / "bookmarks.db").write_text("x" * 9000)
    async with opened(home) as vault:
        assert await vault.on_index(Index.bookmarks) == {}
        assert "bookmarks.db was damaged" in vault.notices[0]


async def test_bookmarks_are_carried_over_from_the_first_release(tmp_path):
    home = shutil.copytree(FIXTURES / "0.1.0/home", tmp_path / "home")
    db = connect_index(home / "index.db", KeyFile(home / "keys").keys.index_key)
    db.executemany("INSERT INTO bookmark VALUES (?, ?)", MARKS.items())
    db.close()
    for _ in range(2):
        async with opened(home) as vault:
            assert await vault.on_index(Index.bookmarks) == MARKS
        (home / "index.db").unlink()


async def test_a_journal_that_cannot_be_cleared_is_a_fault_until_it_is(tmp_path):
    read = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('BEGIN');"
        "print(db.execute('SELECT count(*) FROM entry').fetchall(), flush=True); sys.stdin.read()"
    )
    async with opened(tmp_path) as vault:
        ids = await store(vault, "a note", title="a telling title")
        command = [sys.executable, "-c", read, tmp_path / "log.db"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
            reader.stdout.readline()
            await forget(vault, ids)
            assert on_disk(vault, "a telling title")
            assert "log.db-wal" in vault.supervisor.faults["journals"]
        await vault.erase_due()
        assert not on_disk(vault, "a telling title") and not vault.supervisor.faults


async def test_a_read_does_not_wait_for_a_survey(tmp_path):
    async with opened(tmp_path) as vault:
        await store(vault, "a note")
        started, go_on = threading.Event(), threading.Event()

        def slow(reader):
            started.set()
            return go_on.wait(10) and reader.search.counts(reader.db)

        survey = asyncio.create_task(vault.survey(slow))
        await asyncio.to_thread(started.wait, 10)
        assert await bodies(vault) == {("personal", "a note")}
        go_on.set()
        assert await survey == {1: 1}
        await vault.rebuild_index()
        await vault.catch_up()
        assert await vault.survey(slow) == {1: 1}


async def test_a_visit_to_one_lane_is_shown_no_other(tmp_path):
    async with opened(tmp_path) as vault:
        await vault.on_log(vault.log.create, "team", "laptop")
        await store(vault, "mine")
        shared = await store(vault, "ours", lane="team")
        await store(vault, "mine again")
        seen = []
        await vault.visit_shards(lambda trail: seen.append(trail.id), only="team")
        assert seen == shared
