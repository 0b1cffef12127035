"""Finding each other over real mDNS."""

import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest

from tests.harness import wait_until
from tests.network.lan import shell
from tests.network.watching import arrives, connected, peer

AVAHI_SETTINGS = "[server]\nenable-dbus=no\nhost-name=neighbour\n[wide-area]\nenable-wide-area=no\n"


def listen_to_mdns(host):
    ear = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    ear.bind(("", 5353))
    group = socket.inet_aton("224.0.0.251") + socket.inet_aton(host.address)
    ear.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group)
    ear.setblocking(False)
    return ear


def heard(ear):
    packets = b""
    with suppress(BlockingIOError):
        while True:
            packets += ear.recv(9000)
    return packets


def test_a_node_is_silent_until_it_invites_and_then_names_nothing(lan):
    laptop, neighbour = lan.host("quince"), lan.host("neighbour")
    with neighbour.inside(listen_to_mdns, neighbour) as ear:
        lane = laptop.call("lane/create", lane="mulberry")
        laptop.call("sync")
        time.sleep(1)
        assert laptop.call("status")["listening"] is None
        with pytest.raises(ConnectionRefusedError):
            neighbour.inside(socket.create_connection, (laptop.address, 7741), 30)
        assert heard(ear) == b""

        code = laptop.call("invite", lane="mulberry")["code"]
        neighbour.inside(socket.create_connection, (laptop.address, 7741), 30).close()
        packets = bytearray()
        wait_until(lambda: packets.extend(heard(ear)) or b"v=2" in packets)
    assert b"_memlane" in packets
    keys = [laptop.lane("mulberry")["id"], lane["members"][0]["key"]]
    names = ["quince", "mulberry", "personal", code.replace("-", "")[:8], *keys]
    names += [
        name for name in [socket.gethostname()] if len(name) > 7
    ]  # a shorter one could be chance
    for secret in (*map(str.encode, names), *map(bytes.fromhex, keys)):
        assert secret.lower() not in packets.lower()


def test_an_ipv6_lan_whose_hosts_have_ipv4_only_on_their_docker_bridges(lan):
    a, b = (lan.host(name, "2001:db8::{}/64") for name in "ab")
    for host in (a, b):
        host.ip("link add docker0 type bridge")
        host.ip("address add 198.51.100.1/24 dev docker0")
        host.ip("link set docker0 up")
    assert a.invite(b)["complete"]
    a.capture("sent over the sixth version")
    arrives(b, "sent over the sixth version")
    assert peer(b, "a")["address"].startswith("[")


@pytest.fixture(scope="module")
def pair(shared_lan):
    a, b = shared_lan.host("a"), shared_lan.host("b")
    for host in (a, b):  # or the link-local address, which never changes, would rejoin them
        shell(*host.prefix, "sh", "-c", "echo 1 > /proc/sys/net/ipv6/conf/eth0/disable_ipv6")
    a.invite(b)
    return a, b


def test_both_move_to_another_network(pair):
    a, b = pair
    a.move_to("203.0.113.1/24")
    b.move_to("203.0.113.2/24")
    a.capture("written in the other building")
    arrives(b, "written in the other building")
    assert peer(b, "a")["address"] == "203.0.113.1:7741"


def test_one_sleeps_and_both_have_new_addresses_when_it_wakes(pair):
    a, b = pair
    with b.asleep():
        a.capture("written while the lid was shut")
        a.move_to("198.51.100.1/24")
        b.move_to("198.51.100.2/24")
        wait_until(lambda: not connected(a))
    arrives(b, "written while the lid was shut")


@contextmanager
def avahi_on(host):
    """With a /run of its own, so that it neither sees nor disturbs this machine's daemon."""
    settings, log = host.user_home / "avahi.conf", host.user_home / "avahi.log"
    settings.write_text(AVAHI_SETTINGS)
    script = 'mount -t tmpfs run /run && exec avahi-daemon --no-chroot --no-rlimits -f "$0"'
    with log.open("w") as output:
        command = [*host.prefix, "unshare", "--mount", "sh", "-c", script, settings]
        daemon = subprocess.Popen(command, stderr=output)
    try:
        wait_until(lambda: "startup complete" in log.read_text() or daemon.poll() is not None)
        assert daemon.poll() is None, log.read_text()
        yield daemon
    finally:
        daemon.kill()
        daemon.wait()


@pytest.mark.skipif(not shutil.which("avahi-daemon"), reason="avahi-daemon is not installed")
def test_beside_avahi(lan):
    a, b = lan.host("a"), lan.host("b")
    with avahi_on(a) as on_a, avahi_on(b) as on_b:
        assert a.invite(b)["complete"]
        assert a.call("status")["problems"] == b.call("status")["problems"] == []
        assert on_a.poll() is on_b.poll() is None


def test_many_docker_bridges_hide_neither_the_lan_nor_its_address(lan):
    a, b = (lan.host(name, "203.0.113.1{}/24") for name in "ab")
    bridges = ["docker0", "shop-net", *(f"br-{number:012x}" for number in range(28))]
    script = "".join(
        f"link add {name} type bridge\n"
        f"address add 198.51.100.{8 * number + 1}/29 dev {name}\n"
        f"link set {name} up\n"
        for number, name in enumerate(bridges)
    )
    for host in (a, b):
        shell(*host.prefix, "sh", "-c", "echo 1 > /proc/sys/net/ipv6/conf/eth0/disable_ipv6")
        shell("ip", "-n", host.namespace, "-batch", "-", input=script)
    # Only its address shows that the bridge which its user named is one, so it comes last.
    assert a.call("invite")["addresses"] == ["203.0.113.11:7741", "198.51.100.9:7741"]
    assert a.invite(b)["complete"]
    assert peer(b, "a")["address"] == "203.0.113.11:7741"
    assert a.call("status")["problems"] == b.call("status")["problems"] == []
