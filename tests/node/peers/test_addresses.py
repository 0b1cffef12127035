from ipaddress import ip_address

import pytest

from node.peers.addresses import Address, AddressBook
from node.peers.interfaces import Own, worth_dialling
from protocol.errors import InvalidInput, NotFound

HOME, WORK = Address("192.0.2.1", 7741), Address("server.example", 7741)


@pytest.mark.parametrize("text", ["server.example:1", "192.0.2.1:7741", "[fe80::1%eth0]:7741"])
def test_an_address_prints_as_it_was_typed(text):
    assert str(Address.parse(text)) == text


@pytest.mark.parametrize("text", ["", ":7741", "a:0", "a:65536", "a b:1", "a/b:1", "::1", "a@b"])
def test_what_is_not_an_address(text):
    with pytest.raises(InvalidInput, match="HOST:PORT"):
        Address.parse(text)


async def test_seeing_a_member_at_home_does_not_forget_its_address_elsewhere(tmp_path):
    book = AddressBook(tmp_path / "peers.json")
    for address in (WORK, HOME, HOME):
        book.remember(b"member", address)
    await book.save()
    book = AddressBook(tmp_path / "peers.json")
    assert book.seen(b"member") == [HOME, WORK]
    book.remove(HOME)
    assert book.seen(b"member") == [WORK]
    with pytest.raises(NotFound):
        book.remove(HOME)


async def test_a_damaged_book_starts_again(tmp_path):
    (tmp_path / "peers.json").write_bytes(b'{"typed": [[')
    book = AddressBook(tmp_path / "peers.json")
    book.add(WORK)
    await book.save()
    assert AddressBook(tmp_path / "peers.json").saved.typed == [WORK]


def test_announced_addresses_are_ranked_and_far_ones_left_out():
    own = [("192.168.1.5", 24), ("172.17.0.1", 16), ("fe80::5", 64)]
    wanted = ["192.168.1.9", "fe80::9%2", "10.0.0.9", "172.17.0.1"]
    unwanted = ["127.0.0.1", "0.0.0.0", "::1", "fe80::9", "169.254.0.9", "224.0.0.9", "100.64.0.9"]
    own = [Own(ip_address(host), prefix, 2) for host, prefix in own]
    assert worth_dialling(unwanted + wanted[::-1], own) == wanted
