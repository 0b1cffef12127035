"""Healing, and what must be true afterwards. The expected values come from the oracle."""

from collections import Counter
from functools import cache
from itertools import combinations, pairwise
from unittest.mock import patch

from lanes.log import erasure
from protocol import envelopes, facts
from protocol.keyring import box_key
from protocol.sealing import key_id
from tests.protocol import oracle, reference
from tests.sim.loss import Loss
from tests.sim.node import DAY
from tests.sim.promises import Broken, expect
from tests.sim.story import Story
from tests.sim.theft import Theft
from tests.sim.wire import Wire, settle


def simulate(seed):
    """Raises Broken, or returns counts of what the seed reached."""
    # These are pure, and every node would work out the same answers.
    with (
        patch.object(envelopes, "signed_by", cache(envelopes.signed_by)),
        patch.object(facts, "is_member_key", cache(facts.is_member_key)),
        patch("lanes.log.lane.box_key", cache(box_key)),
    ):
        return check_story(seed) + Theft(seed).run() + Loss(seed).run()


def check_story(seed):
    story = Story(seed)
    # The stories are short, so the brake is met only with a small allowance.
    with patch.object(erasure, "DAILY_ALLOWANCE", story.random.choice([0, 1, 100])):
        story.run()
        before = {node: payloads_of(node) for node in story.nodes}
        heal(story)
    views = [View(story, node, before[node]) for node in story.nodes]
    for view in views:
        check_forgotten(story, view)
        check_races(story, view)
        check_own_writes(story, view)
        check_against_oracle(view)
    pairs = current_pairs(story, views)
    for one, other in pairs:
        check_equal(story, views, one, other)
    check_secrecy(story, views)
    return Counter(deed.verb for deed in story.deeds) + Counter(
        {
            "envelopes": len(story.envelopes),
            "pairs compared": len(pairs),
            "revokes": len(story.revokes),
            "writes after a revoke": sum(bool(deed.known_revokes) for deed in story.deeds),
            "writes rolled back": sum(deed.destroyed for deed in story.deeds),
            "lanes contested": any(view.lane.contested for view in views),
            "lanes with late envelopes": any(view.lane.late for view in views),
            "lanes with notices": any(view.node.lane.roster.notices for view in views),
            "lanes with changed roles": any(view.lane.ceilings for view in views),
            "lanes with held envelopes": any(view.node.held() for view in views),
        }
    )


def payloads_of(node):
    return dict(zip(node.ids(), (envelope.payloads for envelope in node.envelopes()), strict=True))


def nothing(notice):
    return [None] * len(envelopes.read_header(notice.header).entries)


class View:
    """What one node holds, and what the oracle makes of it."""

    def __init__(self, story, node, before_healing):
        self.node, self.before_healing = node, before_healing
        self.payloads = payloads_of(node)
        kept = node.lane.membership
        notices = [reference.verify(n.header, n.signature, nothing(n)) for n in kept.notices]
        stored = [story.envelopes[identifier] for identifier in self.payloads]
        self.lane = oracle.Lane(stored, kept.settled, notices)
        self.entries = self.lane.entries(self.payloads)
        self.state = node.state()

    def counts(self, envelope):
        return envelope.id in self.payloads and self.lane.role(envelope)

    def excludes(self, key):
        if key in self.lane.ever:
            return key not in self.lane.members
        # A notice may have put out the admin whose admit is all that a newcomer can show.
        return bool(self.node.lane.roster.noticed)


def heal(story):
    """A ring of connections, then one more for each pair that still differs, until none helps."""
    nodes = story.nodes
    for wire in story.wires:
        wire.close()
    for node in nodes:
        node.fuse = None
    wires, pairs = [], list(pairwise(nodes))
    for round_ in range(8):
        ends = [node.lane.end for node in nodes]
        wires += [Wire(*pair) for pair in pairs]
        story.now = settle(wires, story.now)
        if round_ and ends == [node.lane.end for node in nodes]:
            break
        held = {node: (set(node.ids()), set(node.lane.incomplete)) for node in nodes}
        pairs = [(a, b) for a, b in combinations(nodes, 2) if held[a] != held[b] or held[a][1]]
    else:
        raise Broken("traffic stops")
    expect(not any(wire.error for wire in wires), "honest nodes do not refuse each other")
    expect(not any(w.step(end, story.now + 3600) for w in wires for end in (0, 1)), "traffic stops")
    for node in nodes:
        story.note(node)
        node.clock += 20_000 * DAY
        erasure.release_brake(node.lane, erasure.braked_rows(node.lane))  # Its user confirms.
        node.erase()


def current_pairs(story, views):
    """Members by every surviving envelope, unless one has good reason to refuse the other."""
    surviving = {identifier for view in views for identifier in view.payloads}
    whole = oracle.Lane([e for e in story.envelopes.values() if e.id in surviving])
    current = [view for view in views if view.node.key in whole.members]
    return [
        (one, other)
        for one, other in combinations(current, 2)
        if not one.excludes(other.node.key) and not other.excludes(one.node.key)
    ]


def check_against_oracle(view):
    lane, roster, name = view.node.lane, view.node.lane.roster, view.node.name
    members = {key: member.role for key, member in roster.members.items()}
    held = {envelope.id for envelope in view.lane.envelopes if not view.lane.role(envelope)}
    found = (members, roster.contested, set(view.node.held()))
    expect(found == (view.lane.members, view.lane.contested, held), "the roster is right", name)
    expected = view.lane.state(view.payloads, lane.keys.values()) if view.payloads else {}
    expect(view.state == expected, "the merge is right", name)
    gaps = {
        e.place[0] for es in view.entries.values() for e in es if e.payload is None and not e.dead
    }
    expect(set(lane.incomplete) == gaps, "missing payloads are counted", name)


