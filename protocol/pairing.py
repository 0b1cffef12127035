"""Pairing: a short code becomes a shared key, by SPAKE2 bound to the inviter's certificate.

The conversation has six steps in a fixed order. Each is made by the method named beside it.

    joiner   Knock    knock        It names the slot, and starts the key exchange.
    inviter  Answer   answer       It finishes the exchange. All that follows is encrypted.
    joiner   Confirm  confirm      It proves that the joiner has the code.
    inviter  Terms    offer_terms  It proves the same, and describes the lane and the role.
    joiner   Request  request      It gives the joiner's key, and spends the invitation.
    inviter  Welcome  reply        It gives the lane's keys and members.

Between the terms and its request, a joiner that was offered the role of admin may send one Compare,
and is answered with a Comparison.

The joiner proves the code first, so each guess costs a try. A joiner may stop after the terms to
ask its user, and start again later, because only a Request spends the invitation.

An invitation is open until it expires, is spent, or has had TRIES wrong guesses. The inviter checks
that at each message. A closed or unknown invitation, a wrong code or another version raises
PairingRefused, and the joiner is told why. A message that is malformed or out of order, or a
Request with an invalid key, raises Rejected.
"""

from collections.abc import Callable
from typing import Annotated, Any
from unicodedata import normalize

from msgspec import Meta, Struct

from protocol.entries import Bytes32, Count
from protocol.errors import InvalidInput, MemlaneError, Rejected
from protocol.facts import Name, Role, is_member_key, printable
from protocol.primitives import (
    Entropy,
    Record,
    decode,
    decoder_for,
    digest,
    encode,
    lock,
    unlock,
)

VERSION = 2
LIFETIME = 600.0
TRIES = 3
ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"  # This is Crockford's base 32, with no I, L, O or U.
# The slot is the public start of a code. It picks the invitation to try.
SLOT_CHARS, SECRET_CHARS = 4, 8
_MISREADINGS = str.maketrans("ILO", "110")

REFUSALS = {
    "unknown": "no invitation has this code: check it, or run `memlane invite` for a new one",
    "wrong": "the code is wrong: check it and try again (three tries are allowed)",
    "expired": "the code has expired: run `memlane invite` on the other device for a new one",
    "spent": "the code was used, or guessed wrongly three times: run `memlane invite` again",
    "failed": "the inviter could not admit this device: see `memlane status` there",
    "version": "the two devices speak different protocols: upgrade memlane on both",
}


MOST_COMPARED = 200_000
Fingerprints = Annotated[list[Bytes32], Meta(max_length=MOST_COMPARED)]


class PairingRefused(MemlaneError):
    def __init__(self, reason: str) -> None:
        super().__init__(REFUSALS.get(reason, "the inviter refused to pair"))
        self.reason = reason


class Knock(Record, tag="knock"):
    version: int
    slot: str
    exchange: bytes


class Answer(Record, tag="answer"):
    exchange: bytes


class Locked(Record, tag="locked"):
    data: bytes


class Refusal(Record, tag="refusal"):
    reason: str


class Confirm(Record, tag="confirm"):
    pass


class Terms(Record, tag="terms"):
    inviter: Name
    member: Bytes32  # This is the inviter's key.
    lane: Bytes32
    lane_name: Name
    role: Role
    shards: Count


class Compare(Record, tag="compare"):
    """Asked before two personal lanes are merged, to learn what each side's forgets would take."""

    forgotten: Fingerprints  # on the joiner
    has_shards: bool  # If not, the inviter's forgets cannot matter, and are not sent.


class Comparison(Record, tag="comparison"):
    forgotten: Fingerprints  # on the inviter
    live: Count  # of the joiner's forgotten shards, how many the inviter has
    shards: Count
    devices: list[Name]


class Request(Record, tag="request"):
    member: Bytes32
    device: Name
    # This is the key that the joiner had, if it has been in this lane before.
    previous: Bytes32 | None


class Welcome(Record, tag="welcome"):
    keys: list[Bytes32]  # A keeper is given no keys.
    # There are no admits if the joiner's previous key is still a member.
    admits: list[tuple[bytes, bytes]]
    members: list[tuple[Bytes32, Name, Role]]


class Invitation(Struct):
    code: str
    terms: Terms
    expires: float
    tries: int = TRIES

    def refusal(self, now: float) -> str | None:
        return "spent" if self.tries <= 0 else "expired" if now >= self.expires else None


_outer = decoder_for(Knock | Answer | Locked | Refusal)
_inner = decoder_for(Confirm | Terms | Compare | Comparison | Request | Welcome)


def new_code(entropy: Entropy) -> str:
    return "".join(ALPHABET[byte % 32] for byte in entropy(SLOT_CHARS + SECRET_CHARS))


def spell_code(code: str) -> str:
    return "-".join(code[start : start + 4] for start in range(0, len(code), 4))


def unspelled(typed: str) -> str:
    """Undo what typing and pasting do to a code: case, look-alikes, spaces, dashes and quotes."""
    return "".join(filter(str.isalnum, normalize("NFKC", typed))).upper().translate(_MISREADINGS)


def read_code(typed: str) -> str:
    code = unspelled(typed)
    if len(code) != SLOT_CHARS + SECRET_CHARS or not set(code) <= set(ALPHABET):
        raise InvalidInput("that is not a pairing code: it has the form XXXX-XXXX-XXXX")
    return code


