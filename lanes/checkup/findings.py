"""What a check of the vault finds."""

from msgspec import Struct

KEPT_PREFIX = "damaged-"  # A salvage keeps the damaged log in a folder whose name starts so.
UNFINISHED_SALVAGE = "salvage-unfinished"  # This file names that folder until the salvage is done.


class Exposed(Struct, gc=False):
    id: bytes
    lane: str
    replaceable: bool  # by this device


class Tally(Struct):
    envelopes: int = 0
    entries: int = 0
    unsigned: int = 0  # envelopes that are gone, or whose header or signature was changed
    payloads: int = 0  # that differ from their digests
    absent: int = 0  # payloads that are gone, with no tombstone to explain it
    is_asking: bool = False  # the lane knows that it lacks payloads, and asks its peers
    rows: int = 0  # envelopes whose rows say other than their headers, or are out of order


class Examination(Struct):
    broken: list[str]  # what SQLite finds wrong with log.db; nothing else is checked then
    lanes: list[tuple[str, Tally]] = []
    index: list[str] = []
    exposed: list[Exposed] = []
