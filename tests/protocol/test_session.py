import pytest

from protocol import limits
from protocol.errors import Rejected
from protocol.facts import Role
from protocol.framing import Assembler, frames
from protocol.messages import SYNC_VERSION, Ask, Claims, Deliver, Hello, Offer, Want, read_message
from protocol.primitives import encode
from tests.sim.node import Node, team
from tests.sim.wire import Wire, settle, sync

TITLE = "a telling title"


def said(wire, node):
    return [read_message(message) for message in wire.sent[wire.nodes.index(node)]]


def assert_shut_out(wire, node, end):
    """The node said nothing but a hello and claims, which show nothing, and it stored nothing."""
    assert {type(message) for message in said(wire, node)} <= {Hello, Claims}
    sent = b"".join(wire.sent[wire.nodes.index(node)])
    for secret in (TITLE.encode(), b"team", b"owner", node.lane_id, node.key):
        assert secret not in sent
    assert node.lane.end == end


def bodies_delivered(wire, node):
    lists = [getattr(m, "envelopes", None) or getattr(m, "pushed", []) for m in said(wire, node)]
    return sum(len(envelope.payloads) for envelopes in lists for envelope in envelopes)


@pytest.fixture(params=["dials", "listens"])
def meet(request):
    """Syncs a node with an outsider, who is on either side of the connection."""
    order = 1 if request.param == "dials" else -1
    return lambda outsider, node, **options: sync(*(outsider, node)[::order], **options)


def test_a_stranger_learns_and_writes_nothing(meet):
    owner, stranger = Node.founder("owner"), Node.founder("stranger")
    owner.capture(TITLE)
    assert_shut_out(meet(stranger, owner), owner, 2)


def test_a_listener_does_not_tell_a_stranger_how_many_lanes_it_has():
    owner = Node.founder("owner")
    assert said(sync(Node.founder("stranger"), owner), owner)[1:] == [Claims([], [])]


def test_a_revoked_member_learns_and_writes_nothing(meet):
    owner, gone = team(gone=Role.ADMIN)
    owner.revoke(gone)
    owner.capture(TITLE)
    gone.capture("planted")
    end = owner.lane.end
    wire = meet(gone, owner)
    assert_shut_out(wire, owner, end)
    assert wire.sessions[wire.nodes.index(gone)].lanes[gone.lane_id].refused_us


def test_a_machine_in_the_middle_learns_and_writes_nothing(meet):
    owner, member = team(member=Role.WRITER)
    owner.capture(TITLE)
    member.capture(TITLE)
    ends = owner.lane.end, member.lane.end
    wire = meet(member, owner, certificates=(b"the middle's", b"the listener's"))
    assert_shut_out(wire, owner, ends[0])
    assert_shut_out(wire, member, ends[1])


def test_a_recorded_handshake_and_an_echo_prove_nothing():
    owner, member = team(member=Role.WRITER)
    recorded = sync(member, owner).sent[0]
    replay = Wire(member, owner)
    replay.queues[0].extend(recorded)
    replay.step(1, 0.0)
    assert (replay.error.code, replay.sessions[1].trusted) == ("stranger", False)
    echo = Wire(owner, member)
    for _ in range(3):
        echo.step(0, 0.0)
        echo.queues[1].extend(echo.queues[0])
        echo.queues[0].clear()
    assert echo.sessions[0].is_stranger


def test_a_revoke_ends_an_open_connection_before_anything_more_is_sent():
    owner, gone = team(gone=Role.WRITER)
    wire = Wire(gone, owner)
    now = settle([wire])
    sent = len(wire.sent[1])
    owner.revoke(gone)
    owner.capture(TITLE)
    gone.capture("planted")
    settle([wire], now)
    [farewell] = map(read_message, wire.sent[1][sent:])
    assert (type(farewell), farewell.proofs, owner.held()) == (Claims, [], [])
    assert gone.lane.role_name == "removed"


def test_only_shared_lanes_are_synced():
    owner, colleague = team(colleague=Role.WRITER)
    owner.lane_id = owner.log.create("personal", "owner").id
    owner.capture(TITLE)
    assert TITLE.encode() not in b"".join(sync(colleague, owner).sent[1])


def test_a_newcomer_shows_its_admits_to_a_member_that_has_not_heard_of_it():
    owner, server = team(server=Role.KEEPER)
    owner.capture(TITLE)
    server.take(owner)
    second = owner.invite("second", Role.ADMIN)
    second.take(owner)
    newcomer = second.invite("newcomer", Role.READER)
    sync(newcomer, server)
    assert newcomer.titles() == [TITLE]


