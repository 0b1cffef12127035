"""What the index still holds after a forget, for someone who has its key."""

import random

import pytest

from lanes.index.follower import Index
from lanes.index.reader import Reader
from lanes.index.views import Showing
from lanes.search.fulltext import SECURED_AT_ONCE
from lanes.search.types import Filters
from lanes.shards import forgetting, writing
from lanes.storage import Storage, VaultSettings
from lanes.system.database import column
from tests.lanes.vaults import forget, store


@pytest.fixture
async def vault(tmp_path):
    """Without chores, so that each test decides when the index takes a step."""
    async with Storage(tmp_path, VaultSettings("laptop")) as opened:
        await opened.supervisor.stop()
        yield opened


async def settle(vault):
    await vault.catch_up()
    while await vault.on_index(Index.improve, []):
        pass


def stored_in(index, words):
    query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage"
    tables = [name for (name,) in index.db.execute(query).fetchall()]
    rows = [row for table in tables for row in index.db.execute(f"SELECT * FROM {table}")]
    data = b" ".join(cell for row in rows for cell in row if isinstance(cell, bytes))
    return [word for word in words if word.encode() in data]


@pytest.mark.parametrize("captures", [0, 2, 3])
async def test_captures_do_not_cut_short_the_scrub_after_a_bulk_forget(
    vault, monkeypatch, captures
):
    chance = random.Random(1)

    def word():
        return "".join(chance.choices("bcdfghjkmnpqrtvwxz", k=16))

    for _ in range(3):
        await store(vault, *[" ".join(word() for _ in range(100)) for _ in range(500)])
        await vault.catch_up()
    words = [word() for _ in range(300)]
    ids = await store(vault, *[f"zz{word}" for word in words])
    await settle(vault)
    endings = [word[4:] for word in words]  # FTS5 stores a shared start only once
    assert len(await vault.on_index(stored_in, endings)) > 250

    on_index, waiting = vault.on_index, [f"note {number}" for number in range(captures)]

    async def capture_after_the_first_step(function, *arguments):
        result = await on_index(function, *arguments)
        while function is Index.scrub and waiting:
            await store(vault, waiting.pop())
            await vault.catch_up()
        return result

    monkeypatch.setattr(vault, "on_index", capture_after_the_first_step)
    await forget(vault, ids)
    assert not waiting
    assert await vault.on_index(stored_in, endings) == []


async def test_a_forgotten_word_does_not_stay_as_the_key_of_its_page(vault):
    numbers = [str(70_000_000 + number) for number in range(3000)]
    ids = await store(vault, *[f"account {number}" for number in numbers])
    await settle(vault)
    query = "SELECT term FROM body_words0_idx"
    keys = await vault.on_index(lambda index: index.db.execute(query).fetchall())
    chosen = sorted({key[1:].decode() for (key,) in keys} & {*numbers})
    assert chosen
    await forget(vault, [ids[numbers.index(number)] for number in chosen])
    assert await vault.on_index(stored_in, chosen) == []


@pytest.mark.parametrize("restarts", [False, True])
async def test_many_shards_lose_their_words_in_steps_between_which_a_capture_is_found(
    vault, restarts
):
    words = [f"zz{'bcdfghjkmn'[n % 10] * 4}{n}x" for n in range(5 * SECURED_AT_ONCE)]
    ids, lane = await store(vault, *words), vault.log.named("personal")
    await settle(vault)
    await vault.on_log(lambda: forgetting.forget(lane, [*writing.trails_of(lane, ids).values()]))
    for _ in range(2):
        await vault.on_index(Index.step)

    vault.expect(*await store(vault, "just captured"))
    shown = await vault.read(Reader.timeline, Filters(), "learned", Showing(), 100)
    assert [hit.body for hit in shown] == ["just captured"]
    left = await vault.peek(lambda reader: reader.search.counts(reader.db))
    assert left == {lane.number: 4 * SECURED_AT_ONCE + 1}

    if restarts:
        vault.index.queued.clear()
    await vault.erase_due()
    query = "SELECT DISTINCT term FROM body_words0_at"
    assert await vault.on_index(lambda index: column(index.db, query)) == ["captur", "just"]
    await vault.catch_up()
    assert await vault.peek(lambda reader: reader.index.backlog(reader.log.db)) == 0
