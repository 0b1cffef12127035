"""Notices: revokes that travel without the envelopes before them.

Two nodes that do not count each other as members sync nothing. They still have to hear of each
other's revokes, or a thief who was quicker would stay in, and a removed device would never find
out. So the signed header of a revoke is sent on its own, with the admits that lead to its author.
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from protocol import limits
from protocol.envelopes import envelope_id, facts_of, read_header, verify_header
from protocol.errors import Rejected
from protocol.facts import Admit, Revoke, Role, SetRole
from protocol.roster import NOT_STORED, Roster, RosterEnvelope, SignedHeader


class Notice(Struct):
    header: bytes
    signature: bytes
    learned: int

    def read(self) -> RosterEnvelope:
        header = read_header(self.header)
        found = (envelope_id(self.header), header.author, 0, facts_of(header))
        return RosterEnvelope(NOT_STORED, *found, self.learned)


def to_tell(roster: Roster, speaker: bytes, listener: bytes | None) -> list[RosterEnvelope]:
    """Return the revokes that sync may never bring to a peer, each after its author's admits.

    `listener` is the peer's key, if it has proved one that is not a member's.
    """
    stored = [(key, e) for key, found in roster.revokes.items() for e in found if e.author != key]
    stored.sort(key=lambda pair: -pair[1].number)
    shut_out = {listener, *(e.author for e in admits_of(roster, listener))} if listener else ()
    noticed = [(key, e) for key, found in roster.noticed.items() for e in found]
    revokes = [
        *(e for key, e in (*stored, *noticed) if key in shut_out),
        *(e for _, e in noticed),
        *(e for _, e in stored if e.author == speaker or roster.contested),
    ]
    chains = ([*admits_of(roster, e.author), e] for e in revokes[: limits.NOTICES])
    return list({e.id: e for chain in chains for e in chain}.values())


def worth_keeping(
    headers: Sequence[SignedHeader], lane: bytes, roster: Roster, now: int
) -> list[Notice]:
    """Return the revokes that are news to this roster, and the admits that they rest on.

    One revoke of each member is enough, which bounds what anyone can make a node keep.
    """
    known = {envelope.id for envelope in (*roster.envelopes, *roster.notices)}
    unknown = (pair for pair in headers if envelope_id(pair[0]) not in known)
    offered = {envelope_id(n.header): n for n in _signed(list(unknown), lane, now)}
    if not offered or roster.create is None:
        return []
    heard = roster.with_notices([*roster.notices, *(n.read() for n in offered.values())])
    news = [found[0] for key, found in heard.noticed.items() if key in roster.members]
    reported = {key for key, _ in roster.late_revokes}
    late = {key: e for key, e in heard.late_revokes if key not in reported}
    chains = ([*admits_of(heard, e.author), e] for e in (*news, *late.values()))
    wanted = {e.id for chain in chains for e in chain}
    return [notice for identifier, notice in offered.items() if identifier in wanted]


def _signed(headers: Sequence[SignedHeader], lane: bytes, now: int) -> Iterator[Notice]:
    for data, signature in headers:
        try:
            _, header = verify_header(data, signature)
        except Rejected:
            continue
        is_about_members = any(isinstance(f, Admit | Revoke | SetRole) for f in facts_of(header))
        if header.lane == lane and is_about_members:
            yield Notice(data, signature, now)


def admits_of(roster: Roster, key: bytes) -> list[RosterEnvelope]:
    """Return the envelopes by which a key came to be an admin, or else a member, oldest first."""
    chain: list[RosterEnvelope] = []
    if key not in roster.standing:
        admits = (e for e, f in roster.facts(Admit) if f.member == key and f.role < Role.ADMIN)
        if first := next(admits, None):
            chain, key = [first], first.author
    while (grant := roster.standing.get(key)) and len(chain) < limits.ADMIT_CHAIN:
        chain.append(grant)
        key = grant.author
    return chain[::-1]
