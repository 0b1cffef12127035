"""A member that answers and never gets in sync is a fault, and one that is away is not."""

from node.peers import breaks, dialler
from protocol.channel import Taker
from protocol.errors import MemlaneError
from tests.node.peers.nodes import address_of, invite, join, until


async def pair(start):
    a, b = await start("a"), await start("b")
    await join(b, await invite(a), address_of(a))
    return a, b


def hang_up(node):
    for link in node.links.live.values():
        link.end("the test hung up")


async def test_both_ends_report_a_link_that_keeps_breaking(start, monkeypatch):
    monkeypatch.setattr(dialler, "FAILED_RETRY_SECONDS", 0.1)
    monkeypatch.setattr(dialler, "RETRY_SECONDS", 0.1)
    a, b = await pair(start)
    on_offer = Taker.on_offer

    def fail_at_b(taker, offer):
        if taker.replica in b.vault.peering.lanes.values():
            raise MemlaneError("the disk may be full")
        on_offer(taker, offer)

    with monkeypatch.context() as broken:
        broken.setattr(Taker, "on_offer", fail_at_b)
        hang_up(a)
        await until(lambda: a.link_faults() and b.link_faults())
        assert b.link_faults() == ["the link to a keeps breaking: the disk may be full"]
        assert a.link_faults()[0].startswith("the link to b keeps breaking: run `memlane doctor`")
        with monkeypatch.context() as later:
            later.setattr(breaks, "ABSENT_SECONDS", 0)
            await until(lambda: not a.link_faults())
    await until(lambda: not a.link_faults() and not b.link_faults())
