"""One seed's loss: a person with a recovery code and a keeper loses every other device.

A colleague writes in one of the person's lanes and keeps another. Each act starts from a copy of
the same devices.
"""

import random
from collections import Counter

from lanes.log import copies, members, recovering, recovery
from lanes.log.lanes import PERSONAL
from protocol.facts import Admit, Key, Recovery, Role
from protocol.recovery import Label, Secret, seal_label
from tests.sim.node import Node
from tests.sim.promises import expect
from tests.sim.wire import sync


def use(node, name):
    node.lane_id = node.log.named(name).id
    return node


def titles(node):
    """Return the titles in each lane that has any, by the lane's name."""
    found = {}
    for lane in node.log.lanes.values():
        node.lane_id = lane.id
        if lane.id_key and node.titles():
            found[lane.name] = node.titles()
    return found


def offers(holder, secret):
    held = (recovering.holding(lane, secret.identity.public) for lane in holder.log.lanes.values())
    return [*filter(None, (recovering.vouched(each, secret) for each in held if each))]


class Loss:
    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(f"loss {seed}")
        rng, self.reached = self.random, Counter()
        self.laptop = Node.founder("laptop", seed, PERSONAL)
        self.keeper = self.laptop.invite("keeper", Role.KEEPER)
        self.desktop = Node.founder("desktop", seed, PERSONAL)
        self.laptop.invite(self.desktop, Role.ADMIN)
        self.meet(self.desktop, self.laptop)
        self.desktop.finish_copying()
        self.colleague = Node("colleague", seed)
        self.codes, self.expected = [], {}
        steps = [self.make_code, self.make_code, self.make_team, self.make_lane, self.change_key]
        for step in rng.sample(steps, len(steps)):
            node = rng.choice([self.laptop, self.desktop])
            step(node)
            for lane in [*node.log.lanes.values()]:
                if not lane.membership.erasing and rng.random() < 0.6:
                    title = f"shard {rng.random()}"
                    use(node, lane.name).capture(title)
                    self.expected.setdefault(lane.name, []).append(title)
            self.level()
        self.expected = {name: sorted(found) for name, found in self.expected.items()}

    def run(self):
        for act in (self.recover, self.oust, self.deceive, self.copy):
            nodes = (self.laptop, self.keeper, self.colleague)
            act(*(node.clone(node.name) for node in nodes))
        return self.reached

    def meet(self, *pair):
        """Each node then does what a running one does when a roster has changed."""
        wire = sync(*self.random.sample(pair, 2))
        expect(not wire.error, "honest nodes do not refuse each other", wire.error)
        for node in pair:
            recovery.cover(node.log)

    def level(self):
        for _ in range(2):
            self.meet(self.laptop, self.desktop)
        for node in (self.laptop, self.desktop, self.colleague):
            self.meet(node, self.keeper)

    def make_code(self, node):
        self.codes.append(Secret(recovery.replace_code(node.log)))

    def make_lane(self, node, name="diary", colleague=Role.KEEPER):
        node.lane_id = node.log.create(name, node.name).id
        node.invite(self.keeper, Role.KEEPER)
        node.invite(self.colleague, colleague)
        self.meet(node, self.colleague)

    def make_team(self, node):
        self.make_lane(node, "team", Role.WRITER)

    def change_key(self, node):
        node.revoke(use(node, PERSONAL).invite("passing", Role.READER))

    def recovered_from(self, *holders):
        new, secret = Node.founder("new", self.seed, PERSONAL), self.codes[-1]
        for found in recovering.choose(each for h in holders for each in offers(h, secret)):
            recovering.enter(new.log, found, secret, new.name)
        self.meet(new, holders[0])
        use(new, PERSONAL).finish_copying()
        return new

    def recover(self, thief, keeper, _):
        expect(not offers(keeper, self.codes[0]), "a replaced code gets nothing")
        new = self.recovered_from(keeper)
        expect(titles(new) == self.expected, "a code gets everything back")
        expect(len(new.log.lanes) == 3, "a code gets everything back")
        for lane in new.log.lanes.values():
            for key, name in recovering.owners(lane, self.codes[-1]).items():
                if name == "laptop":
                    members.revoke(lane, key)
            use(new, lane.name).capture("after the theft")
        self.meet(new, keeper)
        self.meet(thief, keeper)
        is_out = all(lane.role is None for lane in thief.log.lanes.values())
        read = [title for found in titles(thief).values() for title in found]
        expect(is_out and "after the theft" not in read, "a recovered device shuts the thief out")
        self.reached["recoveries"] += 1

    def oust(self, thief, keeper, _):
        secret = self.codes[-1]
        members.revoke(use(thief, PERSONAL).lane, secret.identity.public)
        thief.capture("after the revoke")
        self.meet(thief, keeper)
        found = [each for each in offers(keeper, secret) if each.name == PERSONAL]
        expect(found, "a revoked code gets the past")
        new, held = Node.founder("new", self.seed, PERSONAL), keeper.log.lanes[thief.lane_id]
        fetched = recovering.begin_copy(new.log, found[0])
        fetched.receive([*map(held.load, recovering.fetchable(held, secret.identity.public))])
        expect(fetched.entries < held.entries, "a revoked code gets nothing new")
        recovering.finish_copy(new.log, found[0], new.name)
        new.finish_copying()
        expect(new.titles() == self.expected.get(PERSONAL, []), "a revoked code gets the past")

    def deceive(self, _, keeper, colleague):
        """The colleague knows the public key, and has the boxes of the lane that it keeps."""
        key, team = self.codes[-1].identity.public, colleague.log.named("team")
        kept = colleague.log.named("diary").roster
        team.state(*(fact for _, fact in kept.facts(Key)))
        false = colleague.log.create("false", "laptop")
        own = seal_label(bytes(32), false.id, false.identity.public, Label(PERSONAL, "laptop", 1))
        label = self.random.choice([own, *(fact.label for _, fact in kept.facts(Recovery))])
        false.state(Admit(key, Role.ADMIN, recovery.NAME), Recovery(key, True, label))
        planted = [f for f in offers(colleague, self.codes[-1]) if f.holding.lane == false.id]
        expect(not planted, "a colleague cannot plant a lane")
        self.meet(colleague, keeper)
        new = self.recovered_from(keeper, colleague)
        self.meet(new, colleague)
        diary = {*new.log.named("diary").keys.values()}
        is_secret = diary.isdisjoint(colleague.log.named("team").keys.values())
        expect(diary and is_secret, "a colleague gets no key of another lane")

    def copy(self, original, keeper, _):
        copy, stolen = original.clone("copy"), use(original, PERSONAL).key
        for lane in copy.log.lanes.values():
            lane.remember(shares_key=True)
        original.capture("on the original")
        copies.take_own_keys(copy.log, copy.name)
        use(copy, PERSONAL).capture("on the copy")
        for node in (*self.random.sample([original, copy], 2), original, copy):
            self.meet(node, keeper)
        expect(copy.state() == original.state(), "a copy and its original both sync")
        members.revoke(copy.lane, stolen)
        expect(copy.lane.role == Role.ADMIN, "a copy can shut its original out")
        copy.capture("after the revoke")
        for node in (copy, original):
            self.meet(node, keeper)
        is_out = original.lane.role is None and "after the revoke" not in original.titles()
        expect(is_out and "on the original" in copy.titles(), "a copy can shut its original out")
        self.reached["copies that took a key"] += 1