def check_equal(story, views, one, other):
    names = (one.node.name, other.node.name)
    expect(one.payloads.keys() == other.payloads.keys(), "members hold equal state", *names)
    roles = [view.lane.members.get(view.node.key, 0) for view in (one, other)]
    # Readers cannot pass keys on to one another.
    can_pass_keys = any(
        view.payloads.keys() == one.payloads.keys()
        and view.lane.members.get(view.node.key, 0) >= oracle.WRITER
        for view in views
    )
    for view, peer in ((one, other), (other, one)):
        for entry in (entry for entries in view.entries.values() for entry in entries):
            envelope, place = entry.place
            had = peer.before_healing.get(envelope, {place: None})[place]
            safe = had and not ever_forgotten(story, entry.header[1])
            kept = peer.payloads[envelope][place] and not entry.dead
            expect(entry.payload is not None or not (safe or kept), "no write is lost", *names)
    # A key that one node settled before it heard of an envelope is the one way for two to differ.
    agree = one.lane.late & one.payloads.keys() == other.lane.late & other.payloads.keys()
    if min(roles) >= oracle.READER and can_pass_keys and agree:
        expect(one.state == other.state, "members hold equal state", *names)


def ever_forgotten(story, shard):
    entries = (entry for envelope in story.envelopes.values() for entry in envelope.entries)
    return any(entry[0] == oracle.FORGET and entry[1] == shard for entry in entries)


def check_own_writes(story, view):
    """In the user's terms: the tag that was captured and the note that was added are there."""
    for deed in story.deeds:
        if deed.node is view.node and not deed.destroyed and deed.verb != "lie":
            expect(all(e.id in view.payloads for e in deed.envelopes), "no write is lost", deed)
        for envelope in filter(view.counts, deed.envelopes):
            shard = envelope.entries[0][1] if envelope.entries else None
            if deed.node is not view.node or deed.destroyed or ever_forgotten(story, shard):
                continue
            merged = view.state.get(shard)
            if deed.verb == "capture":
                expect(merged and deed.text in merged["tags"], "no write is lost", deed)
            elif deed.verb == "amend" and merged:
                retracts = any(entry.kind == oracle.RETRACT for entry in view.entries[shard])
                expect(retracts or deed.text in merged["notes"], "no write is lost", deed)


def check_forgotten(story, view):
    for deed in story.deeds:
        if (
            deed.verb == "forget"
            and deed.envelopes
            and view.counts(deed.envelopes[0]) == oracle.ADMIN
        ):
            shard = deed.envelopes[0].entries[0][1]
            revivals = (d for d in story.deeds if d.verb in ("revive", "rescue", "lie"))
            revived = any(
                entry[1] == shard for d in revivals for e in d.envelopes for entry in e.entries
            )
            expect(revived or shard not in view.state, "nothing forgotten is back", deed)
    left = [e for es in view.entries.values() for e in es if e.dead and e.payload is not None]
    expect(view.lane.contested or not left, "what is forgotten is erased", view.node.name)


def check_races(story, view):
    """No text outlives an admin's forget, unless an admin who knew of one revived the shard."""
    lane = view.lane
    lied_about = {e[1] for d in story.deeds if d.verb == "lie" for e in d.envelopes[0].entries}
    for deed in story.deeds:
        if deed.verb != "forget" or deed.role != oracle.ADMIN or not deed.envelopes:
            continue
        shard = deed.envelopes[0].entries[0][1]
        if view.counts(deed.envelopes[0]) != oracle.ADMIN or lane.contested or shard in lied_about:
            continue
        entries = view.entries[shard]
        admins = [(e.kind, e.place[0]) for e in entries if lane.ever[e.author] == oracle.ADMIN]
        forgets = {envelope for kind, envelope in admins if kind == oracle.FORGET}
        revived = any(kind == oracle.CAPTURE and lane.past[e] & forgets for kind, e in admins)
        left = [e for e in entries if e.kind != oracle.FORGET and e.payload is not None]
        expect(revived or not left, "a racing revival is erased", view.node.name, deed)


def check_secrecy(story, views):
    """A removed member, or a keeper, is given every envelope that was ever signed."""
    everything = oracle.Lane(list(story.envelopes.values()))
    # A node goes on passing keys to a member whose revoke came late there, or was signed by an
    # admin whose own admit did.
    ignored = {
        story.revokes.get(e.id)
        for view in views
        for e in view.lane.envelopes
        if e.id in view.lane.late or e.author in view.lane.late_admins
    }
    for node in (node for node in story.nodes if node.key not in ignored):
        keeper = everything.ever.get(node.key) == oracle.KEEPER
        deeds = [deed for deed in story.deeds if keeper or node.key in deed.known_revokes]
        if not deeds:
            continue
        keys = [*node.lane.keys.values(), *everything.keys_of(node.lane.membership.seed, node.key)]
        hints = {key_id(key)[:16] for key in keys}
        for deed in (deed for deed in deeds if deed.verb != "lie"):
            for payload in (payload for e in deed.envelopes for payload in e.payloads):
                hint = reference.unpack(payload, reference.PAYLOAD)[2]
                expect(hint not in hints, "a removed member opens nothing new", node.name, deed)
