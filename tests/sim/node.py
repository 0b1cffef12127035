"""A node's real log, in memory, with a clock and randomness that a seed replays."""

import random
from hashlib import blake2b

from lanes.intake.drafts import Prepared
from lanes.log import entering, members
from lanes.log.keys import KeyFile
from lanes.log.lane import World
from lanes.log.lanes import PERSONAL, Log
from lanes.log.membership import Membership
from lanes.log.schema import connect_log
from lanes.shards import absorbing, forgetting, writing
from lanes.system.database import column
from protocol.entries import Content, Sensitivity
from protocol.merge import merge
from protocol.pairing import Terms
from protocol.primitives import Identity

DAY = 86_400_000_000
START = 20_000 * DAY


class PowerCut(Exception):
    pass


def fingerprint(name):
    return blake2b(name.encode(), digest_size=32).digest()


def prepared(name, body=None, tags=(), sensitivity=Sensitivity.NORMAL, **fields):
    """A shard whose identity and title are `name`."""
    body = body or f"body of {name}"
    content = Content(fingerprint=fingerprint(name), body=body, length=len(body), **fields)
    return Prepared(name, tuple(tags), sensitivity, content, 0)


class Node:
    def __init__(self, name, seed=0, path=":memory:"):
        self.name, self.random = name, random.Random(f"{name} {seed}")
        self.clock = START
        self.fuse = None  # readings of the clock left before the power is cut
        self.db, self.key_file = connect_log(path), KeyFile(None)
        self.lane_id = None
        self.restart()

    @classmethod
    def founder(cls, name, seed=0, lane="team", **options):
        node = cls(name, seed, **options)
        node.lane_id = node.log.create(lane, name).id
        return node

    @property
    def lane(self):
        return self.log.lanes[self.lane_id]

    @property
    def key(self):
        return self.lane.identity.public

    def restart(self):
        self.fuse = None
        self.log = Log(self.db, self.key_file, World(self._now, self.random.randbytes))

    def snapshot(self):
        copy = connect_log(":memory:")
        self.db.backup(copy)
        return copy, self.key_file.keys, self.lane_id

    def restore(self, snapshot):
        db, self.key_file.keys, self.lane_id = snapshot
        db.backup(self.db)
        self.restart()

    def clone(self, name):
        twin = Node(name, self.random.random())
        twin.restore((self.db, self.key_file.keys, self.lane_id))
        return twin

    def invite(self, joiner, role):
        """Pairing without the key exchange. Nothing has been synced when this returns."""
        joiner = Node(joiner, self.random.random()) if isinstance(joiner, str) else joiner
        seed, lane = joiner.random.randbytes(32), self.lane
        welcome = members.admit(lane, Identity(seed).public, joiner.name, role)
        terms = Terms(self.name, self.key, lane.id, lane.name, role, 0)
        joiner.lane_id = entering.enter(joiner.log, terms, seed, welcome).id
        return joiner

    def watch(self, lane_id, keys):
        """Hold a lane and its keys without being a member."""
        self.lane_id = self.log.enter(Membership(lane_id, "watched", bytes(32), keys=keys)).id

    def capture(self, *names, revive=False, **fields):
        shards = [prepared(name, **fields) for name in names]
        return [captured.status for captured in writing.capture(self.lane, shards, revive)]

    def trail(self, name):
        identifier = writing.id_in(self.lane, fingerprint(name))
        return writing.trails_of(self.lane, [identifier]).get(identifier)

    def shard(self, name):
        trail = self.trail(name)
        return trail and merge(trail.entries)

    def annotate(self, name, kind, /, **fields):
        trail = self.trail(name)
        entry = writing.annotation(trail, merge(trail.entries), kind, Content(**fields))
        writing.write_new(self.lane, [entry])

    def forget(self, *names):
        return forgetting.forget(self.lane, [self.trail(name) for name in names])

    def revoke(self, other):
        members.revoke(self.lane, other.key)

    def accept_all(self):
        members.accept(self.lane, self.held())

    def held(self):
        query = "SELECT id FROM held JOIN envelope ON number = envelope WHERE held.lane = ?"
        return column(self.db, query, self.lane.number)

    def erase(self):
        while rows := self.log.due_rows(500):
            self.log.erase(rows)

    def finish_copying(self):
        row = 0
        while row is not None:
            row = absorbing.absorb_some(self.log, self.lane, row)

    def set_role(self, other, role):
        members.set_role(self.lane, other.key, role)

    def fork(self, without=None, until=None):
        """`without` is a node or a list of keys."""
        keys = [without.key] if isinstance(without, Node) else without
        lane = absorbing.fork(self.log, self.lane, self.name, PERSONAL, keys, until)
        self.lane_id = lane.id
        self.finish_copying()

    def ids(self, after=0):
        return list(dict.fromkeys(self.lane.arrivals_after(after, 10**9)[0]))

    def envelopes(self, after=0):
        return [self.lane.load(identifier) for identifier in self.ids(after)]

    def take(self, *others):
        """Envelopes carried by hand, with no handshake."""
        for other in others:
            self.lane.receive(other.envelopes())

    def trails(self):
        found = self.log.reader.touched_between(0, 2**62)
        return [trail for trail in found if trail.lane is self.lane]

    def titles(self):
        return sorted(shard.title for t in self.trails() if (shard := merge(t.entries)))

    def state(self):
        """Every live shard, in terms that are the same on every node."""
        return {t.id: summary(shard) for t in self.trails() if (shard := merge(t.entries))}

    def _now(self):
        if self.fuse is not None:
            self.fuse -= 1
            if self.fuse < 0:
                raise PowerCut
        self.clock += 1
        return self.clock


def summary(shard):
    return {
        "title": shard.title,
        "tags": sorted(set(shard.tags)),
        "body": shard.content.body,
        "domain": shard.content.domain,
        "event_time": shard.event_time,
        "sensitivity": shard.sensitivity,
        "valid_until": shard.content.valid_until,
        "retracted": shard.retraction is not None,
        "notes": [note.opened.content.body for note in shard.amendments],
        "marks": [shard.useful, shard.wrong],
        "links": [link.opened.content.target for link in shard.links],
    }


def team(**roles):
    """An owner and these members, all level with one another."""
    owner = Node.founder("owner")
    others = [owner.invite(name, role) for name, role in roles.items()]
    for node in others:
        node.take(owner)
    return owner, *others
