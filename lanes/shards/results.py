"""What became of a shard that was written."""

from typing import Literal

from msgspec import Struct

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
