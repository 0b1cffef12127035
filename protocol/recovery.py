"""Recovery: a code that is the seed of an admin, and the conversation in which it is used.

Two secrets derive from the code. The *seed* signs and opens boxes, and no device keeps it. The
*voucher* only seals labels, and the person's own devices keep it. Anyone in a lane knows the public
key and could admit it to a lane of their own, so a new machine takes only a lane with a label.

    caller  Call       It gives a nonce.
    holder  Challenge  So does the holder. The nonces and the certificate make the binding.
    caller  Claim      It signs the binding. Only a node that knows the key can tell whose it is.
    holder  Holdings   It describes each lane that the key may have. A stranger gets an empty list.

The caller may then send one request about one of those lanes. A Census is answered with Counts, and
a Fetch with Pages, of which the last is empty.
"""

from collections.abc import Collection, Iterable
from typing import Annotated, TypeVar

from msgspec import Meta

from protocol import limits
from protocol.entries import Bytes32, Count, Time
from protocol.errors import InvalidInput, Rejected
from protocol.facts import Name, Recovery, Retired, Role
from protocol.messages import Envelopes
from protocol.pairing import ALPHABET, MOST_COMPARED, unspelled
from protocol.primitives import (
    Entropy,
    Identity,
    Record,
    decode,
    decoder_for,
    digest,
    encode,
    lock,
    signed_by,
    unlock,
)
from protocol.roster import Roster, RosterEnvelope

VERSION = 1
SECRET_CHARS, CHECK_CHARS = 28, 4

M = TypeVar("M")
ShardIds = Annotated[list[bytes], Meta(max_length=MOST_COMPARED)]


def new_code(entropy: Entropy) -> str:
    secret = _in_letters(entropy(SECRET_CHARS))
    return secret + _check_of(secret)


class Secret:
    """What a code unlocks. No error repeats what was typed, since errors may be logged."""

    def __init__(self, typed: str) -> None:
        code, length = unspelled(typed), SECRET_CHARS + CHECK_CHARS
        if len(code) != length:
            raise InvalidInput(
                f"that is not a recovery code: it has {len(code)} letters and digits, not {length}"
            )
        secret = code[:SECRET_CHARS]
        if not set(code) <= set(ALPHABET) or code[SECRET_CHARS:] != _check_of(secret):
            raise InvalidInput("the recovery code has a typing mistake: check each character")
        self.identity = Identity(digest(b"code seed", secret.encode()))
        self.voucher = digest(b"voucher", secret.encode())


class Label(Record):
    """What one of the person's devices says of a lane. Other members cannot read or forge it."""

    lane_name: Name
    device: Name  # This is the author's name in the personal lane.
    time: Time


_label_decoder = decoder_for(Label)


def seal_label(voucher: bytes, lane: bytes, author: bytes, label: Label) -> bytes:
    return lock(digest(b"label key", lane + author, voucher), label)


def open_label(voucher: bytes, lane: bytes, author: bytes, sealed: bytes) -> Label | None:
    opened = unlock(digest(b"label key", lane + author, voucher), sealed)
    return None if opened is None else decode(_label_decoder, opened, "label")


def labels_of(roster: Roster, key: bytes) -> dict[bytes, Recovery]:
    """Return the first fact by which each admin has vouched for this recovery key."""
    found: dict[bytes, Recovery] = {}
    for envelope, fact in roster.facts(Recovery):
        if fact.member == key and envelope.author in roster.standing:
            found.setdefault(envelope.author, fact)
    return found


def in_force(roster: Roster) -> list[bytes]:
    return sorted(key for key in roster.recovery_keys if _is_admin(roster, key))


def retired(roster: Roster, distrusted: Collection[bytes] = ()) -> set[bytes]:
    return {
        fact.member
        for envelope, fact in roster.facts(Retired)
        if envelope.author in roster.standing and envelope.author not in distrusted
        if envelope.id not in roster.late
    }


def orphaned_by(roster: Roster, device: bytes) -> list[bytes]:
    """Return the recovery keys that would let someone back into a shared lane, once their last
    device there is no admin. A lane that nobody else can read is not shared."""
    others = {key: member.role for key, member in roster.devices.items() if key != device}
    if all(role == Role.KEEPER for role in others.values()):
        return []
    vouched = {key: labels_of(roster, key) for key in in_force(roster)}
    return [
        key
        for key, labels in vouched.items()
        if device in labels and not any(fact.personal for fact in labels.values())
        if all(others.get(author) != Role.ADMIN for author in labels)
    ]


