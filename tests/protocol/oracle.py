"""The roster and merge rules of docs/protocol.md, a second time: plain sets, and no memlane."""

from collections import defaultdict
from contextlib import suppress
from types import SimpleNamespace

from tests.protocol.reference import Refused, h, unbox, unseal

CAPTURE, AMEND, RETRACT, FORGET, VERIFY, MARK, LINK = range(1, 8)
KEEPER, READER, WRITER, ADMIN = range(4)
NO_EXPIRY = 253_370_764_800_000_000


class Lane:
    """What a list of verified envelopes, parents first, amounts to."""

    def __init__(self, envelopes, settled=None, notices=()):
        """`settled` has the ids heard from each settled key. `notices` are verified headers."""
        self.envelopes, self.past, self.depth = envelopes, {}, {}
        for e in envelopes:
            self.past[e.id] = {e.id}.union(*(self.past[parent] for parent in e.parents))
            self.depth[e.id] = max((self.depth[parent] + 1 for parent in e.parents), default=0)
        self.facts = [(e, fact) for e in envelopes for fact in e.facts]
        self.ever = self._ever()
        notices = [e for e in notices if e.id not in self.past]
        self.late = {
            e.id
            for e in (*envelopes, *notices)
            if e.id not in (settled or {}).get(e.author, [e.id])
            and any(fact[0] in ("admit", "revoke", "role") for fact in e.facts)
        }
        self._judge()
        while self.late & self.accepted:
            self.late -= self.accepted
            self._judge()
        self.late_admins = self._standing(envelopes, late=()) - self._standing(envelopes)
        standing = self._standing([*envelopes, *notices])
        noticed = [
            (e.author, fact[1])
            for e in notices
            for fact in e.facts
            if fact[0] == "revoke" and fact[1] != e.author
            if e.author in standing and e.id not in self.late
        ]
        out = {*self.revokes, *(key for _, key in noticed)}
        self.members = {key: self._role(key, None) for key in self.roles if key not in out}
        against = [(e, key) for key in self.revokes for e in self.revokes[key]]
        against += [(e, key) for e, key, role in self.ceilings if role < ADMIN]
        self.contested = any(
            e.author != key and self.role(e) != ADMIN for e, key in against
        ) or any(
            (key, by) in noticed
            or (by in self.ever and (by in self.revokes or by not in self.roles))
            for by, key in noticed
        )

    def role(self, envelope):
        """None if it is held."""
        key = envelope.author
        if key not in self.roles:
            return None
        role = self._role(key, envelope.id)
        if envelope.id in self.accepted:
            best = max([self.roles[key], *(r for _, member, r in self.grants if member == key)])
            role = max(role, min(best, WRITER))
        elif envelope.id in self.late or not all(
            envelope.id in self.past[revoke.id] for revoke in self.revokes.get(key, ())
        ):
            return None
        return role if role >= WRITER else None

    def check_storable(self, envelope):
        if self.envelopes and envelope.lane != self.envelopes[0].id:
            raise Refused("lane")
        if not all(parent in self.past for parent in envelope.parents):
            raise Refused("parents")
        if envelope.parents and self.ever.get(envelope.author, KEEPER) < WRITER:
            raise Refused("author")

    def keys_of(self, seed, member):
        boxes = [
            (f[1], box) for _, f in self.facts if f[0] == "key" for to, box in f[3] if to == member
        ]
        return [key for key_id, box in boxes if (key := unbox(seed, key_id, box))]

    def entries(self, payloads):
        """By shard, in rank order. `payloads` is by envelope id."""
        shards = defaultdict(list)
        for e in sorted(self.envelopes, key=lambda e: (self.depth[e.id], e.id)):
            for place, (entry, payload) in enumerate(zip(e.entries, payloads[e.id], strict=True)):
                kind, shard, generation, sensitivity = entry[:4]
                found = SimpleNamespace(kind=kind, generation=generation, sensitivity=sensitivity)
                found.author, found.role, found.place = e.author, self.role(e), (e.id, place)
                found.header, found.payload, found.rank = entry, payload, len(shards[shard])
                shards[shard].append(found)
        for entries in shards.values():
            graves = [entry for entry in entries if entry.kind == FORGET and entry.role]
            for entry in entries:
                entry.dead = entry.kind != FORGET and any(reaches(g, entry) for g in graves)
        return shards

    def state(self, payloads, keys):
        by_hint = {h("key id", b"", key)[:16]: key for key in keys}
        first_key = by_hint.get(self.facts[0][1][3][:16])
        if first_key is None:
            return {}
        state = {}
        for shard, entries in self.entries(payloads).items():
            for entry in entries:
                entry.said = None
                with suppress(Refused):
                    lane, payload = self.envelopes[0].id, entry.payload or b""
                    entry.said = unseal(lane, by_hint, first_key, entry.header, payload)
            if merged := merge([entry for entry in entries if entry.role and not entry.dead]):
                state[shard] = merged
        return state

    def _role(self, key, identifier):
        ceilings = [
            (e.id, role)
            for e, member, role in self.ceilings
            if member == key and identifier not in self.past[e.id]
        ]
        grants = [(self.past[by], role) for by, member, role in self.grants if member == key]
        return max(
            min([role] + [ceiling for by, ceiling in ceilings if by not in past])
            for past, role in [(set(), self.roles[key]), *grants]
            if identifier not in past
        )

    def _standing(self, envelopes, late=None):
        admins, size = {e.author for e in self.envelopes[:1]}, None
        while size != (size := len(admins)):
            for e in envelopes:
                if e.author in admins and e.id not in (self.late if late is None else late):
                    admins |= {f[1] for f in e.facts if f[0] in ("admit", "role") and f[2] == ADMIN}
        return admins

    def _ever(self):
        admins = self._standing(self.envelopes, late=())
        ever = {e.author: ADMIN for e in self.envelopes[:1]}
        for wanted in ("admit", "role"):
            for e, (tag, key, *rest) in self.facts:
                if tag == wanted and e.author in admins and (tag == "admit" or key in ever):
                    ever[key] = max(rest[0], ever.get(key, KEEPER))
        return ever

    def _judge(self):
        standing = self._standing(self.envelopes)
        facts = [(e, fact) for e, fact in self.facts if e.id not in self.late]
        revokes, self.revokes = [(e, fact[1]) for e, fact in facts if fact[0] == "revoke"], {}
        for key in {key for _, key in revokes}:
            of_key = [e for e, target in revokes if target == key]
            others = [e for e in of_key if e.author != key and e.author in standing]
            if found := others or [e for e in of_key if e.author == key]:
                self.revokes[key] = found
        self.ceilings = [
            (e, *fact[1:])
            for e, fact in facts
            if fact[0] == "role" and e.author in standing and e.author != fact[1]
        ]
        self.roles = {e.author: ADMIN for e in self.envelopes[:1]}
        self.accepted, self.grants, before = set(), set(), None
        while before != (before := (dict(self.roles), set(self.accepted), set(self.grants))):
            for e, (tag, first, *rest) in self.facts:
                if tag not in ("admit", "accept", "role") or self.role(e) != ADMIN:
                    continue
                if tag == "admit":
                    self.roles[first] = max(rest[0], self.roles.get(first, KEEPER))
                elif tag == "accept":
                    self.accepted.update(first)
                elif first != e.author:
                    self.grants.add((e.id, first, rest[0]))


