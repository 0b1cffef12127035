"""Ancestry in a lane's hash graph.

A node numbers envelopes as they arrive, and parents always arrive first. A set of envelopes is an
integer, with the bit of each one's number set.
"""

import heapq
from collections.abc import Callable, Iterable, Mapping

from protocol.primitives import digest

START_OF_CHAIN = bytes(32)


def ancestry(
    number: int, parents_of: Callable[[int], Iterable[int]], known: Mapping[int, int]
) -> int:
    """Return the set of an envelope and all its ancestors.

    The walk stops at envelopes whose answer is already in `known`.
    """
    walked, inherited = bytearray(number // 8 + 1), 0
    newest_first, seen = [-number], {number}
    while newest_first:
        number = -heapq.heappop(newest_first)
        if number in known:
            inherited |= known[number]
        elif not includes(inherited, number):
            walked[number // 8] |= 1 << number % 8
            for parent in set(parents_of(number)) - seen:
                seen.add(parent)
                heapq.heappush(newest_first, -parent)
    return inherited | int.from_bytes(walked, "little")


def ancestry_from_heads(
    number: int, parents_of: Callable[[int], Iterable[int]], heads: Iterable[int]
) -> int:
    """Return what `ancestry` does, but more quickly for a recent envelope.

    The result is every earlier number, less those that the lane's heads reach and this envelope
    does not. So it also includes the numbers of other lanes' envelopes.
    """
    is_ancestor = dict.fromkeys(heads, False) | {number: True}
    newest_first, doubtful = sorted(-n for n in is_ancestor), len(is_ancestor) - 1
    others = bytearray(-newest_first[0] // 8 + 1)
    while doubtful:
        child = -heapq.heappop(newest_first)
        if not (reached := is_ancestor.pop(child)):
            others[child // 8] |= 1 << child % 8
            doubtful -= 1
        for parent in parents_of(child):
            if parent not in is_ancestor:
                heapq.heappush(newest_first, -parent)
                is_ancestor[parent] = reached
                doubtful += not reached
            elif reached and not is_ancestor[parent]:
                is_ancestor[parent] = True
                doubtful -= 1
    return ((2 << number) - 1) & ~int.from_bytes(others, "little")


def first_difference(one: int, other: int) -> int:
    """Return the lowest number that is in just one of two different sets."""
    differing = one ^ other
    return (differing & -differing).bit_length() - 1


def includes(envelopes: int, number: int) -> bool:
    return bool(envelopes >> number & 1)


def extend_chain(chain: bytes, envelope: bytes) -> bytes:
    """Add an envelope to the running hash of a node's arrivals, which checks a peer's cursor."""
    return digest(b"chain", chain + envelope)
