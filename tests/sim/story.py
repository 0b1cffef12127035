"""One seed's story: users act on their nodes while the network and the disks misbehave."""

import random
from contextlib import suppress
from dataclasses import dataclass

from msgspec import structs

from lanes.log import erasure, members
from lanes.shards import reviving
from protocol.entries import Kind, Sensitivity
from protocol.errors import NotAllowed, Rejected
from protocol.facts import Role
from protocol.merge import NO_EXPIRY, REPLACES
from protocol.messages import Deliver, Offer, read_message
from protocol.primitives import encode
from tests.protocol import reference
from tests.sim.node import DAY, Node, PowerCut, fingerprint
from tests.sim.nonsense import Liar
from tests.sim.wire import Wire, settle

NAMES = [f"shard {number}" for number in range(6)]


@dataclass
class Deed:
    """Something that a user was told is done."""

    verb: str
    name: str
    text: str
    node: Node
    envelopes: list
    known_revokes: set  # the keys that this node knew to be revoked
    role: Role | None = None  # as its node then saw it
    destroyed: bool = False  # its node was then rolled back


class Story:
    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        self.nodes, self.size = [Node.founder("n0", seed)], rng.randint(3, 8)
        self.wires, self.now, self.far_side = [], 0.0, set()
        self.snapshots, self.strippers = {}, set()
        self.envelopes, self.deeds, self.revokes = {}, [], {}  # all that were ever signed or done
        self.noted = {}
        # Each seed leaves some faults out, so that the rest can go deep.
        always = {self.capture: 8, self.annotate: 8, self.exchange: 12, self.dial: 3, self.admit: 3}
        sometimes = {self.forget: 5, self.revive: 3, self.rescue: 1, self.revoke: 2.5}
        sometimes |= {self.accept: 1.5, self.garble: 3, self.carry: 2, self.partition: 1}
        sometimes |= {self.crash: 2, self.back_up: 3, self.clone: 1, self.jump_clock: 1}
        sometimes |= {self.lie: 3, self.strip: 1, self.leave: 0.3, self.think_again: 4}
        sometimes |= {self.change_role: 2}
        self.weights = always | {act: n for act, n in sometimes.items() if rng.random() < 0.7}

    def run(self):
        rng, founder = self.random, self.nodes[0]
        for role in (Role.ADMIN, rng.choice(list(Role))):
            self.admit(founder, role)
            self.wires.append(Wire(self.nodes[-1], founder))
        self.now = settle(self.wires)
        self.note(founder)
        for act in rng.choices([*self.weights], [*self.weights.values()], k=rng.randint(25, 65)):
            self.now += rng.choice([0.001, 0.06, 0.06, 4])
            able = [node for node in self.nodes if node.lane.role in (Role.WRITER, Role.ADMIN)]
            node = rng.choice(able if able and rng.random() < 0.6 else self.nodes)
            try:
                with suppress(NotAllowed):
                    act(node)
            except PowerCut:
                self.restart(node)
            self.note(node)
            if node.lane.has_doomed and node.fuse is None:
                node.erase()

    def note(self, node):
        """Record the envelopes that are new to the world, before anything can erase them."""
        found, since = [], self.noted.get(node, 0)
        for identifier in node.ids(since) if since != node.lane.end else ():
            if identifier not in self.envelopes:
                sent = node.lane.load(identifier)
                found.append(reference.verify(sent.header, sent.signature, sent.payloads))
                self.envelopes[identifier] = found[-1]
        self.noted[node] = node.lane.end
        return found

    def record(self, node, verb, name, text=""):
        unknown = node.lane.absent(list(self.revokes))
        unheeded = {*unknown, *node.lane.roster.late}  # A late revoke waits to be accepted.
        known = {key for envelope, key in self.revokes.items() if envelope not in unheeded}
        written = [envelope for envelope in self.note(node) if envelope.entries]
        self.deeds.append(Deed(verb, name, text, node, written, known, node.lane.role))

    def live_name(self, node):
        names = self.random.sample(NAMES, 3) if node.lane.id_key else ()
        if name := next((name for name in names if node.shard(name)), None):
            return name
        raise NotAllowed

    def capture(self, node):
        """Also a rescan: the same shard again, perhaps longer, earlier or stricter."""
        rng, name = self.random, self.random.choice(NAMES)
        tag, body = f"tag {len(self.deeds)}", name + "!" * rng.randrange(3)
        fields = {"event_time": rng.choice([None, 5, 9]), "estimated": rng.random() < 0.2}
        fields |= {"sensitivity": rng.choice([0, 0, 0, *Sensitivity]), "domain": rng.choice("ab")}
        if node.capture(name, body=body, tags=[tag], **fields) != ["forgotten"]:
            self.record(node, "capture", name, tag)

    def annotate(self, node):
        rng, name, text = self.random, self.live_name(node), f"note {len(self.deeds)}"
        mark_kind = rng.choice(["", REPLACES])
        kind, fields = rng.choice(
            [
                (Kind.AMEND, {"body": text}),
                (Kind.AMEND, {"body": text}),
                (Kind.RETRACT, {}),
                (Kind.VERIFY, {"valid_until": rng.choice([None, len(self.deeds), NO_EXPIRY])}),
                (Kind.MARK, {"body": rng.choice(["useful", "wrong"]), "kind": mark_kind}),
                (Kind.LINK, {"kind": "about", "target": fingerprint(rng.choice(NAMES))}),
            ]
        )
        node.annotate(name, kind, **fields)
        self.record(node, kind.name.lower(), name, text)

    def forget(self, node):
        name = self.live_name(node)
        node.forget(name)
        self.record(node, "forget", name)

    def revive(self, node):
        name = self.random.choice(NAMES)
        node.capture(name, revive=True)
        self.record(node, "revive", name)

    def think_again(self, node):
        """A revival that is likely to race another device's forget."""
        name = self.live_name(node)
        node.annotate(name, Kind.RETRACT)
        self.record(node, "retract", name)
        node.capture(name, revive=True)
        self.record(node, "revive", name)

    def rescue(self, node):
        if braked := erasure.braked_rows(node.lane):
            reviving.rescue(node.lane, braked)
            self.record(node, "rescue", None)

    def admit(self, node, role=None):
        if len(self.nodes) < self.size:
            role = self.random.choice(list(Role)) if role is None else role
            self.nodes.append(node.invite(f"n{len(self.nodes)}", role))
            self.wires.append(Wire(self.nodes[-1], node))

    def revoke(self, node):
        if (other := self.random.choice(self.nodes)).key != node.key:
            self.remove(node, other)

    def change_role(self, node):
        node.set_role(self.random.choice(self.nodes), self.random.choice(list(Role)))

    def leave(self, node):
        self.remove(node, node)

    def remove(self, node, other):
        end = node.lane.end
        try:
            node.revoke(other)
        finally:
            self.revokes.update(dict.fromkeys(node.ids(end)[:1], other.key))

    def accept(self, node):
        held = node.held()
        members.accept(node.lane, self.random.sample(held, min(len(held), 3)))

    def dial(self, node):
        other = self.random.choice(self.nodes)
        if other is not node and (node in self.far_side) == (other in self.far_side):
            self.wires.append(Wire(node, other))
            for _ in range(self.random.randrange(8)):
                self.exchange_on(self.wires[-1])

    def exchange(self, _):
        self.wires = [wire for wire in self.wires if not wire.closed][-10:]
        for wire in self.random.choices(self.wires, k=5) if self.wires else ():
            self.exchange_on(wire)

    def exchange_on(self, wire):
        for end, node in enumerate(wire.nodes):
            tamper = self.stripped if node in self.strippers else None
            try:
                wire.step(end, self.now, self.random.choice([1, None, None]), tamper)
            except PowerCut:
                self.restart(node)
            self.note(node)

    def garble(self, _):
        """Lose, repeat, reorder or replay a message, or cut the connection."""
        rng = self.random
        for wire in rng.sample(self.wires, min(len(self.wires), 2)):
            end = rng.randrange(2)
            queue, fault = wire.queues[end], rng.randrange(5)
            if fault == 0 and queue:
                del queue[rng.randrange(len(queue))]
            elif fault == 1 and queue:
                queue.append(rng.choice(queue))
            elif fault == 2:
                rng.shuffle(queue)
            elif fault == 3 and (said := rng.choice(self.wires).sent[end] + wire.sent[end]):
                queue.append(rng.choice(said))
            else:
                wire.close()

    def carry(self, node):
        """Envelopes that come by some other road, in any order."""
        envelopes = self.random.choice(self.nodes).envelopes()[-6:]
        for envelope in self.random.choices(envelopes, k=len(envelopes)):
            with suppress(Rejected):
                node.lane.receive([envelope])

    def partition(self, _):
        self.far_side = {node for node in self.nodes if self.random.random() < 0.4}
        for wire in self.wires:
            if len(self.far_side.intersection(wire.nodes)) == 1:
                wire.close()

    def crash(self, node):
        """Now, or in the middle of one of its next transactions."""
        if self.random.random() < 0.5:
            node.fuse = self.random.randrange(5)
        else:
            if self.random.random() < 0.5:
                node.log.flush_cursors()
            self.restart(node)

    def restart(self, node):
        for wire in self.wires:
            if node in wire.nodes:
                wire.close()
        node.restart()

    def back_up(self, node):
        """Take a snapshot of a disk, or go back to one."""
        if not self.snapshots or self.random.random() < 0.4:
            node.log.flush_cursors()
            self.snapshots[node] = node.snapshot(), len(self.deeds)
            return
        node, (snapshot, taken) = self.random.choice(list(self.snapshots.items()))
        self.restart(node)
        node.restore(snapshot)
        self.noted[node] = 0
        for deed in self.deeds[taken:]:
            deed.destroyed |= deed.node is node

    def clone(self, node):
        if len(self.nodes) < self.size:
            self.nodes.append(node.clone(f"n{len(self.nodes)}"))

    def jump_clock(self, node):
        node.clock += self.random.randint(-2000, 2000) * DAY

    def lie(self, node):
        if not node.lane.end:
            return
        envelope = Liar(node, NAMES, self.random).envelope(self.random.random() < 0.5)
        said = reference.verify(envelope.header, envelope.signature, envelope.payloads)
        self.envelopes[said.id] = said
        self.deeds.append(Deed("lie", None, "", node, [said], set()))
        for receiver in (node, self.random.choice(self.nodes)):
            if receiver.fuse is None:
                with suppress(Rejected):  # a reader's or a keeper's, or ahead of its parents
                    receiver.lane.receive([envelope])
                self.note(receiver)

    def strip(self, node):
        self.strippers.add(node)

    def stripped(self, data):
        message = read_message(data)
        if isinstance(message, Deliver | Offer):
            envelopes = message.envelopes if isinstance(message, Deliver) else message.pushed
            for index, envelope in enumerate(envelopes):
                payloads = [self.random.choice([payload, None]) for payload in envelope.payloads]
                envelopes[index] = structs.replace(envelope, payloads=payloads)
        return encode(message)
