"""Who belongs to a lane and whose envelopes count: a pure function of its roster facts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from msgspec import Struct

from protocol.envelopes import facts_of, verify_header
from protocol.errors import Rejected
from protocol.facts import Accept, Admit, Create, Fact, Key, Revoke, Role, printable
from protocol.graph import includes

F = TypeVar("F", Create, Admit, Revoke, Accept, Key)
SignedHeader = tuple[bytes, bytes]


class RosterEnvelope(Struct):
    """A stored envelope that holds roster facts, and its place in the graph."""

    number: int  # This is the envelope's arrival number on this node, and serves only for ancestry.
    id: bytes
    author: bytes
    depth: int
    facts: Sequence[Fact]


class Member(Struct, frozen=True):
    key: bytes
    name: str
    role: Role


class Roster:
    """A lane's members, worked out from its roster facts.

    First it finds which revokes count, and so which envelopes are held. Then it follows admits and
    accepts from the lane's `create` onwards, passing over the held envelopes.
    """

    def __init__(self, envelopes: Iterable[RosterEnvelope], ancestry: Callable[[int], int]) -> None:
        """`ancestry` works as `graph.ancestry` does. It is asked only about revokes and keys."""
        self.envelopes = sorted(envelopes, key=lambda envelope: (envelope.depth, envelope.id))
        self.ancestry = ancestry
        self.create = next((f for e, f in self.facts(Create) if e.depth == 0), None)
        self.accepted: set[bytes] = set()
        # For each revoked key, this is the set of envelopes that came before all of its revokes.
        self.spared: dict[bytes, int] = {}
        # This ignores revokes, so it only grows, and every node agrees on what may be stored.
        self.ever_admitted = self._grow()
        self.revokes = self._revokes_that_count()
        self.spared = {key: self._before_all(found) for key, found in self.revokes.items()}
        self.admitted = self._grow() if self.revokes else self.ever_admitted
        self.members = {key: m for key, m in self.admitted.items() if key not in self.revokes}
        self.contested = any(
            envelope.author != member and self.role_of(envelope) is None
            for member, revokes in self.revokes.items()
            for envelope in revokes
        )

    def facts(self, kind: type[F]) -> Iterator[tuple[RosterEnvelope, F]]:
        return ((e, fact) for e in self.envelopes for fact in e.facts if isinstance(fact, kind))

    def role_in(self, author: bytes, number: int, envelope_id: bytes) -> Role | None:
        """Return the role with which an envelope counts, or None if it is held."""
        member = self.admitted.get(author)
        if member is None or member.role < Role.WRITER:
            return None
        return None if self._is_cut_off(author, number, envelope_id) else member.role

    def role_of(self, envelope: RosterEnvelope) -> Role | None:
        return self.role_in(envelope.author, envelope.number, envelope.id)

    def name_of(self, key: bytes) -> str:
        member = self.admitted.get(key) or self.ever_admitted.get(key)
        return member.name if member else key.hex()[:8]

    def without(self, suspect: bytes, victim: bytes) -> "Roster":
        """Return the roster as it would be without what the suspect did against the victim.

        That leaves out the suspect's held envelopes, and those of its revokes that could put the
        victim out: a revoke of the victim, of anyone who admitted it, or of the suspect itself.
        """
        admitters = defaultdict(set)
        for envelope, admit in self.facts(Admit):
            admitters[admit.member].add(envelope.author)
        protected, found = {victim}, {victim}
        while found := {key for member in found for key in admitters[member]} - protected:
            protected |= found
        protected.add(suspect)
        spared = self._before_all(r for r in self.revokes.get(suspect, ()) if r.author != suspect)

        def is_dropped(envelope: RosterEnvelope) -> bool:
            targets = {fact.member for fact in envelope.facts if isinstance(fact, Revoke)}
            held = not includes(spared, envelope.number) and envelope.id not in self.accepted
            return envelope.author == suspect and (held or bool(targets & protected))

        return Roster((e for e in self.envelopes if not is_dropped(e)), self.ancestry)

    def _revokes_that_count(self) -> dict[bytes, list[RosterEnvelope]]:
        """Return the revokes that count, by the revoked member.

        An admin's revoke overrides a member's own, which the member could date as early as it
        liked.
        """
        own, by_admins = defaultdict(list), defaultdict(list)
        for envelope, revoke in self.facts(Revoke):
            if revoke.member == envelope.author:
                own[revoke.member].append(envelope)
            elif (author := self.ever_admitted.get(envelope.author)) and author.role == Role.ADMIN:
                by_admins[revoke.member].append(envelope)
        return {**own, **by_admins}

    def _before_all(self, revokes: Iterable[RosterEnvelope]) -> int:
        common = -1
        for revoke in revokes:
            common &= self.ancestry(revoke.number)
        return common

    def _is_cut_off(self, author: bytes, number: int, envelope_id: bytes) -> bool:
        spared = self.spared.get(author)
        return not (spared is None or includes(spared, number) or envelope_id in self.accepted)

    def _grow(self) -> dict[bytes, Member]:
        """Return everyone admitted. Of two admits of one key, the stronger counts, or else the
        first.
        """
        if self.create is None:
            return {}
        founder = self.envelopes[0].author
        counting = self._admins_envelopes(founder)
        admitted = {founder: Member(founder, printable(self.create.device), Role.ADMIN)}
        for envelope, admit in self.facts(Admit):
            known = admitted.get(admit.member)
            if envelope.id in counting and (known is None or known.role < admit.role):
                admitted[admit.member] = Member(admit.member, printable(admit.device), admit.role)
        return admitted

    def _admins_envelopes(self, founder: bytes) -> set[bytes]:
        """Return the admins' envelopes that count, by following admits and accepts from the
        founder.

        This also fills in `accepted`.
        """
        by_id, by_author = {}, defaultdict(list)
        for envelope in self.envelopes:
            by_id[envelope.id] = envelope
            by_author[envelope.author].append(envelope)
        admins, counting, waiting = {founder}, set(), list(by_author[founder])
        self.accepted = set()
        while waiting:
            envelope = waiting.pop()
            if envelope.id in counting or envelope.author not in admins:
                continue
            if self._is_cut_off(envelope.author, envelope.number, envelope.id):
                continue
            counting.add(envelope.id)
            for fact in envelope.facts:
                if isinstance(fact, Accept):
                    self.accepted.update(fact.envelopes)
                    waiting += (by_id[found] for found in fact.envelopes if found in by_id)
                elif isinstance(fact, Admit) and fact.role == Role.ADMIN:
                    admins.add(fact.member)
                    waiting += by_author.pop(fact.member, ())
        return counting


def recognise(
    key: bytes,
    admits: Sequence[SignedHeader],
    lane: bytes,
    roster: Roster,
    introduced: Sequence[Member] = (),
) -> Member | None:
    """The current member with this key, if there is one.

    `admits` are the headers that admit a newcomer, oldest first. `introduced` are the members
    that the inviter named, for a node that has not yet received the roster itself.
    """
    known = {m.key: m for m in introduced if m.key not in roster.revokes} | roster.members
    for data, signature in admits if key not in known else ():
        try:
            _, header = verify_header(data, signature)
        except Rejected:
            return None
        author = known.get(header.author)
        if header.lane == lane and author and author.role == Role.ADMIN:
            for fact in facts_of(header):
                if isinstance(fact, Admit) and fact.member not in roster.revokes:
                    newcomer = Member(fact.member, printable(fact.device), fact.role)
                    known.setdefault(fact.member, newcomer)
    return known.get(key)