@pytest.mark.parametrize("role", [Role.ADMIN, Role.WRITER])
def test_admits_count_only_if_a_current_admin_signed_them(role, monkeypatch):
    owner, rogue = team(rogue=role)
    if role == Role.ADMIN:
        owner.revoke(rogue)
    owner.capture(TITLE)
    monkeypatch.setattr(rogue.lane, "require", lambda *_: None)
    monkeypatch.setattr("lanes.log.entering.recognise", lambda *_: True)
    end = owner.lane.end
    assert_shut_out(sync(rogue.invite("friend", Role.ADMIN), owner), owner, end)


def test_an_idle_reconnect_is_the_same_size_whatever_the_lane_holds():
    def idle_bytes(envelopes):
        owner, member = team(member=Role.WRITER)
        for number in range(envelopes):
            owner.capture(f"shard {number}")
        sync(member, owner)
        member.log.flush_cursors()
        member.restart()
        return sum(len(message) for sent in sync(member, owner).sent for message in sent)

    assert idle_bytes(1) == idle_bytes(100) < 2 * limits.KIB


def test_a_new_write_is_pushed_in_one_message():
    owner, member = team(member=Role.WRITER)
    wire = Wire(member, owner)
    now = settle([wire])
    owner.capture(TITLE)
    wire.step(1, now)
    wire.step(0, now)
    assert member.titles() == [TITLE]


def test_each_body_crosses_once_when_two_peers_offer_it():
    owner, second, late = team(second=Role.WRITER, late=Role.READER)
    owner.capture("one", "two", "three")
    second.take(owner)
    wires = [Wire(late, owner), Wire(late, second)]
    settle(wires)
    assert sum(bodies_delivered(wire, wire.nodes[1]) for wire in wires) == len(late.titles()) == 3


def test_a_log_longer_than_a_page_arrives_whole(monkeypatch):
    monkeypatch.setattr(limits, "PAGE_IDS", 4)
    owner, member = team(member=Role.READER)
    for number in range(11):
        owner.capture(f"shard {number}")
    sync(member, owner)
    assert member.state() == owner.state()


def test_a_rolled_back_node_and_a_clone_both_converge():
    owner, member = team(member=Role.WRITER)
    snapshot, clone = member.snapshot(), member.clone("clone")
    member.capture("before the restore")
    sync(member, owner)
    member.restore(snapshot)
    member.capture("after the restore")
    clone.capture("on the clone")
    for node in (member, clone, member):
        sync(node, owner)
    assert len(owner.titles()) == 3
    assert owner.state() == member.state() == clone.state()


@pytest.mark.parametrize("kind", ["hello", "deliver", "want", "offer"])
def test_a_message_out_of_turn_ends_the_connection(kind):
    owner, member = team(member=Role.WRITER)
    wire = Wire(member, owner)
    now = settle([wire])
    ask = next(message for message in said(wire, member) if isinstance(message, Ask))
    message = {
        "hello": said(wire, member)[0],
        "deliver": Deliver(ask.lane, [], True),
        "want": Want(ask.lane, []),
        "offer": Offer(ask.lane, [], ask.cursor, 0, []),
    }[kind]
    wire.queues[0].extend([encode(message)] * 2)
    wire.step(1, now)
    assert wire.error.code == "out-of-turn"


@pytest.mark.parametrize(
    ("fields", "older"),
    [
        ([SYNC_VERSION - 1, bytes(32), bytes(32), 7741], "that device"),
        ([SYNC_VERSION + 1, bytes(32), bytes(32), 0], "this device"),
        ([SYNC_VERSION + 1, bytes(32), bytes(32), 0, "new", [1]], "this device"),
        ([SYNC_VERSION + 1, {"another": "shape"}], "this device"),
        ([SYNC_VERSION, bytes(32), bytes(32), 0, "new"], "this device"),
    ],
)
def test_another_version_says_which_device_to_upgrade(fields, older):
    session = Wire(*team(member=Role.READER)).sessions[1]
    with pytest.raises(Rejected, match=f"upgrade memlane on {older}"):
        session.receive(encode(["hello", *fields]), 0.0)


@pytest.mark.parametrize("size", [1, limits.FRAME_BYTES, 2 * limits.FRAME_BYTES + 1])
def test_frames_join_up_again(size):
    assembler, message = Assembler(), bytes(range(251)) * (size // 251) + b"x" * (size % 251)
    *earlier, last = map(assembler.feed, frames(message))
    assert (any(earlier), last) == (False, message)


@pytest.mark.parametrize(
    ("trusted", "frame", "limit"),
    [
        (False, b"\0x", limits.STRANGER_BYTES),
        (False, b"", limits.STRANGER_BYTES),
        (True, b"\1" + bytes(limits.FRAME_BYTES), limits.MESSAGE_BYTES + limits.FRAME_BYTES),
    ],
    ids=["small messages", "keepalives", "an endless message"],
)
def test_a_peer_cannot_send_without_end(trusted, frame, limit):
    assembler = Assembler()
    assembler.trusted = trusted
    with pytest.raises(Rejected, match=r"more than|over"):
        for _ in range(limit // max(len(frame), 1) + 1):
            assembler.feed(frame)
