"""Pairing and sync between real nodes, whose only path to each other is a relay."""

import socket
import ssl
from contextlib import suppress

import pytest

from node.peers.addresses import Address
from protocol.errors import MemlaneError
from tests.guarantees.relay import Relay
from tests.guarantees.watched import set_clock_ahead, watched
from tests.harness import wait_until
from tests.network.watching import all_bodies, arrives, connected

UPGRADED = b"101 Switching Protocols"


@pytest.fixture(scope="module")
def host(devices):
    return watched(devices, "quince")


@pytest.fixture(scope="module")
def guest(devices):
    """Its peer port is taken, so the host cannot dial it and get around the relay."""
    with socket.create_server(("127.0.0.1", 0)) as taken:
        yield devices("medlar", MEMLANE_LISTEN=f"127.0.0.1:{taken.getsockname()[1]}")


@pytest.fixture(scope="module")
def relay(host, tmp_path_factory):
    with Relay() as running:
        running.target = host.call("invite")["addresses"][0]
        yield running


def invitation_to_new_lane(host, lane):
    host.call("lane/create", lane=lane)
    return host.call("invite", lane=lane)["code"]


def join(guest, code, relay):
    return guest.call("join", code=code, at=relay.address, yes=True)


def lanes_of(device):
    return {lane["name"] for lane in device.call("status")["lanes"]}


@pytest.fixture(scope="module")
def shared_lane(host, guest, relay):
    relay.switch(ends_tls=False)
    assert join(guest, invitation_to_new_lane(host, "orchard"), relay)["complete"]
    return "orchard"


def test_the_right_code_pairs_through_a_plain_relay_but_not_one_that_ends_tls(host, guest, relay):
    code = invitation_to_new_lane(host, "vineyard")
    relay.switch(ends_tls=True)
    with pytest.raises(MemlaneError, match="the code is wrong"):
        join(guest, code, relay)
    assert b"GET /pair" in relay.heard and UPGRADED in relay.heard
    assert b"vineyard" not in relay.heard and b"quince" not in relay.heard
    assert "vineyard" not in lanes_of(guest)

    relay.switch(ends_tls=False)
    assert join(guest, code, relay)["complete"]
    assert "vineyard" in lanes_of(guest)


def test_members_sync_through_a_plain_relay_but_not_one_that_ends_tls(
    host, guest, relay, shared_lane
):
    def has_tried():
        with suppress(MemlaneError):
            guest.call("sync")
        errors = [peer["error"] or "" for peer in guest.call("status")["peers"]]
        return UPGRADED in relay.heard and (connected(guest) or "shares no lane" in str(errors))

    relay.switch(ends_tls=True)
    host.capture("written by the host", title="mulberry", lane=shared_lane)
    guest.capture("written by the guest", title="bilberry", lane=shared_lane)
    wait_until(has_tried)
    assert "written by the host" not in all_bodies(guest)
    assert "written by the guest" not in all_bodies(host)
    assert b"GET /sync" in relay.heard
    assert not [word for word in (b"mulberry", b"orchard", b"quince") if word in relay.heard]

    relay.switch(ends_tls=False)
    guest.call("sync")
    arrives(guest, "written by the host")
    arrives(host, "written by the guest")


def test_a_member_erases_what_another_forgot_without_being_asked(host, guest, relay, shared_lane):
    relay.switch(ends_tls=False)
    shard = host.capture("soon to be forgotten", title="cloudberry", lane=shared_lane)
    guest.call("sync")
    wait_until(lambda: guest.files_holding("cloudberry"))
    host.call("forget", ids=[shard], yes=True)
    wait_until(lambda: not guest.files_holding("cloudberry"), 15)


def test_a_code_lasts_ten_minutes(host, guest, relay):
    relay.switch(ends_tls=False)
    timely, late = (invitation_to_new_lane(host, lane) for lane in ("timely", "late"))
    try:
        set_clock_ahead(host, 9 * 60)
        assert join(guest, timely, relay)["joined"]
        set_clock_ahead(host, 10 * 60)
        with pytest.raises(MemlaneError, match="the code has expired"):
            join(guest, late, relay)
    finally:
        set_clock_ahead(host, 0)


def test_the_peer_port_speaks_nothing_older_than_tls_13(relay):
    def handshake(newest):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.maximum_version = newest
        with context.wrap_socket(socket.create_connection(Address.parse(relay.target), 10)) as tls:
            return tls.version()

    assert handshake(ssl.TLSVersion.TLSv1_3) == "TLSv1.3"
    with pytest.raises((ssl.SSLError, ConnectionError)):
        handshake(ssl.TLSVersion.TLSv1_2)
