"""Pairing that goes wrong."""

import asyncio
import os
import socket
from contextlib import suppress

import pytest

from node.peers import transport
from node.peers.addresses import Address
from node.peers.pairing.finding import ask_terms
from node.peers.pairing.inviting import Invitations
from node.peers.transport import Unreachable, dial
from protocol import pairing
from protocol.errors import MemlaneError
from protocol.framing import KEEPALIVE
from protocol.primitives import Identity
from tests.node.peers.nodes import address_of, invite, join, names, personal, until


def mistyped(code):
    return code[:-1] + ("1" if code.endswith("0") else "0")


async def test_three_wrong_codes_spend_the_invitation(start):
    a, b = await start("a"), await start("b")
    code = await invite(a)
    with pytest.raises(MemlaneError, match="no invitation has this code"):
        await join(b, mistyped(code[:4]) + code[4:], address_of(a))
    for _ in range(3):
        with pytest.raises(MemlaneError, match="the code is wrong"):
            await join(b, mistyped(code), address_of(a))
    with pytest.raises(MemlaneError, match="guessed wrongly three times"):
        await join(b, code, address_of(a))
    assert (names(a), names(b)) == (["a"], ["b"])


async def test_a_wrong_code_costs_one_try_however_many_addresses_the_inviter_has(start):
    a, b = await start("a"), await start("b")
    code = await invite(a)
    for host in ("127.0.0.1", "localhost"):
        b.book.add(Address(host, a.port.number))
    for _ in range(2):
        with pytest.raises(MemlaneError, match="the code is wrong"):
            await join(b, mistyped(code), None)
    assert (await join(b, code, None)).complete


async def test_an_expired_code(start, monkeypatch):
    a, b = await start("a"), await start("b")
    monkeypatch.setattr(pairing, "LIFETIME", 0)
    with pytest.raises(MemlaneError, match="the code has expired"):
        await join(b, await invite(a), address_of(a))


async def test_a_code_works_once_and_a_repeated_join_changes_nothing(start):
    a, b, c = await start("a"), await start("b"), await start("c")
    code = await invite(a)
    assert not (await join(b, code, address_of(a), agreed=False)).joined
    assert names(a) == ["a"]
    assert (await join(b, code, address_of(a))).complete
    with pytest.raises(MemlaneError, match="the code was used"):
        await join(c, code, address_of(a))
    assert (await join(b, await invite(a), address_of(a))).complete
    assert names(a) == names(b) == ["a", "b"]


async def test_a_joiner_that_missed_its_welcome_joins_with_a_new_code(start):
    a, b = await start("a"), await start("b")
    code = await invite(a)
    async with dial(address_of(a), "/pair", 30) as wire:
        joiner, _ = await ask_terms(wire, code)
        await wire.send(joiner.request(Identity(os.urandom(32)).public, "b"))
    await until(lambda: names(a) == ["a", "b"])
    assert (await join(b, await invite(a), address_of(a))).complete
    assert personal(b).id == personal(a).id


async def test_two_pairs_become_one_by_joining_in_turn(start):
    a, b, c, d = [await start(name) for name in "abcd"]
    await join(b, await invite(a), address_of(a))
    await join(d, await invite(c), address_of(c))
    await join(c, await invite(a), address_of(a))
    await join(d, await invite(c), address_of(c))
    assert names(d) == ["a", "b", "c", "d"]


async def test_no_inviter_there(start):
    a = await start("a")
    code = await invite(a)
    with pytest.raises(MemlaneError, match="that is this device"):
        await join(a, code, address_of(a))
    with pytest.raises(MemlaneError, match="mDNS is off: add `--at"):
        await join(a, code, None)
    with socket.socket() as unused, pytest.raises(MemlaneError, match="no node listens there"):
        unused.bind(("127.0.0.1", 0))
        await join(a, code, Address(*unused.getsockname()))


async def test_a_dialled_node_cannot_hold_a_joiner_with_keepalives(start, monkeypatch):
    async def stall(wire, *_):
        with suppress(Unreachable):
            while True:
                await wire.send(KEEPALIVE)
                await asyncio.sleep(0.05)

    monkeypatch.setattr(Invitations, "answer", staticmethod(stall))
    a, b = await start("a"), await start("b")
    code = await invite(a)
    monkeypatch.setattr(transport, "STRANGER_FRAMES", 5)
    with pytest.raises(MemlaneError, match="it did not say who it is"):
        await join(b, code, address_of(a))
