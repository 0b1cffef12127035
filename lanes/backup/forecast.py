"""What a restore would do to this device, and the user's choices about it."""

from typing import Literal

from msgspec import Struct

from lanes.shards.results import Chosen

# Whether this device's personal lane is copied into the backup's, the other way round, or neither.
Direction = Literal["into_backup", "into_own", "apart"]


class Choices(Struct, kw_only=True):
    keep: bool = False  # this device's shards that the backup had forgotten
    revive: bool = False  # the backup's shards that this device has forgotten
    apart: bool = False  # The two personal lanes are not merged.


class LaneForecast(Struct):
    """One of the backup's lanes, and the lane here that it meets."""

    id: bytes
    forgotten_there: Chosen  # shards that are live here
    forgotten_here: list[int]  # shards that are live in the backup, by their numbers there
    is_same_lane: bool


class Forecast(Struct):
    lanes: list[LaneForecast] = []
    direction: Direction | None = None  # None: the backup's personal lane is here already
    copied: int = 0  # shards that go from one personal lane into the other
    recipients: list[str] = []  # the other devices that then get them
