"""Members on a LAN that misbehaves. Nobody runs `sync`."""

import random
import shutil

import pytest

from tests.harness import wait_until
from tests.network.watching import arrives, connected, converge, rows

needs_nftables = pytest.mark.skipif(not shutil.which("nft"), reason="nftables is not installed")


@pytest.fixture(scope="module")
def trio(shared_lan):
    a, b, c = map(shared_lan.host, "abc")
    a.invite(b)
    a.invite(c)
    return a, b, c


def test_members_that_never_paired_with_each_other_connect(trio):
    _, b, c = trio
    assert wait_until(lambda: connected(b) == {"a", "c"} and connected(c) == {"a", "b"})


def test_writes_are_pushed_every_way(trio):
    for writer in trio:
        writer.capture(f"pushed by {writer.name}")
        for reader in trio:
            arrives(reader, f"pushed by {writer.name}")


def test_both_sides_of_a_partition_write_and_it_heals(shared_lan, trio):
    a, b, c = trio
    doomed = a.capture("forgotten during the partition")
    arrives(c, "forgotten during the partition")
    with shared_lan.cut_off(c):
        a.capture("from the larger side")
        b.call("forget", ids=[doomed], yes=True)
        c.capture("from the smaller side")
        wait_until(lambda: not connected(c) and connected(a) == {"b"})
        assert "from the smaller side" not in a.bodies("smaller side")
    held = converge(a, b, c)
    assert {"from the larger side", "from the smaller side"} <= held
    assert "forgotten during the partition" not in held


@needs_nftables
def test_a_third_member_relays(trio):
    a, b, c = trio
    from_anyone_but_a = (f"ip saddr != {a.address}", "meta nfproto ipv6")
    with b.dropping(*from_anyone_but_a), c.dropping(*from_anyone_but_a):
        b.capture("carried from b")
        c.capture("carried from c")
        arrives(c, "carried from b")
        arrives(b, "carried from c")


@needs_nftables
def test_five_percent_loss(trio):
    a, b, c = trio
    lossy = "numgen random mod 100 < 5"
    with a.dropping(lossy), b.dropping(lossy), c.dropping(lossy):
        written = set()
        for writer in trio:
            batch = rows(f"lossy {writer.name}", 200)
            writer.import_rows(batch)
            written |= {row["body"] for row in batch}
            for number in range(10):
                writer.capture(body := f"single {writer.name} {number}")
                written.add(body)
        assert written <= converge(a, b, c)


def test_a_link_that_turns_slow_and_has_a_deep_queue_is_kept(lan):
    a, b = lan.host("a"), lan.host("b")
    a.invite(b)
    try:
        lan.throttle(b, "rate 50kbit burst 4kb latency 6s")
    except OSError as error:
        pytest.skip(str(error))
    letters = [chr(code) for code in range(0x4E00, 0x9E00)]
    a.capture("".join(random.Random(1).choices(letters, k=35_000)))

    def has_arrived():
        assert connected(a) == {"b"} and connected(b) == {"a"}
        return b.lane()["shards"] == 1

    wait_until(has_arrived, 90, 0.1)
