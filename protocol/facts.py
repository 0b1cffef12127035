"""Roster facts: who belongs to a lane, and the lane keys sealed to them."""

from enum import IntEnum
from typing import Annotated

from msgspec import Meta
from nacl import bindings as sodium

from protocol import limits
from protocol.entries import Bytes32
from protocol.errors import Rejected
from protocol.primitives import Record, decode, decoder_for

Name = Annotated[str, Meta(min_length=1, max_length=limits.NAME_CHARS)]


class Role(IntEnum):
    """The roles are ordered, so that each may do all that the one before it may."""

    KEEPER = 0
    READER = 1
    WRITER = 2
    ADMIN = 3


class Create(Record, tag="create"):
    lane_name: Name
    device: Name
    first_key: Bytes32  # This is the id of the key from which the lane's shard ids always derive.


class Admit(Record, tag="admit"):
    member: Bytes32
    role: Role
    device: Name


class Revoke(Record, tag="revoke"):
    member: Bytes32


class SetRole(Record, tag="role"):
    """Changes a member's role for all of its envelopes that this one does not descend from."""

    member: Bytes32
    role: Role


class Settled(Record, tag="settled"):
    """Goes with an admit, and only that newcomer believes it. See `protocol.settling`."""

    keys: list[tuple[Bytes32, list[Bytes32]]]


class Forked(Record, tag="forked"):
    """The author now writes to a fork of this lane. This informs users, and has no other effect."""

    without: Annotated[list[Bytes32], Meta(max_length=limits.FACTS)]


class Recovery(Record, tag="recovery"):
    """The member is no device, but the recovery key of the author's owner. It goes with the key's
    admit, and each of the owner's devices repeats it. See `protocol.recovery`."""

    member: Bytes32
    personal: bool
    label: Annotated[bytes, Meta(max_length=limits.KIB)]


class Voucher(Record, tag="voucher"):
    """Hands a recovery key's voucher to the admins of a personal lane."""

    member: Bytes32
    key_id: Bytes32
    boxes: list[tuple[Bytes32, bytes]]


class Retired(Record, tag="retired"):
    """Goes with the revoke of a recovery key, which then has no right even to the lane's past."""

    member: Bytes32


class Accept(Record, tag="accept"):
    envelopes: list[Bytes32]


class Key(Record, tag="key"):
    key_id: Bytes32
    fresh: bool  # A fresh key was made for this fact. Any other is being passed on.
    boxes: list[tuple[Bytes32, bytes]]  # Each box is a member and the key sealed to it.


Fact = (
    Create
    | Admit
    | Revoke
    | SetRole
    | Settled
    | Forked
    | Accept
    | Key
    | Recovery
    | Voucher
    | Retired
)
_decoder = decoder_for(Fact)


def read_fact(data: bytes) -> Fact | None:
    """Return None for a fact that is unknown or malformed. It is stored, but has no effect."""
    try:
        fact: Fact = decode(_decoder, data, "fact")
    except Rejected:
        return None
    if isinstance(fact, Admit) and not is_member_key(fact.member):
        return None
    return fact


def printable(name: str) -> str:
    """Replace unprintable characters, because names reach terminals and prompts.

    A name is cleaned rather than refused, so that it never decides whether a fact counts.
    """
    if name.isprintable():
        return name
    return "".join(char if char.isprintable() else "\ufffd" for char in name)


def is_member_key(public: bytes) -> bool:
    """Return whether the key is a point on the curve. Nothing can be sealed to any other."""
    return sodium.crypto_core_ed25519_is_valid_point(public)
