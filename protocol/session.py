"""One connection between two nodes: the handshake, then a channel for each lane they share.

The caller passes each message to `receive`. It calls `poll` after each one, after any lane changes,
and at `deadline`, and sends what that returns. The states, and what moves a session on:

    greeting  Each side sends Hello. The two hellos and the listener's TLS certificate
              are hashed into a binding for each side.                            -> claiming
    claiming  The dialler sends Claims, with a proof of membership for each of its
              lanes. The listener sends its own only if one of those is good.
              The peer proves to be a member of a lane that this node has.        -> trusted
              The peer's Claims prove no such thing.                              -> ended
    trusted   Each shared lane runs a Channel. A lane joined later is claimed then.
              The peer is revoked from a shared lane, or this node leaves one.    -> ended
    ended     The caller sends what `poll` returned, and closes the connection.

A proof signs the binding, so it is useless on any other connection, and to a relay that ends TLS.
Lanes are named by tags that derive from the binding, so a stranger learns no lane's id. Nothing of
a lane is sent or stored unless the peer is a member by the roster of that moment.

Revokes are the exception. Each claim and each refusal goes with notices, which anyone who knows the
lane's id may send and read: see `protocol.notices`.

These raise Rejected: a first message that is not Hello, a second Hello, another protocol version, a
wrong proof, more than `limits.LANES` claims, and a message about a lane with no proof.
"""

from collections.abc import Mapping, Sequence
from enum import Enum

from protocol import limits
from protocol.channel import Channel
from protocol.envelopes import Verified
from protocol.errors import Rejected
from protocol.messages import (
    Ask,
    Claims,
    Hello,
    LaneMessage,
    Notices,
    Presence,
    Proof,
    Whereabouts,
    read_message,
)
from protocol.primitives import (
    decode,
    decoder_for,
    digest,
    encode,
    lock,
    signed_by,
    unlock,
)
from protocol.replica import Replica
from protocol.roster import Member, Roster, recognise

_proof_decoder = decoder_for(Proof)
_notices_decoder = decoder_for(Notices)


class Side(Enum):
    DIALLER = b"d"
    LISTENER = b"l"


class SharedLane:
    """One of this node's lanes, and what the peer has proved about it."""

    def __init__(self, replica: Replica, own_binding: bytes, peer_binding: bytes) -> None:
        self.replica = replica
        self._own_binding, self._peer_binding = own_binding, peer_binding
        self.own_tag = digest(b"lane tag", own_binding, replica.id)
        self.peer_tag = digest(b"lane tag", peer_binding, replica.id)
        self.claimed = False
        self.refused_us = False
        self.member: Member | None = None
        self.channel: Channel | None = None
        self.to_tell: Whereabouts | None = None  # The caller sets this, and `poll` sends it once.
        self.heard: Whereabouts | None = None
        self._sent: Whereabouts | None = None
        self._proof: Proof | None = None
        self._judged_by: Roster | None = None
        self._told: set[bytes] | None = None  # These are the notices that the peer was last sent.

    @property
    def is_syncing(self) -> bool:
        return bool(self.member and self.channel and self.channel.giver.confirmed is not None)

    def claim(self, presence: Presence) -> tuple[bytes, bytes]:
        self.claimed = True
        identity, lane = self.replica.identity, self.replica.id
        signature = identity.sign(b"member", self._own_binding + lane)
        admits = list(self.replica.admits[-limits.ADMIT_CHAIN :])
        proof = Proof(identity.public, signature, admits, presence)
        return self.own_tag, lock(digest(b"proof key", self._own_binding, lane), proof)

    def notices(self, is_refusal: bool) -> tuple[bytes, bytes] | None:
        """Return the notices that are due. A member gets later revokes by sync, unless this node
        has them only as notices itself."""
        replica = self.replica
        unstored = {notice.id for notice in replica.roster.notices}
        if not is_refusal and self._told is not None and unstored <= self._told:
            return None
        self._told = unstored
        headers = replica.notices_for(self._proof.member if is_refusal and self._proof else None)
        key = digest(b"notice key", self._own_binding, replica.id)
        return (self.own_tag, lock(key, headers)) if headers else None

    def whereabouts(self) -> list[Whereabouts]:
        due = self.to_tell
        if due is None or due == self._sent or not self.is_syncing:
            return []
        self._sent = due
        return [due]

    def hear(self, locked: bytes) -> None:
        opened = unlock(digest(b"notice key", self._peer_binding, self.replica.id), locked)
        self.replica.hear(decode(_notices_decoder, opened or b"", "notice"))

    def check(self, locked: bytes) -> Proof:
        lane = self.replica.id
        opened = unlock(digest(b"proof key", self._peer_binding, lane), locked)
        proof: Proof = decode(_proof_decoder, opened or b"", "proof of membership")
        if not signed_by(proof.member, b"member", self._peer_binding + lane, proof.signature):
            raise Rejected("signature", "the peer's proof of membership is wrong")
        self._proof, self.channel = proof, Channel(self.replica, self.own_tag, proof.member)
        return proof

    def judge(self) -> Member | None:
        replica, proof = self.replica, self._proof
        if proof and self._judged_by is not replica.roster:
            self._judged_by = roster = replica.roster
            self.member = recognise(
                proof.member, proof.admits, replica.id, roster, replica.introduced
            )
        return self.member


