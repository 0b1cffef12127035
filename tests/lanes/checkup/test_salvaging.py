"""Each page of a small log is damaged in turn."""

import json
import random
import shutil
from contextlib import closing

import pytest

from lanes.checkup import salvaging
from lanes.checkup.remains import read_home
from lanes.log import members, opening
from lanes.log.schema import connect_log
from lanes.log.walking import shards_after
from lanes.storage import Storage, VaultSettings
from lanes.system.database import column, integrity
from lanes.system.pages import PAGE_BYTES
from protocol.errors import MemlaneError
from protocol.facts import Role
from protocol.merge import merge
from tests.lanes.vaults import admit, forget, send, store


def opened(folder):
    return Storage(folder, VaultSettings(folder.name))


def exported(folder):
    pages = read_home(folder)[1].export(None)
    return {json.loads(line)["body"] for page in pages for line in page.splitlines()}


def stored(folder):
    """Return the live bodies as SQLite reads them, and the members of the personal lane."""
    with closing(connect_log(folder / "log.db")) as db:
        log = opening.open_log(folder, db, opening.open_keys(folder))
        assert integrity(db) == []
        shards = [merge(trail.entries) for trail in shards_after(log.reader, 0)[1]]
        return {s.content.body for s in shards if s}, log.named("personal").roster.members


async def fill(vault):
    """Return each live body with its payload."""
    texts = [f"shard {n} " + "word " * (1500 if n == 7 else 40) for n in range(60)]
    for text in texts[:30]:
        await store(vault, text)
    await store(vault, *texts[30:])
    payloads = await vault.on_log(column, vault.log.db, "SELECT payload FROM entry ORDER BY row")
    await forget(vault, await store(vault, "forgotten"))
    return dict(zip(texts, payloads[-60:], strict=True))


def each_damage(home, noise=False):
    data = (home / "log.db").read_bytes()
    for start in range(0, len(data), PAGE_BYTES):
        copy = home.with_name(f"page{start // PAGE_BYTES}")
        shutil.copytree(home, copy, ignore=shutil.ignore_patterns("index.db*"))
        page = random.Random(start).randbytes(PAGE_BYTES) if noise else bytes(PAGE_BYTES)
        (copy / "log.db").write_bytes(data[:start] + page + data[start + PAGE_BYTES :])
        yield copy, data[start : start + PAGE_BYTES]


def untouched(payloads, page):
    """The bodies of which the page held no part."""
    pieces = {t: [p[n : n + 24] for n in range(20, len(p) - 24, 24)] for t, p in payloads.items()}
    return {text for text in payloads if not any(piece in page for piece in pieces[text])}


@pytest.mark.parametrize("noise", [False, True])
async def test_a_lone_device_keeps_every_shard_that_was_not_on_the_page(tmp_path, noise):
    async with opened(home := tmp_path / "home") as vault:
        payloads = await fill(vault)
    for copy, page in each_damage(home, noise):
        damaged, readable = (copy / "log.db").read_bytes(), exported(copy)
        assert untouched(payloads, page) <= readable <= payloads.keys(), copy.name
        done = salvaging.replace_log(copy)
        assert salvaging.restate(copy) == 0
        assert stored(copy)[0] == readable, copy.name
        assert done.unreadable == len(payloads) - len(readable), copy.name
        assert (copy / done.kept / "log.db").read_bytes() == damaged


async def test_a_bad_page_is_named_and_never_passed_over(tmp_path):
    async with opened(home := tmp_path / "home") as vault:
        payloads = await fill(vault)
    for copy, _ in each_damage(home):
        try:
            async with opened(copy) as vault:
                await vault.catch_up()
                _, trails = await vault.on_log(shards_after, vault.log.reader, 0)
                assert sum(merge(trail.entries) is not None for trail in trails) == len(payloads)
        except MemlaneError as error:
            assert "log.db is damaged" in str(error) and "--salvage" in str(error), copy.name


async def test_a_revoke_and_its_key_survive_the_loss_of_their_ancestors(tmp_path):
    async with opened(home := tmp_path / "home") as vault, opened(tmp_path / "thief") as thief:
        await admit(vault, thief, Role.ADMIN)
        await store(thief, "before the theft", lane="shared")
        await send(thief, vault)
        await store(vault, "in the envelope that is lost")
        lane, key = vault.log.named("personal"), thief.log.named("shared").identity.public
        lost = lane.end
        await vault.on_log(members.revoke, lane, key)
        await store(thief, "held", lane="shared")
        await send(thief, vault)
        await store(vault, "under the second key")
        await vault.on_log(vault.log.db.execute, "DELETE FROM envelope WHERE number = ?", (lost,))
    assert salvaging.replace_log(home).unreadable == 1  # The thief may have written it.
    found, roster = stored(home)
    assert found == {"before the theft", "under the second key"} and key not in roster


async def test_a_joined_device_exports_without_the_first_envelopes(tmp_path):
    async with opened(home := tmp_path / "home") as vault, opened(tmp_path / "host") as host:
        await store(host, "the host's")
        await admit(host, vault, Role.WRITER)
        await store(vault, "its own", lane="shared")
        query = "DELETE FROM envelope WHERE number IN (SELECT envelope FROM roster WHERE lane = 2)"
        await vault.on_log(vault.log.db.execute, query)
    assert exported(home) == {"the host's", "its own"}


async def test_what_only_the_journal_holds_is_read(tmp_path):
    async with opened(home := tmp_path / "home") as vault:
        await vault.supervisor.stop()
        await store(vault, "in the journal")
        shutil.copytree(home, copy := tmp_path / "killed")
    (copy / "log.db").write_bytes(b"")
    salvaging.replace_log(copy)
    assert stored(copy)[0] == {"in the journal"}
