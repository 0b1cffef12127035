"""What the verbs on shards would do, and what they did."""

from typing import Literal

from msgspec import Struct

SAMPLES = 5  # shards that a plan shows for each of its effects

Status = Literal["created", "duplicate", "forgotten"]


class Captured(Struct, gc=False):
    id: bytes
    status: Status
    is_retracted: bool = False


class Stored(Struct):
    id: str
    status: Status
    redactions: int = 0
    warnings: list[str] = []


class Chosen(Struct):
    """Shards of one lane that a verb would act on."""

    lane: str
    numbers: list[int]  # by which the index knows them
    devices: list[str]  # the lane's other members
    contested: bool
    refused: int = 0  # others that were asked for, which the verb may not take
    refusal: str = ""  # why, for the first of those
    staying: int = 0  # shards that another device wrote too, so that a writer's forget leaves them
    is_braked_elsewhere: bool = False  # Other devices would keep some of the text for seven days.
    # Each shard's id and number of entries. A plan hashes these, since numbers can be used again.
    exactly: list[tuple[bytes, int]] = []