def read_slot(typed: str) -> str:
    """Return the slot of a code, given the code or the slot alone."""
    return read_code(typed if len(typed.strip()) > SLOT_CHARS else f"{typed}00000000")[:SLOT_CHARS]


class _Party:
    """The encrypted half of the conversation, which both ends run alike."""

    _send_key = _receive_key = b""

    def _finish(self, exchange: Any, theirs: bytes, own: bytes, other: bytes) -> None:
        try:
            shared = exchange.finish(theirs)
        except Exception:  # spake2 has no common base class for a bad element
            raise Rejected("malformed", "the other device sent a bad key exchange") from None
        self._send_key = digest(b"pairing", own, shared)
        self._receive_key = digest(b"pairing", other, shared)

    def _lock(self, message: Record) -> bytes:
        return encode(Locked(lock(self._send_key, message)))

    def _open(self, data: bytes, expected: type[Record] | tuple[type[Record], ...]) -> Any:
        opened = unlock(self._receive_key, _expect(_outer, data, Locked).data)
        if opened is None:
            raise PairingRefused("wrong")
        return _expect(_inner, opened, expected)


class Joiner(_Party):
    def __init__(self, code: str, certificate: bytes, entropy: Entropy) -> None:
        self._slot = code[:SLOT_CHARS]
        self._exchange = _exchange(code, certificate, entropy, is_joiner=True)

    def knock(self) -> bytes:
        return encode(Knock(VERSION, self._slot, self._exchange.start()))

    def confirm(self, answer: bytes) -> bytes:
        theirs = _expect(_outer, answer, Answer).exchange
        self._finish(self._exchange, theirs, b"joiner", b"inviter")
        return self._lock(Confirm())

    def read_terms(self, data: bytes) -> Terms:
        terms: Terms = self._open(data, Terms)
        terms.inviter, terms.lane_name = printable(terms.inviter), printable(terms.lane_name)
        return terms

    def compare(self, asked: Compare) -> bytes:
        return self._lock(asked)

    def read_comparison(self, data: bytes) -> Comparison:
        comparison: Comparison = self._open(data, Comparison)
        comparison.devices = [*map(printable, comparison.devices)]
        return comparison

    def request(self, member: bytes, device: str, previous: bytes | None = None) -> bytes:
        return self._lock(Request(member, device, previous))

    def read_welcome(self, data: bytes) -> Welcome:
        welcome: Welcome = self._open(data, Welcome)
        return welcome


class Inviter(_Party):
    """The inviter's side. On PairingRefused, the caller sends `refusal(error)` and closes."""

    invitation: Invitation
    _has_compared = False

    def __init__(
        self, find: Callable[[str], Invitation | None], certificate: bytes, entropy: Entropy
    ) -> None:
        self._find, self._certificate, self._entropy = find, certificate, entropy

    def answer(self, data: bytes, now: float) -> bytes:
        knock: Knock = _expect(_outer, data, Knock)
        invitation = self._find(knock.slot)
        if knock.version != VERSION or invitation is None:
            raise PairingRefused("unknown" if knock.version == VERSION else "version")
        self.invitation = invitation
        self._check_open(now)
        exchange = _exchange(invitation.code, self._certificate, self._entropy, is_joiner=False)
        answer = encode(Answer(exchange.start()))
        self._finish(exchange, knock.exchange, b"inviter", b"joiner")
        return answer

    def offer_terms(self, confirmation: bytes, now: float) -> bytes:
        self._check_open(now)
        try:
            self._open(confirmation, Confirm)
        except PairingRefused:
            self.invitation.tries -= 1
            raise
        return self._lock(self.invitation.terms)

    def read_request(self, data: bytes, now: float) -> Request | Compare:
        self._check_open(now)
        may_compare = self.invitation.terms.role == Role.ADMIN and not self._has_compared
        request: Request | Compare = self._open(
            data, (Request, Compare) if may_compare else Request
        )
        if isinstance(request, Compare):
            self._has_compared = True
            return request
        if not is_member_key(request.member):
            raise Rejected("malformed", "the joiner's key is not a valid key")
        self.invitation.tries = 0
        return request

    def reply(self, message: Comparison | Welcome) -> bytes:
        return self._lock(message)

    @staticmethod
    def refusal(error: PairingRefused) -> bytes:
        return encode(Refusal(error.reason))

    def _check_open(self, now: float) -> None:
        if reason := self.invitation.refusal(now):
            raise PairingRefused(reason)


def _exchange(code: str, certificate: bytes, entropy: Entropy, is_joiner: bool) -> Any:
    # The package is slow to import, and most runs never pair.
    from spake2 import SPAKE2_A, SPAKE2_B

    side, listener = SPAKE2_A if is_joiner else SPAKE2_B, digest(b"part", certificate)
    return side(code.encode(), idA=b"ml1 joiner", idB=listener, entropy_f=entropy)


def _expect(decoder: Any, data: bytes, expected: type[Record] | tuple[type[Record], ...]) -> Any:
    message = decode(decoder, data, "pairing message")
    if isinstance(message, Refusal):
        raise PairingRefused(message.reason)
    if not isinstance(message, expected):
        raise Rejected("out-of-turn", "a pairing message came out of turn")
    return message
