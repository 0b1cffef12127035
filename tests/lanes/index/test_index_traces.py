"""What the index still holds after a forget, for someone who has its key."""

import random

import pytest

from lanes.index.follower import Index
from lanes.storage import Storage, VaultSettings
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