def before_ousting(roster: Roster, key: bytes) -> tuple[Roster, RosterEnvelope] | None:
    """Return the roster as it last stood with this key in force, and the envelope that ended that.

    A thief may have put the key out, so it keeps its right to what the lane held until then. It
    has none if it was retired, or if a colleague removed it from a shared lane.
    """
    if key in retired(roster):
        return None
    arrived = sorted(roster.envelopes, key=lambda envelope: envelope.number)
    labels, then = labels_of(roster, key), None
    for count, envelope in enumerate(arrived, 1):
        now = Roster(arrived[:count], roster.ancestry, roster.settled)
        if _is_admin(now, key):
            then = now
        elif then:
            is_own = envelope.author in labels or any(fact.personal for fact in labels.values())
            return (then, envelope) if is_own else None
    return None


class Call(Record, tag="recover"):
    version: int
    nonce: Bytes32


class Challenge(Record, tag="challenge"):
    version: int
    nonce: Bytes32


class Claim(Record, tag="claim"):
    tag: Bytes32
    signature: bytes


class Holding(Record):
    """One lane, as its holder tells it. The caller can check only the labels and the boxes."""

    lane: Bytes32
    holder: Bytes32
    labels: list[tuple[Bytes32, bytes]]  # Each is an author and its sealed Label.
    boxes: list[tuple[Bytes32, bytes]]  # Each is a lane key's id, and its box for the caller.
    first_key: Bytes32
    heads: Annotated[list[Bytes32], Meta(min_length=1, max_length=limits.PARENTS)]
    admits: Annotated[list[tuple[bytes, bytes]], Meta(max_length=limits.ADMIT_CHAIN)]
    devices: list[tuple[Bytes32, Name, Role]]
    settled: list[tuple[Bytes32, list[Bytes32]]]
    entries: Count
    superseded: bool  # One of the person's devices has moved on to another lane.
    ousted_by: tuple[Bytes32, Name] | None


class Holdings(Record, tag="holdings"):
    lanes: Annotated[list[Holding], Meta(max_length=limits.LANES)]


class Census(Record, tag="census"):
    """This does for a keeper what pairing's Compare does, by shard ids and headers alone."""

    lane: Bytes32
    forgotten: ShardIds


class Counts(Record, tag="counts"):
    forgotten: ShardIds
    live: Count  # The holder has this many of the shards that the caller has forgotten.
    shards: Count


class Fetch(Record, tag="fetch"):
    """This is for a lane that sync cannot bring, because the key or the holder is out of it."""

    lane: Bytes32


class Page(Record, tag="page"):
    envelopes: Envelopes


_decoder = decoder_for(Call | Challenge | Claim | Holdings | Counts | Page)
_request_decoder = decoder_for(Census | Fetch)


def read(data: bytes, expected: type[M]) -> M:
    message = decode(_decoder, data, "recovery message")
    if not isinstance(message, expected):
        raise Rejected("out-of-turn", "a recovery message came out of turn")
    return message


def read_request(data: bytes) -> Census | Fetch:
    request: Census | Fetch = decode(_request_decoder, data, "recovery request")
    return request


def binding(certificate: bytes, call: Call, challenge: Challenge) -> bytes:
    if call.version != challenge.version:
        raise Rejected("version", "the two devices speak different protocols: upgrade both")
    parts = (certificate, encode(call), encode(challenge))
    return digest(b"binding", b"r" + b"".join(digest(b"part", part) for part in parts))


def claim(identity: Identity, bound: bytes) -> Claim:
    return Claim(digest(b"code tag", bound, identity.public), identity.sign(b"recover", bound))


def claimant(claimed: Claim, bound: bytes, keys: Iterable[bytes]) -> bytes | None:
    """Return the one of these recovery keys that made the claim on this connection."""
    named = (key for key in keys if digest(b"code tag", bound, key) == claimed.tag)
    return next((k for k in named if signed_by(k, b"recover", bound, claimed.signature)), None)


def _is_admin(roster: Roster, key: bytes) -> bool:
    return key in roster.members and roster.members[key].role == Role.ADMIN


def _check_of(secret: str) -> str:
    return _in_letters(digest(b"code check", secret.encode(), size=CHECK_CHARS))


def _in_letters(data: bytes) -> str:
    return "".join(ALPHABET[byte % 32] for byte in data)
