"""Counts how often each message has come, in a form that is quick to save and to load."""

from array import array
from bisect import bisect_left, bisect_right, insort

_INSERTED_SINGLY = 256  # With more new keys than this, sorting them all is quicker.


class Tally:
    """A multiset of 32-bit keys. The saved ones stay packed in order, and are never unpacked."""

    def __init__(self, saved: bytes = b"") -> None:
        self._saved = array("I", saved)
        self._counts: dict[int, int] = {}
        self.added: list[int] = []

    def count(self, key: int) -> int:
        saved = self._saved
        return bisect_right(saved, key) - bisect_left(saved, key) + self._counts.get(key, 0)

    def add(self, key: int) -> None:
        self._counts[key] = self._counts.get(key, 0) + 1
        self.added.append(key)

    def packed(self, added: int | None = None) -> bytes:
        """Return the tally as it was when this many keys had been added, or as it is now."""
        keys, new = self._saved[:], self.added[:added]
        if len(new) > _INSERTED_SINGLY:
            return array("I", sorted([*keys, *new])).tobytes()
        for key in new:
            insort(keys, key)
        return keys.tobytes()
