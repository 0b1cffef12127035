"""First syncs that are large enough to take the paths made for them."""

import threading

import pytest

from lanes.index.follower import Index
from lanes.log.schema import skip_rows
from lanes.search.fulltext import PART_IDS
from lanes.shards import writing
from protocol import envelopes
from tests.lanes.index.test_index_traces import stored_in
from tests.node.peers.nodes import address_of, invite, join, personal
from tests.sim.node import prepared

SHARDS = 150


async def write_singly(node):
    def write():
        for number in range(SHARDS):
            writing.capture(personal(node), [prepared(f"shard {number}", "some words " * 100)])

    await node.vault.peering.drive(write)


async def test_each_signature_is_checked_once_and_not_where_captures_wait(start, monkeypatch):
    a, b = await start("a"), await start("b")
    await write_singly(a)
    verify_header, threads = envelopes.verify_header, []

    def noting_the_thread(data, signature):
        identifier, header = verify_header(data, signature)
        threads.extend(threading.current_thread() for _ in header.entries)
        return identifier, header

    monkeypatch.setattr(envelopes, "verify_header", noting_the_thread)
    assert (await join(b, await invite(a), address_of(a))).complete
    assert await b.vault.peering.shards_in(personal(b)) == len(threads) == SHARDS
    assert await b.vault.peering.drive(threading.current_thread) not in threads


@pytest.mark.parametrize("skipped", [0, PART_IDS // 2])
async def test_a_pairing_copy_leaves_no_word_of_the_old_lane(start, skipped):
    a, b = await start("a"), await start("b")
    storage, old = b.vault._storage, personal(b)
    await write_singly(b)
    await storage.on_log(skip_rows, old.db, skipped)
    await storage.on_log(writing.capture, old, [prepared("last", "a quokka")])
    assert (await join(b, await invite(a), address_of(a))).complete
    assert await b.vault.peering.shards_in(personal(b)) == SHARDS + 1
    copy = min(await b.vault.choose.newest_in("personal"))
    assert (copy >= PART_IDS) == bool(skipped)
    assert await storage.on_index(stored_in, ["quokka"]) == ["quokka"]
    await storage.on_log(storage.log.update, personal(b), erasing=True)
    await storage.finish_copies()
    assert await storage.on_index(stored_in, ["quokka"]) == []
    assert await storage.on_index(Index.problems) == []
