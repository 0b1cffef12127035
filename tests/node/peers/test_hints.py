from node.peers import hints
from node.peers.addresses import Address, AddressBook
from node.peers.hints import Hints
from protocol import limits
from protocol.facts import Role
from tests.node.peers.nodes import address_of, invite, join, level, personal, until

TELLER, SERVER, STRANGER = (bytes([number]) * 32 for number in range(3))
FAR = Address("192.0.2.1", 7741)


async def test_a_laptop_learns_the_servers_address_and_a_colleague_does_not(start):
    a, b, server, colleague = [await start(name) for name in ("a", "b", "server", "colleague")]
    await a.vault.lanes.create("team")
    await join(server, await a.invite(personal(a).id, Role.KEEPER), address_of(a))
    await join(colleague, await a.invite(a.vault.lanes.id_of("team"), Role.WRITER), address_of(a))
    await join(b, await invite(a), address_of(a))
    await until(lambda: len(b.links.live) == 2)
    assert sorted(member.name for member in await level(b)) == ["a", "server"]
    await level(colleague)
    assert {at for lead in colleague.leads() for at in lead.addresses} == {address_of(a)}


def test_a_lie_displaces_nothing_and_only_members_are_dialled(tmp_path):
    book = AddressBook(tmp_path / "peers.json")
    book.remember(SERVER, FAR)
    useless = ["127.0.0.1:22", "localhost:22", "169.254.1.1:80", "0.0.0.0:1", "no address"]
    told = [(SERVER, text) for text in ("server:7741", *useless)] + [(STRANGER, "elsewhere:1")]
    Hints(book).hear(TELLER, FAR, told, {TELLER, SERVER})
    assert book.seen(SERVER) == [FAR]
    assert Hints(book).to_dial({TELLER, SERVER}, ()) == [(SERVER, Address("server", 7741))]
    assert Hints(book).to_dial({SERVER}, ()) == []


def test_a_member_cannot_keep_a_node_dialling_new_addresses(tmp_path):
    heard, dialled = Hints(AddressBook(tmp_path / "peers.json")), set()
    for host in range(50):
        told = [(SERVER, f"192.0.2.{host}:{port + 1}") for port in range(limits.HINTS)]
        heard.hear(TELLER, FAR, told, {SERVER})
        dialled.update(heard.to_dial({TELLER, SERVER}, ()))
    assert len(dialled) == hints.NEW_PER_HOUR
