"""Answers that must not depend on earlier questions."""

from lanes.search.types import Filters, Query
from lanes.storage import Storage, VaultSettings
from tests.lanes.vaults import store


def keyword_order(reader, text):
    query = Query(text=text, filters=Filters(), limit=3, now=2 * 10**15)
    return [ranked.shard for ranked in reader.search.rank(reader.db, reader.log.bodies, query)]


async def test_a_stop_word_does_not_change_the_ranking_of_a_word_with_its_stem(tmp_path):
    bodies = [f"use {number}" for number in range(400)]
    bodies += [f"{'use ' * 9} for item {number}" for number in range(3)]
    bodies += [f"other {number}" for number in range(2000)]
    async with Storage(tmp_path, VaultSettings("laptop")) as vault:
        await store(vault, *bodies, event_time=10**15)
        await vault.catch_up()
        alone = await vault.read(keyword_order, "use")
    async with Storage(tmp_path, VaultSettings("laptop")) as vault:
        await vault.read(keyword_order, "us")
        assert await vault.read(keyword_order, "use") == alone
