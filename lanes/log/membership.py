"""What this device must remember of a lane, beside the log. The key file and backups hold it."""

from msgspec import Struct

from protocol.notices import Notice
from protocol.roster import Member, SignedHeader


class Source(Struct):
    """A lane whose shards are still being copied into another."""

    lane: bytes
    erase_after: bool
    # A fork undoes what these members did. Key files of 0.1.0 name a single one.
    without: list[bytes] | bytes | None = None
    until: int | None = None  # A fork goes back to when the envelope with this number arrived.
    from_backup: bool = False  # It is a backup's lane, so the target has this device's own shards.
    spares_target: bool = False  # Its tombstones stay behind where the target has the shard live.


class Membership(Struct):
    """Backups hold these too, so a change here is a change to both formats."""

    lane: bytes
    name: str  # what the lane is called on this device
    seed: bytes
    founding: SignedHeader | None = None  # the create envelope, if this device signed it
    keys: list[bytes] = []
    admits: list[SignedHeader] = []
    introduced: list[Member] = []
    absorbs: Source | None = None
    erasing: bool = False
    hidden: bool = False  # It keeps shards that a merge would have erased, out of every search.
    settled: dict[bytes, list[bytes]] = {}  # See `protocol.settling`.
    notices: list[Notice] = []  # These are revokes whose envelopes have not arrived.
    told: list[bytes] = []  # These removed members have been sent their revoke.
    declined: list[bytes] = []  # The user has seen these held envelopes, and does not want them.
    forked_to: str | None = None  # This is the name of the fork that took this lane's place.
    merged_into: bytes | None = None  # A join carried it into this lane, and others are to follow.
    vouchers: dict[bytes, bytes] = {}  # These are by recovery key. See `protocol.recovery`.
    # A recovery is still receiving it. The holder has spent the brake's allowance already, so the
    # forgets that come meanwhile erase nothing at once.
    recovering: bool = False
    shares_key: bool = False  # This home is a copy, and its original has the same seed.
    original: bytes | None = None  # This copy took its key from that one, and has not met it since.
