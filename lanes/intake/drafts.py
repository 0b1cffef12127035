"""A shard on its way in: as a source gives it, and after redaction."""

from msgspec import Struct

from lanes.intake.facts import NO_FACTS, Facts
from protocol.entries import Content, Sensitivity

UNENCRYPTED = "the title and tags are not encrypted: every member of the lane can read them"


class Result(Struct, gc=False):
    """How a command ended, with its whole output, unredacted."""

    output: str = ""
    exit_status: int | None = None
    failed: bool = False
    withheld: bool = False  # the source knows that the output must not be kept


class Attachment(Struct, gc=False):
    """A shard that belongs to a message: a command's outcome, or a text that a command carried."""

    number: int  # unique within the message, and part of the shard's fingerprint
    text: str  # with a result, the command
    result: Result | None = None
    form: str = ""


class Draft(Struct, gc=False):
    """Unredacted text from any source. Times are microseconds since 1970 UTC."""

    body: str
    title: str = ""
    tags: tuple[str, ...] = ()
    kind: str = "note"
    sensitivity: Sensitivity = Sensitivity.NORMAL
    domain: str = ""  # names the project on every machine, such as example.org/acme/shop
    project: str = ""  # the project's short name
    source: str = ""
    thread: str = ""
    position: int = 0  # order within the thread, among shards of equal event time
    role: str = ""
    agent: str = ""
    user: str = ""
    branch: str = ""
    event_time: int | None = None
    estimated: bool = False
    valid_until: int | None = None
    utility: float | None = None
    record: str = ""  # an imported message's identity, unique within `agent`
    fingerprint: bytes = b""  # set only when an export is read back
    notes: tuple[tuple[str, int], ...] = ()  # an exported shard's amendments, as text and time
    known_by_body: bool = False  # the title is left out of the fingerprint
    facts: Facts = NO_FACTS
    attachments: tuple[Attachment, ...] = ()
    revision: int = 0  # how often the message was corrected; a later revision replaces an earlier
    # In a conversation, this is the length of the words as the tool recorded them. It is 0 for
    # actions alone, and for whatever came amid the assistant's work.
    spoken: int | None = None

    @property
    def version(self) -> tuple[int, int, int]:
        """This changes whenever a message that is still being written has more to store."""
        return len(self.body), self.revision, len(self.attachments)


class Prepared(Struct, array_like=True, gc=False):
    """One shard, redacted, within the limits and fingerprinted: ready to be sealed."""

    title: str
    tags: tuple[str, ...]
    sensitivity: Sensitivity
    content: Content
    redactions: int
    notes: tuple[tuple[str, int], ...] = ()  # amendments read back, as text and time
    private: int = 0  # private spans that were replaced with a marker
    message: bytes = b""  # in a conversation, the fingerprint of the message's first part
    is_closed: bool = False  # it may repeat something withdrawn, so none of its text may be stored
