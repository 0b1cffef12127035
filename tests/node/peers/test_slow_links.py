"""Timeouts go by bytes, so a slow link works and a dead one is still noticed."""

import asyncio
import random
import socket

import pytest

from lanes.intake.drafts import Draft
from node.peers import catching_up, transport
from node.peers.addresses import Address
from node.peers.transport import Unreachable, dial
from tests.network.relay import Relay
from tests.node.peers.nodes import address_of, invite, join, level, personal, until

SIZE = 36_000  # At 50 kbit/s this takes longer than the silence that ends a fast link.


def incompressible(seed):
    letters = [chr(code) for code in range(0x4E00, 0x9E00)]
    return Draft("".join(random.Random(seed).choices(letters, k=SIZE // 2)))


async def behind_a_firewall(node):
    """Nobody can dial it, so no link goes round the relay."""

    async def stay_shut():
        pass

    node.port.open = stay_shut
    return node


async def test_join_first_sync_and_live_sync_at_50_kbit_with_600_ms_each_way(start, monkeypatch):
    # With no slack, and so short a stall, only counting bytes can keep the link and the wait going.
    monkeypatch.setattr(transport, "MOST_SLACK_SECONDS", 0)
    monkeypatch.setattr(transport, "CRAWL_SECONDS", 0)
    monkeypatch.setattr(catching_up, "STALL_SECONDS", 3)
    a, b = await start("a"), await behind_a_firewall(await start("b"))
    await a.vault.capture(incompressible(1), "personal")
    code = await invite(a)
    async with Relay(address_of(a)) as relay:
        assert (await join(b, code, relay.address)).complete
        await b.vault.capture(incompressible(2), "personal")
        assert [member.name for member in await level(b)] == ["a"]
        assert personal(a).end == personal(b).end
        assert relay.carried > 2 * SIZE
        assert relay.connections == 2  # One is for pairing, and the other never broke.


async def test_a_peer_that_dies_on_a_fast_link_is_noticed(start):
    a, b = await start("a"), await behind_a_firewall(await start("b"))
    code = await invite(a)
    async with Relay(address_of(a), 10**9, delay=0) as relay:
        await join(b, code, relay.address)
        [link] = b.links.live.values()
        relay.is_cut = True
        async with asyncio.timeout(transport.MOST_SLACK_SECONDS):
            await until(lambda: link not in b.links.live.values())
        assert b.link_faults() == []


async def test_dialling_gives_up_on_a_port_that_says_nothing():
    with (
        socket.create_server(("127.0.0.1", 0)) as mute,
        pytest.raises(Unreachable, match="no answer"),
    ):
        async with asyncio.timeout(10), dial(Address(*mute.getsockname()), "/sync", 0.1):
            pass
