"""Who belongs to a lane and whose envelopes count: a pure function of its roster facts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

from msgspec import Struct

from protocol.envelopes import facts_of, verify_header
from protocol.errors import Rejected
from protocol.facts import (
    Accept,
    Admit,
    Create,
    Fact,
    Forked,
    Key,
    Recovery,
    Retired,
    Revoke,
    Role,
    SetRole,
    Voucher,
    printable,
)
from protocol.graph import includes

F = TypeVar("F", Create, Admit, Revoke, SetRole, Forked, Accept, Key, Recovery, Voucher, Retired)
SignedHeader = tuple[bytes, bytes]
# For each settled key, these are the ids of its envelopes that were heard in time.
Heard = Mapping[bytes, Sequence[bytes]]
NOT_STORED = 2**62  # This stands for the number of an envelope that is yet to be stored.


class RosterEnvelope(Struct):
    """A stored envelope that holds roster facts, and its place in the graph."""

    number: int  # This is the envelope's arrival number on this node, and serves only for ancestry.
    id: bytes
    author: bytes
    depth: int
    facts: Sequence[Fact]
    learned: int = 0

    @property
    def changes_members(self) -> bool:
        return any(isinstance(fact, Admit | Revoke | SetRole) for fact in self.facts)


class Member(Struct, frozen=True):
    key: bytes
    name: str
    role: Role


class Roster:
    """A lane's members, worked out from its roster facts.

    First it finds which revokes and changes of role count, and so which envelopes are held. Then it
    follows admits and accepts from the lane's `create` onwards, passing over the held envelopes.
    """

    def __init__(
        self,
        envelopes: Iterable[RosterEnvelope],
        ancestry: Callable[[int], int],
        settled: Heard | None = None,
        notices: Iterable[RosterEnvelope] = (),
    ) -> None:
        """`ancestry` works as `graph.ancestry` does. `settled` and `notices` are what this node
        knows beside its log: see `protocol.settling` and `protocol.notices`."""
        self.envelopes = sorted(envelopes, key=lambda envelope: (envelope.depth, envelope.id))
        self.ancestry, self.settled = ancestry, settled or {}
        stored = {envelope.id for envelope in self.envelopes}
        self.notices = [notice for notice in notices if notice.id not in stored]
        self.create = next((f for e, f in self.facts(Create) if e.depth == 0), None)
        # This ignores revokes, so it only grows, and every node agrees on what may be stored.
        self.ever_admitted = self._members_by(self._granting(self.envelopes)[1], roles_too=True)
        heard = {(key, found) for key, ids in self.settled.items() for found in ids}
        self.late = {
            e.id
            for e in (*self.envelopes, *self.notices)
            if e.author in self.settled and e.changes_members and (e.author, e.id) not in heard
        }
        self._judge()
        while self.late & self.accepted:
            self.late -= self.accepted
            self._judge()
        # Notices put keys out, but never decide what is held: only the log does that.
        in_time = [notice for notice in self.notices if notice.id not in self.late]
        if in_time:
            self.standing = self._granting([*self._in_time(), *in_time])[0]
        self.noticed = self._by_admins(in_time)
        self.removed = self.revokes.keys() | self.noticed.keys()
        self.members = {
            key: Member(key, member.name, self._role(key, NOT_STORED))
            for key, member in self.admitted.items()
            if key not in self.removed
        }
        # Each of these is a key, and an envelope against it from an admin that is out as well.
        self.contests = [*self._stored_contests(), *self._noticed_contests()]
        self.contested = bool(self.contests)

    def facts(self, kind: type[F]) -> Iterator[tuple[RosterEnvelope, F]]:
        return _facts(self.envelopes, kind)

    @cached_property
    def recovery_keys(self) -> set[bytes]:
        """The keys that were only ever admitted as recovery keys, whether or not they are out."""
        marked = {(e.id, fact.member) for e, fact in self.facts(Recovery)}
        admits = {(e.id, f.member) for e, f in self.facts(Admit) if e.author in self.standing}
        devices = {key for _, key in admits - marked} | {e.author for e in self.envelopes[:1]}
        return {key for _, key in admits} - devices

    @cached_property
    def devices(self) -> dict[bytes, Member]:
        """The members that can be peers."""
        return {key: m for key, m in self.members.items() if key not in self.recovery_keys}

    def role_in(self, author: bytes, number: int, envelope_id: bytes) -> Role | None:
        """Return the role with which an envelope counts, or None if it is held."""
        if author not in self.admitted:
            return None
        role = self._role(author, number)
        if envelope_id in self.accepted:
            granted = [self.admitted[author].role, *(r for _, r in self._grants.get(author, ()))]
            role = max(role, min(max(granted), Role.WRITER))
        elif envelope_id in self.late or not includes(self.spared.get(author, -1), number):
            return None
        return role if role >= Role.WRITER else None

    def role_of(self, envelope: RosterEnvelope) -> Role | None:
        return self.role_in(envelope.author, envelope.number, envelope.id)

    def name_of(self, key: bytes) -> str:
        if member := self.admitted.get(key) or self.ever_admitted.get(key):
            return member.name
        names = (printable(f.device) for _, f in _facts(self.notices, Admit) if f.member == key)
        return next(names, key.hex()[:8])

    def handle_of(self, key: bytes) -> str:
        """Return what a user can type for this key: its name, unless another key has that too."""
        name = self.name_of(key)
        namesakes = sum(self.name_of(other) == name for other in self.ever_admitted)
        return name if namesakes < 2 else key.hex()[:8]

    def with_notices(self, notices: Iterable[RosterEnvelope]) -> "Roster":
        return Roster(self.envelopes, self.ancestry, self.settled, notices)

    def terms_of(self, key: bytes) -> object:
        """Return all that decides the roles of a key's envelopes, but for revokes and accepts."""
        member = self.admitted.get(key)
        changes = (self._grants.get(key), self.role_changes.get(key))
        return member and member.role, changes, self.late if key in self.settled else None

    @property
    def late_revokes(self) -> list[tuple[bytes, RosterEnvelope]]:
        """The members that a former admin revoked too late to count, each with the envelope."""
        return [
            (revoke.member, envelope)
            for envelope, revoke in _facts((*self.envelopes, *self.notices), Revoke)
            if envelope.id in self.late and envelope.author in self.standing
            if revoke.member in self.members and revoke.member != envelope.author
        ]

    def _in_time(self) -> list[RosterEnvelope]:
        return [envelope for envelope in self.envelopes if envelope.id not in self.late]

    def _judge(self) -> None:
        in_time = self._in_time()
        # These keys may revoke. Each maps to the envelope that made it an admin.
        self.standing = self._granting(in_time)[0]
        own = defaultdict(list)
        for envelope, revoke in _facts(in_time, Revoke):
            if revoke.member == envelope.author:
                own[revoke.member].append(envelope)
        # An admin's revoke overrides a member's own, which it could date as early as it liked.
        self.revokes = {**own, **self._by_admins(in_time)}
        # For each revoked key, this is the set of envelopes that came before all of its revokes.
        self.spared = {key: self._before_all(found) for key, found in self.revokes.items()}
        self.role_changes: dict[bytes, list[tuple[RosterEnvelope, Role]]] = {}
        for envelope, change in _facts(in_time, SetRole):
            if envelope.author in self.standing and envelope.author != change.member:
                self.role_changes.setdefault(change.member, []).append((envelope, change.role))
        self._admit()

    def _by_admins(self, envelopes: Iterable[RosterEnvelope]) -> dict[bytes, list[RosterEnvelope]]:
        found: dict[bytes, list[RosterEnvelope]] = {}
        for e, revoke in _facts(envelopes, Revoke):
            if e.author in self.standing and e.author != revoke.member:
                found.setdefault(revoke.member, []).append(e)
        return found

    def _before_all(self, revokes: Iterable[RosterEnvelope]) -> int:
        common = -1
        for revoke in revokes:
            common &= self.ancestry(revoke.number)
        return common

    def _role(self, key: bytes, number: int) -> Role:
        """Return the role that an admitted key has in the envelope with this number.

        A change of role is a ceiling even while it is held, as a revoke would count then. It is a
        grant only once an admin is found to have signed it, and then lifts the ceilings before it.
        """
        admitted = self.admitted[key].role
        if key not in self.role_changes:
            return admitted
        ceilings = [0] * len(Role)  # For each role, this is the set of envelopes that impose it.
        for envelope, role in self.role_changes[key]:
            if not includes(self.ancestry(envelope.number), number):
                ceilings[role] |= 1 << envelope.number
        pasts = [(0, admitted), *((self.ancestry(n), r) for n, r in self._grants.get(key, ()))]
        return max(
            next((role for role in Role if role < granted and ceilings[role] & ~past), granted)
            for past, granted in pasts
            if not includes(past, number)
        )

    def _granting(
        self, envelopes: Sequence[RosterEnvelope]
    ) -> tuple[dict[bytes, RosterEnvelope | None], set[bytes]]:
        """Follow grants of admin from the founder, whatever was revoked. Return each admin with
        the envelope that made it one, and the ids of all their envelopes."""
        if self.create is None:
            return {}, set()
        by_author = defaultdict(list)
        for envelope in envelopes:
            by_author[envelope.author].append(envelope)
        founder = self.envelopes[0].author
        admins: dict[bytes, RosterEnvelope | None] = {founder: None}
        reached = list(by_author[founder])
        for envelope in reached:
            for f in envelope.facts:
                if not isinstance(f, Admit | SetRole) or f.role != Role.ADMIN:
                    continue
                if f.member not in admins:
                    admins[f.member] = envelope
                    reached += by_author[f.member]
        return admins, {envelope.id for envelope in reached}

    def _members_by(self, counting: set[bytes], roles_too: bool = False) -> dict[bytes, Member]:
        """Return everyone whom these envelopes admit. Of two admits of one key, the stronger
        counts, or else the first."""
        if self.create is None:
            return {}
        founder = self.envelopes[0].author
        admitted = {founder: Member(founder, printable(self.create.device), Role.ADMIN)}
        for envelope, admit in self.facts(Admit):
            known = admitted.get(admit.member)
            if envelope.id in counting and (known is None or known.role < admit.role):
                admitted[admit.member] = Member(admit.member, printable(admit.device), admit.role)
        for envelope, change in self.facts(SetRole) if roles_too else ():
            known = admitted.get(change.member)
            if envelope.id in counting and known and known.role < change.role:
                admitted[change.member] = Member(change.member, known.name, change.role)
        return admitted

    def _admit(self) -> None:
        """Fill in `admitted` and `accepted`, by following admins' envelopes from the founder."""
        self.accepted: set[bytes] = set()
        self._grants: dict[bytes, list[tuple[int, Role]]] = {}
        self.admitted = self._members_by(set())
        by_id, by_author = {}, defaultdict(list)
        for envelope in self.envelopes:
            by_id[envelope.id] = envelope
            by_author[envelope.author].append(envelope)
        counting: set[bytes] = set()
        waiting = [envelope for founder in self.admitted for envelope in by_author[founder]]
        while waiting:
            envelope = waiting.pop()
            if envelope.id in counting or self.role_of(envelope) != Role.ADMIN:
                continue
            counting.add(envelope.id)
            for fact in envelope.facts:
                if isinstance(fact, Accept):
                    self.accepted.update(fact.envelopes)
                    waiting += (by_id[found] for found in fact.envelopes if found in by_id)
                elif isinstance(fact, Admit):
                    known = self.admitted.get(fact.member)
                    if known is None or known.role < fact.role:
                        self.admitted[fact.member] = Member(fact.member, "", fact.role)
                        waiting += by_author[fact.member]
                elif isinstance(fact, SetRole) and fact.member != envelope.author:
                    self._grants.setdefault(fact.member, []).append((envelope.number, fact.role))
                    waiting += by_author[fact.member] if fact.role == Role.ADMIN else ()
        self.admitted = self._members_by(counting)

    def _stored_contests(self) -> Iterator[tuple[bytes, RosterEnvelope]]:
        against = [(key, e) for key, found in self.revokes.items() for e in found]
        for key, changes in self.role_changes.items():
            against += [(key, e) for e, role in changes if role < Role.ADMIN]
        return ((key, e) for key, e in against if e.author != key and self.role_of(e) != Role.ADMIN)

    def _noticed_contests(self) -> Iterator[tuple[bytes, RosterEnvelope]]:
        """No stored revoke descends from a notice, so one of its author would hold it."""
        for key, notices in self.noticed.items():
            for notice in notices:
                author = notice.author
                is_mutual = any(other.author == key for other in self.noticed.get(author, ()))
                known = author in self.ever_admitted
                is_out = known and (author in self.revokes or author not in self.admitted)
                if is_mutual or is_out:
                    yield key, notice


def _facts(
    envelopes: Iterable[RosterEnvelope], kind: type[F]
) -> Iterator[tuple[RosterEnvelope, F]]:
    return ((e, fact) for e in envelopes for fact in e.facts if isinstance(fact, kind))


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
    known = {m.key: m for m in introduced if m.key not in roster.removed} | roster.members
    for data, signature in admits if key not in known else ():
        try:
            _, header = verify_header(data, signature)
        except Rejected:
            return None
        author = known.get(header.author)
        if header.lane == lane and author and author.role == Role.ADMIN:
            for fact in facts_of(header):
                if isinstance(fact, Admit) and fact.member not in roster.removed:
                    newcomer = Member(fact.member, printable(fact.device), fact.role)
                    known.setdefault(fact.member, newcomer)
    return known.get(key)
