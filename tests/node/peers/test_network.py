"""The port, and which links are kept."""

import asyncio
import errno
import shutil
import socket

import pytest

from lanes.vault import Vault, VaultSettings
from node.peers import certificates, listener
from node.peers import network as network_module
from node.peers.addresses import Address
from node.peers.report import peers_of
from node.peers.tls import client_context
from protocol.errors import MemlaneError
from protocol.facts import Role
from tests.node.peers.nodes import address_of, invite, join, level, until


async def test_a_port_in_use(start):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        a = await start("a", str(Address(*squatter.getsockname())))
        with pytest.raises(MemlaneError, match=r"already in use\): set MEMLANE_LISTEN"):
            await invite(a)
        assert not a.invitations
    await invite(a)
    assert a.listening and not a.faults


async def test_the_port_closes_after_the_last_reason_for_it(start, monkeypatch):
    monkeypatch.setattr(network_module, "REVIEW_SECONDS", 0.01)
    monkeypatch.setattr(network_module, "FAREWELL_SECONDS", 0.1)
    a = await start("a")
    assert a.listening is None
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        a.book.add(Address(*unused.getsockname()))
        await until(lambda: a.listening)
        port = address_of(a)
        await a.forget_address(Address(*unused.getsockname()))
    await until(lambda: not a.listening)
    await asyncio.sleep(0.1)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(port)


async def test_dribbled_input_runs_out_of_time(start, monkeypatch):
    a = await start("a")
    await invite(a)
    monkeypatch.setattr(listener, "STRANGER_SECONDS", 1.0)
    reader, writer = await asyncio.open_connection(*address_of(a), ssl=client_context())
    writer.write(b"GET /sync HTTP/1.1\r\nSlowly: ")
    async with asyncio.timeout(30):
        while not (reader.at_eof() or writer.is_closing()):
            writer.write(b"a")
            await asyncio.sleep(0.05)
    assert reader.exception() or await reader.read() == b""


async def test_nodes_that_dial_each_other_twice_over_keep_one_link(start):
    a, b = await start("a"), await start("b")
    await join(b, await invite(a), address_of(a))
    for node, other in ((a, b), (b, a)):
        for host in ("127.0.0.1", "localhost"):
            node.book.add(Address(host, other.port.number))
        await node.refresh()
    await until(lambda: a.has_reached_everyone() and b.has_reached_everyone())
    assert [peer.name for node in (a, b) for peer in await level(node)] == ["b", "a"]
    [at_a], [at_b] = a.links.live.values(), b.links.live.values()
    assert at_a.session.dialler_nonce == at_b.session.dialler_nonce


async def test_a_member_of_one_lane_cannot_displace_the_link_for_another(start):
    a, b, colleague = await start("a"), await start("b"), await start("colleague")
    await join(b, await invite(a), address_of(a))
    colleague.links.process = b.links.process
    await a.vault.lanes.create("team")
    await join(colleague, await a.invite(a.vault.lanes.id_of("team"), Role.WRITER), address_of(a))
    assert sorted(peer.name for peer in await level(a)) == ["b", "colleague"]


async def test_a_node_with_no_other_member_reaches_its_clone_but_not_itself(start, tmp_path):
    async with Vault(tmp_path / "a", VaultSettings("a")):
        pass
    shutil.copytree(tmp_path / "a", tmp_path / "clone")
    a, clone = await start("a"), await start("clone")
    await invite(a)
    for node in (a, clone):
        node.book.add(address_of(a))
        await node.refresh()
    # The listening half may hang up before the dialling half has heard it, and is dialled again.
    await until(lambda: a.links.syncing() and any("itself" in str(p.error) for p in peers_of(a)))
    assert {(peer.connected, peer.error) for peer in peers_of(a)} == {
        (True, None),
        (False, "that is this node itself"),
    }


async def test_a_port_that_cannot_take_callers_is_a_fault_until_it_can(start, monkeypatch):
    def out_of_descriptors():
        raise OSError(errno.EMFILE, "Too many open files")

    a = await start("a")
    await invite(a)
    with monkeypatch.context() as broken:
        broken.setattr(certificates, "new_certificate", out_of_descriptors)
        socket.create_connection(address_of(a)).close()
        await until(lambda: a.faults)
        assert "Too many open files" in a.faults["accept"]
    await until(lambda: not a.faults)
