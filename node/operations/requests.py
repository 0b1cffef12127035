"""What the request types share. Each is defined beside its operation."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from node.common.settings import about
from protocol.limits import MIB

REQUEST_BYTES = 16 * MIB

When = str | float  # an ISO date or time, epoch seconds, or a span such as 7d
Id = Annotated[str, about("A shard's id, or a unique start of it")]
Limit = Annotated[int, Meta(ge=1, le=1000)]
Folder = Annotated[str, about("The caller's working directory")]
SensitivityName = Literal["normal", "private", "secret"]


class Request(Struct, kw_only=True, forbid_unknown_fields=True):
    """A misspelt field is an error: ignoring a filter would widen the answer."""
