"""Two real sessions joined by queues of messages."""

from collections import deque

from protocol.errors import Rejected
from protocol.messages import SYNC_VERSION, Hello, Presence
from protocol.session import Session, Side

MOST_ROUNDS = 400


class Wire:
    """End 0 dialled. `queues[end]` is what that end has sent, and the other has yet to read."""

    def __init__(self, dialler, listener, certificates=(b"certificate", b"certificate")):
        self.nodes = (dialler, listener)
        self.sessions = [
            Session(side, certificate, _hello(node), node.log.lanes, _presence(node))
            for side, node, certificate in zip(Side, self.nodes, certificates, strict=True)
        ]
        self.queues = (deque(), deque())
        self.sent = ([], [])
        self.error = None
        self.closed = False

    def step(self, end, now, count=None, tamper=None):
        """That end reads some of its messages, and says what it has to. True if anything moved."""
        if self.closed:
            return False
        session, inbox = self.sessions[end], self.queues[1 - end]
        count = len(inbox) if count is None else min(count, len(inbox))
        try:
            for _ in range(count):
                session.receive(inbox.popleft(), now)
            said = session.poll(now)
        except Rejected as error:
            self.error = error
            self.close()
            return True
        self.queues[end].extend(map(tamper, said) if tamper else said)
        self.sent[end].extend(said)
        if self.sessions[1 - end].ended and not inbox and not self.sessions[1 - end].poll(now):
            self.close()
        return bool(count or said)

    def close(self):
        self.closed = True
        for session in self.sessions:
            session.close()


def settle(wires, now=0.0):
    """Run until nothing is said and no timer is set. Returns the time by then."""
    for _ in range(MOST_ROUNDS):
        if any([wire.step(end, now) for wire in wires for end in (0, 1)]):  # noqa: C419
            continue
        sessions = [s for wire in wires if not wire.closed for s in wire.sessions if not s.ended]
        deadlines = [session.deadline for session in sessions if session.deadline is not None]
        if not deadlines:
            return now
        now = max(now, *deadlines)
    raise AssertionError("traffic does not stop")


def sync(dialler, listener, **options):
    wire = Wire(dialler, listener, **options)
    settle([wire])
    wire.close()
    return wire


def _hello(node):
    return Hello(SYNC_VERSION, node.random.randbytes(32))


def _presence(node):
    return Presence(node.random.randbytes(32))
