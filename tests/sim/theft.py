"""One seed's theft: honest devices work, and then several hostile keys sign whatever they like.

Each of the four acts starts from a copy of the same honest lane, and checks one rule.
"""

import random
from collections import Counter
from contextlib import suppress
from unittest.mock import patch

from msgspec import structs

from lanes.log import erasure, past
from lanes.log.schema import last_envelope
from protocol.entries import Content, Kind, Sensitivity
from protocol.errors import Rejected
from protocol.facts import Accept, Admit, Revoke, Role, SetRole
from protocol.primitives import Identity, encode
from protocol.sealing import Plain, seal, shard_id
from tests.sim.node import DAY, Node, fingerprint
from tests.sim.nonsense import Liar, signed
from tests.sim.promises import expect
from tests.sim.wire import sync

NAMES = [f"shard {number}" for number in range(8)]


def by_title(node):
    """Ids and links differ from one lane to the next."""
    return {shard["title"]: shard | {"links": None} for shard in node.state().values()}


class Theft:
    def __init__(self, seed):
        self.random = rng = random.Random(f"theft {seed}")
        founder = Node.founder("founder", seed)
        second = founder.invite("second", Role.ADMIN)
        second.take(founder)
        third = rng.choice([founder, second]).invite("third", rng.choice(list(Role)))
        self.nodes = [*rng.sample([founder, second], 2), third]
        self.level(self.nodes)
        for name in NAMES[:6]:
            node = rng.choice(self.nodes[:2])
            node.capture(name, tags=[node.name], sensitivity=rng.choice([0, 0, 1]))
            if rng.random() < 0.3:
                node.annotate(name, Kind.AMEND, body="an honest note")
        self.level(self.nodes)
        self.reached = Counter()

    def run(self):
        with patch.object(erasure, "DAILY_ALLOWANCE", self.random.choice([0, 0, 2])):
            for act in (self.recover, self.contest, self.come_back, self.find_out):
                act(*(node.clone(node.name) for node in self.nodes))
        return self.reached

    @staticmethod
    def level(nodes):
        for node in (*nodes, *nodes):
            node.take(*(other for other in nodes if other.lane.end))

    def meet(self, *pair):
        wire = sync(*self.random.sample(pair, 2))
        expect(not wire.error, "honest nodes do not refuse each other", wire.error)

    def attack(self, thief, victim, rounds):
        """Sign with the stolen key and with keys that it makes, and yield after each envelope."""
        rng, lane, keys = self.random, thief.lane, [thief.lane.identity]
        for _ in range(rounds):
            author, ids, facts, sealed = rng.choice(keys), thief.ids(), [], []
            target = rng.choice([victim.key, *lane.roster.ever_admitted])
            move = rng.randrange(8)
            if move == 0:
                keys.append(Identity(rng.randbytes(32)))
                facts = [Admit(keys[-1].public, Role.ADMIN, "a second key")]
            elif move < 4:
                role = rng.choice(list(Role))
                harms = [Revoke(target), Revoke(author.public), SetRole(target, role)]
                facts = rng.sample([*harms, Admit(target, role, "again"), Accept(ids)], move)
            else:
                entries = [self.harm(lane, name) for name in rng.sample(NAMES, 3)]
                sealed = seal(lane.id, next(iter(lane.keys.values())), entries, rng.randbytes)
            parents = rng.choice([[*lane.heads.values()], [rng.choice(ids)]])
            clear = [list(structs.astuple(entry)) for entry, _ in sealed]
            header = [1, lane.id, author.public, parents, [*map(encode, facts)], clear]
            envelope = signed(author, header, [payload for _, payload in sealed])
            if rng.random() < 0.1:
                envelope = Liar(thief, NAMES, rng).envelope()
            with suppress(Rejected):
                lane.receive([envelope])
                yield

    def harm(self, lane, name):
        rng = self.random
        kind = rng.choice([Kind.CAPTURE, Kind.CAPTURE, Kind.RETRACT, Kind.FORGET, Kind.VERIFY])
        content = Content(fingerprint=fingerprint(name), body="junk", length=999, valid_until=1)
        place = (shard_id(lane.id_key, content.fingerprint), rng.choice([0, 65535, 2**32 - 1]))
        return Plain(kind, *place, rng.choice(list(Sensitivity)), "junk", (), content)

    def recover(self, owner, thief, third):
        """Rule 1."""
        rng, before, until = self.random, by_title(owner), last_envelope(owner.db)
        rows = {name: owner.shard(name).capture.row for name in before}
        revoke_at = rng.randrange(16)
        for step, _ in enumerate(self.attack(thief, owner, rng.randint(4, 14))):
            if step == revoke_at:
                owner.revoke(thief)
            owner.take(thief)
            owner.erase()
        owner.revoke(thief)
        owner.erase()

        def kept():
            query = "SELECT payload FROM entry WHERE row = ?"
            return {n for n, row in rows.items() if owner.db.execute(query, (row,)).fetchone()[0]}

        left = kept()
        expect(len(before) - len(left) <= erasure.DAILY_ALLOWANCE, "the brake holds")
        owner.clock += rng.choice([-400, 0, 8, 400]) * DAY
        owner.restart()
        owner.erase()
        expect(kept() == left, "the brake holds")
        expected = {name: before[name] for name in left}
        self.reached["thefts that hid or changed shards"] += by_title(owner) != before
        for without, moment in (([], until), ([thief.key], until), ([thief.key], None)):
            forker = owner.clone("forker")
            forker.fork(without, moment)
            found = by_title(forker)
            if moment is None:  # The thief may have added shards, notes and marks.
                found = {
                    name: shard | {"notes": expected[name]["notes"], "marks": [0, 0]}
                    for name, shard in found.items()
                    if name in expected and set(expected[name]["notes"]) <= set(shard["notes"])
                }
            expect(found == expected, "a fork gets back every shard", bool(without), moment)
            self.reached["forks"] += 1
        if suggested := past.suggest(owner.db, owner.lane):
            expect(suggested.until >= until, "the suggested moment keeps honest work")

    def contest(self, owner, thief, third):
        """Rule 2. Each has written what the other lacks, so neither revoke can simply be stored."""
        rng = self.random
        for node, other in ((owner, thief), (thief, owner)):
            node.capture(f"by {node.name}")
            node.revoke(other)
        for node in (*rng.sample([owner, thief], 2), owner):
            third.clock += rng.randrange(3) * DAY
            self.meet(node, third)
        for node in (owner, third):
            node.restart()
            roster = node.lane.roster
            both_out = roster.members.keys() == {third.key}
            expect(both_out and roster.contested, "a revoke is always heard", node.name)

    def come_back(self, owner, thief, third):
        """Rule 3. A device that joins afterwards gets the old revoke and the attack together."""
        owner.revoke(thief)
        self.meet(owner, third)
        nodes = (owner, third)

        def view(node):
            """A thief can hand its old keys to a keeper, as it can to anyone."""
            return node.lane.role and node.state(), node.lane.roster.members

        before = [view(node) for node in nodes]
        for node in nodes:
            node.clock += 8 * DAY
        for _ in self.attack(thief, owner, 8):
            self.random.choice(nodes).take(thief)
            self.reached["late envelopes"] += 1
        thief.lane.state(Revoke(owner.key))
        for pair in ((thief, third), (owner, third), (thief, owner)):
            self.meet(*pair)
        for node, was in zip(nodes, before, strict=True):
            node.restart()
            node.erase()
            is_unmoved = view(node) == was and not node.lane.roster.contested
            expect(is_unmoved, "an old key can do nothing")
        newcomer = owner.invite("newcomer", Role.READER)
        self.meet(newcomer, owner)
        agrees = newcomer.lane.roster.members == owner.lane.roster.members
        expect(agrees and newcomer.state() == owner.state(), "a newcomer agrees with its inviter")

    def find_out(self, owner, gone, third):
        """Rule 4. The device is off, and may never have heard of the admin that revokes it."""
        revoker = owner
        for number in range(self.random.randrange(3)):
            inviter, revoker = revoker, revoker.invite(f"new {number}", Role.ADMIN)
            revoker.take(inviter)
        revoker.capture("not for the removed")
        revoker.revoke(gone)
        third.take(revoker)
        end, gone.clock = gone.lane.end, gone.clock + self.random.randrange(100) * DAY
        self.meet(gone, third)
        gone.restart()
        expect(gone.lane.role_name == "removed", "a revoked device finds out")
        expect(gone.lane.end == end, "a removed member is sent nothing")