def reaches(verb, entry):
    return verb.generation >= entry.generation and (
        verb.role == ADMIN or verb.author == entry.author
    )


def merge(entries):
    def of(*kinds):
        return [entry for entry in entries if entry.kind in kinds and entry.said]

    def once(found):
        said = [(e.said.operation, e.said.body, e.said.kind, e.said.target) for e in found]
        return [e.said for index, e in enumerate(found) if said.index(said[index]) == index]

    def last(name, among, empty):
        values = [getattr(e.said, name) for e in among if getattr(e.said, name) != empty]
        return values[-1] if values else empty

    captures = of(CAPTURE)
    admin_forgot = any(e.kind == FORGET and e.role == ADMIN for e in entries)
    if not any(capture.role == ADMIN or not admin_forgot for capture in captures):
        return None
    stated = [
        (c.said.estimated, c.said.event_time) for c in captures if c.said.event_time is not None
    ]
    retracts = [
        max((r for r in of(RETRACT) if r.author == author), key=lambda r: (r.generation, r.rank))
        for author in {retract.author for retract in of(RETRACT)}
    ]
    retracted = all(any(reaches(r, capture) for r in retracts) for capture in captures)
    withdrawing = [] if retracted else [r for r in retracts if r.role == WRITER]
    notes = [
        n for n in of(AMEND) if not any(reaches(r, n) and r.rank > n.rank for r in withdrawing)
    ]
    marks = once(of(MARK))
    device = {id(e.said): (e.author, e.said.origin) for e in of(MARK)}
    verdicts = [
        mark.body
        for index, mark in enumerate(marks)
        if not any(
            later.kind == "replaces" and device[id(later)] == device[id(mark)]
            for later in marks[index + 1 :]
        )
    ]
    until = last("valid_until", of(CAPTURE, VERIFY), None)
    return {
        "title": last("title", captures, ""),
        "tags": sorted({tag for capture in captures for tag in capture.said.tags}),
        "body": max(captures, key=lambda c: (c.role, c.said.length, c.rank)).said.body,
        "domain": last("domain", captures, ""),
        "event_time": min(stated)[1] if stated else min(c.said.time for c in captures),
        "sensitivity": min(2, max(e.sensitivity for e in entries if e.kind == CAPTURE)),
        "valid_until": None if until == NO_EXPIRY else until,
        "retracted": retracted,
        "notes": [note.body for note in once(notes)],
        "marks": [verdicts.count("useful"), verdicts.count("wrong")],
        "links": [link.target for link in once(of(LINK))],
    }
