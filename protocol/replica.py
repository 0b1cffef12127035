"""What the sync machines need from a node's copy of one lane."""

from collections.abc import Collection, Sequence
from typing import Protocol

from protocol.envelopes import Envelope, Verified
from protocol.messages import Cursor
from protocol.primitives import Identity
from protocol.roster import Member, Roster, SignedHeader

TURN_LAPSES = 3.0  # After this many seconds without progress, another peer is asked as well.


class FetchTurn:
    """One connection at a time fetches for a lane, so that each body crosses once."""

    def __init__(self) -> None:
        self._holder: object | None = None
        self._until = 0.0

    def take(self, holder: object, now: float) -> bool:
        if self._holder not in (None, holder) and now < self._until:
            return False
        self._holder, self._until = holder, now + TURN_LAPSES
        return True

    def release(self, holder: object) -> None:
        if self._holder is holder:
            self._holder = None


class Replica(Protocol):
    id: bytes
    identity: Identity
    turn: FetchTurn
    roster: Roster  # A roster is replaced by a new one, and never changed in place.
    end: int  # This many envelopes have arrived.

    @property
    def introduced(self) -> Sequence[Member]:
        """The members that the inviter named, until this node's own admit has arrived."""

    @property
    def admits(self) -> Sequence[SignedHeader]:
        """The headers that admit this device, oldest first."""

    @property
    def incomplete(self) -> Collection[bytes]:
        """Envelopes that lack a payload, with no tombstone to explain it."""

    def has_cursor(self, cursor: Cursor) -> bool: ...

    def arrivals_after(self, position: int, limit: int) -> tuple[list[bytes], Cursor]: ...

    def just_written(self, envelope_id: bytes) -> Envelope | None:
        """Return the envelope if it is small and this process wrote it a moment ago."""

    def absent(self, ids: Sequence[bytes]) -> list[bytes]: ...

    def load_some(self, ids: Sequence[bytes], size: int) -> list[Envelope | None]:
        """Load these, from the first, until they come to `size` bytes. An unknown one is None."""

    def receive(self, envelopes: Sequence[Envelope | Verified]) -> None:
        """Store these, in order. On Rejected, those before the bad one are kept."""

    def notices_for(self, outsider: bytes | None) -> list[SignedHeader]:
        """Return the revokes to tell a peer. `outsider` is its key, if that is no member's."""

    def note_told(self, outsider: bytes) -> None:
        """This key has come to a handshake, and is being sent its revoke."""

    def hear(self, headers: Sequence[SignedHeader]) -> None:
        """Keep those of a peer's notices that are news."""

    def cursor_of(self, member: bytes) -> Cursor: ...

    def save_cursor(self, member: bytes, cursor: Cursor) -> None: ...
