"""Addresses that members pass on, for networks that mDNS does not cross.

A node tells only where it has itself met a member, and only to fellow members of that lane. What it
is told stays apart from what it has seen, so a lie cannot displace an address that works.
"""

import time
from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from contextlib import suppress
from ipaddress import ip_address
from itertools import zip_longest

from node.peers.addresses import Address, AddressBook
from protocol import limits
from protocol.errors import InvalidInput

MOST_DIALLED = 64
PER_MEMBER = 2
NEW_PER_HOUR = 2 * limits.HINTS  # One member can make a node try this many new addresses.

Hint = tuple[bytes, Address]


class Hints:
    def __init__(self, book: AddressBook) -> None:
        self._book = book
        self._taken_at: dict[bytes, deque[float]] = defaultdict(lambda: deque(maxlen=NEW_PER_HOUR))

    def to_tell(
        self, members: Iterable[bytes], twins: Iterable[Hint], listener: Address
    ) -> list[tuple[bytes, str]]:
        """`twins` are other nodes that use the listener's own key."""
        seen = [(key, address) for key in members for address in self._book.seen(key)[:PER_MEMBER]]
        useful = [(key, str(at)) for key, at in (*twins, *seen) if _means_the_same(at, listener)]
        return useful[: limits.HINTS]

    def hear(
        self,
        teller: bytes,
        teller_at: Address,
        told: Iterable[tuple[bytes, str]],
        members: Collection[bytes],
    ) -> None:
        known, taken_at, kept = self._book.told_by(teller), self._taken_at[teller], []
        for key, text in dict.fromkeys(told):
            with suppress(InvalidInput):
                hint = (key, Address.parse(text))
                if key not in members or not _means_the_same(hint[1], teller_at):
                    continue
                if hint not in known:
                    if len(taken_at) == NEW_PER_HOUR and taken_at[0] > time.monotonic() - 3600:
                        continue
                    taken_at.append(time.monotonic())
                kept.append(hint)
        self._book.remember_told(teller, kept)

    def to_dial(self, members: Collection[bytes], own: Collection[bytes]) -> list[Hint]:
        """The tellers take turns, so that none can crowd the others out."""
        turns = zip_longest(*map(self._book.told_by, sorted(members)))
        hints = dict.fromkeys(hint for turn in turns for hint in turn if hint)
        return [hint for hint in hints if hint[0] in members or hint[0] in own][:MOST_DIALLED]


def _means_the_same(address: Address, other_end: Address) -> bool:
    """Whether both ends of a link would reach the same place by this address."""
    with suppress(ValueError):
        ip = ip_address(address.host)
        if ip.is_link_local or ip.is_multicast or ip.is_unspecified:
            return False
    return _is_loopback(other_end) or not _is_loopback(address)


def _is_loopback(address: Address) -> bool:
    with suppress(ValueError):
        return ip_address(address.host.removeprefix("::ffff:")).is_loopback
    return address.host.lower().rstrip(".").split(".")[-1] == "localhost"