class Session:
    def __init__(
        self,
        side: Side,
        certificate: bytes,
        hello: Hello,
        replicas: Mapping[bytes, Replica],
        presence: Presence | None = None,
    ) -> None:
        """`certificate` is the listener's, in DER, as TLS itself reports it."""
        self.side = side
        self.peer: Hello | None = None
        self.peer_presence: Presence | None = None  # This comes with the peer's first proof.
        self._presence = presence or Presence()
        self.lanes: dict[bytes, SharedLane] = {}
        # This says why the connection should close, once everything has been sent.
        self.ended: str | None = None
        # This is true once the peer has been a member of some lane on this connection.
        self.trusted = False
        self._certificate, self._replicas = certificate, replicas
        self._hello = encode(hello)
        self.dialler_nonce = hello.nonce
        self._outbox = [self._hello]
        self._bindings = (b"", b"")
        self._proofs: dict[bytes, bytes] = {}
        self._refusals: list[SharedLane] = []
        self._heard_claims = self._sent_claims = False

    @property
    def deadline(self) -> float | None:
        channels = [lane.channel for lane in self.lanes.values() if lane.member and lane.channel]
        times = [t for c in channels for t in (c.giver.deadline, c.taker.deadline) if t is not None]
        return min(times, default=None)

    @property
    def is_stranger(self) -> bool:
        return self._heard_claims and not self.trusted

    def receive(self, data: bytes, now: float, verified: Sequence[Verified] = ()) -> None:
        """`verified` is what `verify_ahead` made of the same data, if the caller has run it."""
        message = read_message(data)
        if isinstance(message, Hello) != (self.peer is None):
            raise Rejected("out-of-turn", "the peer did not start with exactly one hello")
        if isinstance(message, Hello):
            self._on_hello(message, data)
        elif isinstance(message, Claims):
            self._on_claims(message)
        else:
            self._on_lane_message(message, now, verified)

    def poll(self, now: float) -> list[bytes]:
        messages, self._outbox = self._outbox, []
        if self.peer is None or (self.ended and not self._refusals):
            return messages
        self._review()
        if claims := self._claims():
            messages.append(encode(claims))
        if self.is_stranger:
            self.ended = "it shares no lane with this device"
        for lane in self.lanes.values():
            if lane.member and lane.channel and not self.ended:
                messages += map(encode, [*lane.channel.poll(now), *lane.whereabouts()])
        return messages

    def close(self) -> None:
        self.ended = self.ended or "closed"
        for lane in self.lanes.values():
            if lane.channel:
                lane.channel.taker.close()

    def _on_hello(self, hello: Hello, data: bytes) -> None:
        self.peer = hello
        if self.side is Side.LISTENER:
            self.dialler_nonce = hello.nonce
        hellos = (self._hello, data) if self.side is Side.DIALLER else (data, self._hello)
        transcript = b"".join(digest(b"part", part) for part in (self._certificate, *hellos))
        dialler, listener = (digest(b"binding", side.value + transcript) for side in Side)
        self._bindings = (dialler, listener) if self.side is Side.DIALLER else (listener, dialler)

    def _on_claims(self, claims: Claims) -> None:
        self._heard_claims = True
        self._proofs.update(claims.proofs)
        if len(self._proofs) > limits.LANES:
            raise Rejected("too-large", f"the peer claimed more than {limits.LANES} lanes")
        self._follow_lanes()
        notices = dict(claims.notices)
        for lane in self.lanes.values():
            lane.refused_us |= lane.peer_tag in claims.refused
            if lane.peer_tag in notices:
                lane.hear(notices[lane.peer_tag])
        self._review()

    def _on_lane_message(
        self, message: LaneMessage | Whereabouts, now: float, verified: Sequence[Verified]
    ) -> None:
        self._review()
        lane = next((lane for lane in self.lanes.values() if lane.peer_tag == message.lane), None)
        if self.ended:
            return
        if lane is None or lane.channel is None:
            raise Rejected("stranger", "the peer spoke of a lane without proving membership")
        if isinstance(message, Whereabouts):
            lane.heard = message
        # The peer may know of its admit before this node does: its first Ask waits until then.
        elif lane.member or isinstance(message, Ask):
            lane.channel.receive(message, now, verified)

    def _follow_lanes(self) -> None:
        for lane_id, lane in list(self.lanes.items()):
            if self._replicas.get(lane_id) is not lane.replica:
                del self.lanes[lane_id]
                self.ended = "this device left a lane" if lane.channel else self.ended
        for lane_id, replica in self._replicas.items():
            if lane_id not in self.lanes:
                self.lanes[lane_id] = SharedLane(replica, *self._bindings)

    def _review(self) -> None:
        """Keep up with this node's lanes, and judge the peer by their present rosters."""
        self._follow_lanes()
        for lane in self.lanes.values():
            if lane.channel is None and lane.peer_tag in self._proofs:
                proof = lane.check(self._proofs.pop(lane.peer_tag))
                self.peer_presence = self.peer_presence or proof.presence
                if not lane.judge():
                    lane.replica.note_told(proof.member)
                    self._refusals.append(lane)
            was_member = lane.member
            if lane.judge():
                self.trusted = True
            elif was_member:
                self.ended = "it is no longer a member"
                self._refusals.append(lane)

    def _claims(self) -> Claims | None:
        """Return the claims that are due, if any.

        The dialler speaks first. A listener tells a stranger nothing, not even how many lanes it
        has.
        """
        if self.side is Side.LISTENER and not self._heard_claims:
            return None
        speaks = self.side is Side.DIALLER or self.trusted
        lanes = list(self.lanes.values()) if speaks else []
        proofs = [lane.claim(self._presence) for lane in lanes if not lane.claimed]
        refused, self._refusals = self._refusals, []
        due = (lane.notices(lane in refused) for lane in dict.fromkeys([*refused, *lanes]))
        notices, room = [], limits.STRANGER_BYTES // 4
        for tag, locked in filter(None, due):
            if len(locked) <= room:
                notices.append((tag, locked))
                room -= len(locked)
        if self._sent_claims and not (proofs or refused or notices):
            return None
        self._sent_claims = True
        return Claims(proofs, [lane.own_tag for lane in refused], notices)
