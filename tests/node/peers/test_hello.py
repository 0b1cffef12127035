"""What a node says to anyone who connects."""

import msgpack

from node.peers.report import refusals_of
from node.peers.transport import dial
from protocol.messages import SYNC_VERSION
from tests.node.peers.nodes import address_of, invite, join, until


async def test_a_stranger_sees_nothing_that_lasts_in_a_hello(start):
    a = await start("a")
    await invite(a)
    for _ in range(2):
        async with dial(address_of(a), "/sync") as wire:
            tag, version, nonce, *rest = msgpack.unpackb(await wire.receive())
        assert (tag, version, rest) == ("hello", SYNC_VERSION, [bytes(32), 0])
        assert nonce != a.links.process


async def test_a_member_with_an_older_version_is_reported_even_if_only_it_dials(start):
    a, b = await start("a"), await start("b")
    await join(b, await invite(a), address_of(a))
    await until(a.has_reached_everyone)
    async with dial(address_of(a), "/sync") as wire:
        await wire.send(msgpack.packb(["hello", 1, bytes(32), bytes(32), 0]))
        await until(lambda: refusals_of(a))
    assert "upgrade memlane on that device" in refusals_of(a)[0]
