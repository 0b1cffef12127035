"""What a stranger sees of the peer port does not let it know the node again."""

import asyncio
import time

from node.peers import certificates
from node.peers.certificates import Certificates
from node.peers.tls import client_context
from node.peers.transport import dial
from tests.node.peers.nodes import address_of, invite, join


async def shown_by(node):
    async with dial(address_of(node), "/sync", 30) as wire:
        return wire.certificate


async def test_only_an_open_invitation_makes_callers_share_a_certificate(start, monkeypatch):
    monkeypatch.setattr(certificates, "SLEPT_SECONDS", 30)  # A busy machine is not asleep.
    a, b = await start("a"), await start("b")
    code = await invite(a)
    shared = await shown_by(a)
    assert await shown_by(a) == shared
    await join(b, code, address_of(a))
    assert len({shared, *[await shown_by(a) for _ in range(5)]}) == 6


async def test_a_shared_certificate_outlasts_no_move_sleep_or_pause(monkeypatch):
    monkeypatch.setattr(certificates, "SLEPT_SECONDS", 0.5)
    addresses = ["192.0.2.1"]
    source = Certificates(lambda: True, addresses.copy)
    seen = [await source.next()]
    addresses[0] = "198.51.100.1"
    seen.append(await source.next())
    time.sleep(0.6)  # The whole process stands still.
    seen.append(await source.next())
    monkeypatch.setattr(certificates, "PAUSE_SECONDS", 0.05)
    await asyncio.sleep(0.1)
    seen.append(await source.next())
    assert len({certificate.der for certificate in seen}) == 4


async def test_the_headers_give_no_version_and_no_clock(start):
    a = await start("a")
    await invite(a)
    reader, writer = await asyncio.open_connection(*address_of(a), ssl=client_context())
    writer.write(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
    said = await reader.read()
    writer.close()
    assert b"Server: memlane\r\n" in said and b"1970" in said
