import select
import selectors
import socket
from contextlib import ExitStack

from node.server import event_loop


def test_sockets_past_the_limit_of_one_select_are_heard(monkeypatch):
    monkeypatch.setattr(event_loop, "_SOCKETS_PER_SELECT", 4)
    with ExitStack() as stack, event_loop.AnySizeSelector() as selector:
        pairs = [[*map(stack.enter_context, socket.socketpair())] for _ in range(10)]
        for number, (ours, _) in enumerate(pairs):
            selector.register(ours, selectors.EVENT_READ, number)
        assert selector.select(0.01) == []
        selector.modify(pairs[0][0], selectors.EVENT_WRITE, 0)
        pairs[9][1].send(b"x")
        select.select([pairs[9][0]], [], [], 10)
        ready = {key.data: events for key, events in selector.select(1)}
        assert ready == {0: selectors.EVENT_WRITE, 9: selectors.EVENT_READ}
