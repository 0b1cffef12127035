"""Sync of one lane over one connection. Each side runs a Giver and a Taker at the same time.

    taker: Ask(cursor)  ->  giver: Offer(ids)  ->  taker: Want(ids)  ->  giver: Deliver...

A cursor is a position in the order in which envelopes arrived at the giver.

The taker's states, and what moves it on:

    new       The first poll sends Ask with the saved cursor.                     -> asking
    asking    An Offer arrives. Envelopes pushed inside it are stored.            -> offered
    offered   If it lacks an offered envelope, it waits for the lane's
              FetchTurn and sends Want.                                           -> fetching
              If it lacks none, it saves the cursor and sends Ask.                -> asking
    fetching  Each Deliver is stored, and the last one releases the turn.         -> offered

So a saved cursor never passes an envelope that is not stored. A taker that has caught up also sends
Want for envelopes that lack a payload, once for each time that they are offered.

The giver answers each Ask with one Offer. The first is sent at once. A later one waits until there
are new envelopes, and then for RELAY_DELAY, unless this node wrote one of them, they fill a page,
or the peer has sent Probe. The giver answers each Want with Delivers, and marks the last. An Ask
with a cursor that this log does not know starts again from the beginning.

Either side may send Probe, and the other answers with Level, which says where its log ends.

These raise Rejected, which ends the connection: an Offer that was not asked for, a Deliver with no
Want, a Want before the previous one is answered, and a last Deliver that leaves out a wanted
envelope.
"""

from collections.abc import Sequence
from contextlib import suppress

from protocol import limits
from protocol.envelopes import Verified
from protocol.errors import Rejected
from protocol.messages import Ask, Deliver, LaneMessage, Level, Offer, Probe, Want
from protocol.replica import Replica

# This delay lets an author's own push arrive first, so that nobody fetches an envelope twice.
RELAY_DELAY = 0.05
TURN_RETRY = 0.05
# A peer that delivers very slowly cannot keep the turn from the others for longer than this.
LONGEST_WAIT_FOR_TURN = 10.0
DELIVERY_BYTES = limits.MIB
# A delivery is stored in one commit, and a capture has to wait meanwhile.
ENVELOPES_AT_ONCE = 512


class Giver:
    def __init__(self, replica: Replica, tag: bytes) -> None:
        self.replica, self.tag = replica, tag
        self.confirmed: int | None = None  # The peer has this node's log up to this position.
        self.deadline: float | None = None
        self._asked = False
        self._offered_before = False
        self._wanted: list[bytes] | None = None
        self._probe: int | None = None

    def on_ask(self, ask: Ask) -> None:
        self.confirmed = ask.cursor.position if self.replica.has_cursor(ask.cursor) else 0
        self._asked = True

    def on_want(self, want: Want) -> None:
        if self._wanted is not None:
            raise Rejected("out-of-turn", "the peer asked again before it had been answered")
        self._wanted = list(dict.fromkeys(want.ids))

    def on_probe(self, probe: Probe) -> None:
        self._probe = probe.number

    def poll(self, now: float) -> list[LaneMessage]:
        messages: list[LaneMessage] = []
        if offer := self._offer(now):
            messages.append(offer)
        if self._probe is not None:
            messages.append(Level(self.tag, self._probe, self.replica.end))
            self._probe = None
        if self._wanted is not None:
            messages.append(self._delivery(self._wanted))
        if self._wanted is not None:
            self.deadline = now
        return messages

    def _offer(self, now: float) -> Offer | None:
        if self.deadline is not None and now >= self.deadline:
            self.deadline, due = None, True
        else:
            due = self._probe is not None or not self._offered_before
        position = self.confirmed or 0
        if not self._asked or (self._offered_before and position >= self.replica.end):
            return None
        ids, cursor = self.replica.arrivals_after(position, limits.PAGE_IDS)
        # The first offer may repeat what the peer holds, so it pushes nothing.
        own = map(self.replica.just_written, dict.fromkeys(ids if self._offered_before else ()))
        pushed = [envelope for envelope in own if envelope]
        if not (due or pushed or len(ids) == limits.PAGE_IDS):
            self.deadline = self.deadline or now + RELAY_DELAY
            return None
        self._asked, self._offered_before, self.deadline = False, True, None
        return Offer(self.tag, ids, cursor, self.replica.end, pushed)

    def _delivery(self, wanted: list[bytes]) -> Deliver:
        loaded = self.replica.load_some(wanted[:ENVELOPES_AT_ONCE], DELIVERY_BYTES)
        del wanted[: len(loaded)]
        if not wanted:
            self._wanted = None
        return Deliver(self.tag, [*filter(None, loaded)], last=not wanted)


class Taker:
    def __init__(self, replica: Replica, tag: bytes, peer: bytes) -> None:
        self.replica, self.tag, self.peer = replica, tag, peer
        self.taken: int | None = None  # This node has the peer's log up to this position.
        self.peer_end = 0
        self.deadline: float | None = None
        self._started = False
        self._offer: Offer | None = None
        self._wanted: list[bytes] | None = None
        self._waiting_since: float | None = None
        self._payloads_asked: set[bytes] = set()

    @property
    def is_idle(self) -> bool:
        return self._wanted is None and not self._payloads_to_ask()

    def on_offer(self, offer: Offer) -> None:
        if self._offer is not None or not self._started:
            raise Rejected("out-of-turn", "the peer made an offer that was not asked for")
        if offer.pushed:
            # A push that cannot be stored yet is fetched in its turn, and judged then.
            with suppress(Rejected):
                self.replica.receive(offer.pushed)
            offer.pushed = []
        # An id is offered again when a payload has reached the peer late.
        self._payloads_asked.difference_update(offer.ids)
        self._offer, self.peer_end = offer, offer.end

    def on_deliver(self, delivery: Deliver, now: float, verified: Sequence[Verified]) -> None:
        if self._wanted is None:
            raise Rejected("out-of-turn", "the peer sent envelopes that were not asked for")
        before = self.replica.end
        self.replica.receive([*verified, *delivery.envelopes[len(verified) :]])
        if self.replica.end > before:
            self.replica.turn.take(self, now)
        if delivery.last:
            if self.replica.absent(self._wanted):
                raise Rejected("withheld", "the peer offered an envelope and did not send it")
            if offer := self._offer:
                stored = set(self._wanted)
                offer.ids = [offered for offered in offer.ids if offered not in stored]
            self._wanted = None
            self.replica.turn.release(self)

    def poll(self, now: float) -> list[LaneMessage]:
        self.deadline = None
        if not self._started:
            self._started = True
            return [Ask(self.tag, self.replica.cursor_of(self.peer))]
        if self._wanted is not None:
            return []
        messages: list[LaneMessage] = []
        if offer := self._offer:
            offer.ids = self.replica.absent(offer.ids)
            if offer.ids:
                return self._want_in_turn(offer.ids, now)
            self.replica.save_cursor(self.peer, offer.cursor)
            self._offer, self._waiting_since, self.taken = None, None, offer.cursor.position
            messages.append(Ask(self.tag, offer.cursor))
        # Missing payloads are asked for only after catching up, because the tombstone that explains
        # one may still be on its way.
        caught_up = self.taken is not None and self.taken >= self.peer_end
        if caught_up and (ids := self._payloads_to_ask()[: limits.PAGE_IDS]):
            self._payloads_asked.update(ids)
            self._wanted = ids
            messages.append(Want(self.tag, ids))
        return messages

    def close(self) -> None:
        self.replica.turn.release(self)

    def _payloads_to_ask(self) -> list[bytes]:
        return [found for found in self.replica.incomplete if found not in self._payloads_asked]

    def _want_in_turn(self, ids: list[bytes], now: float) -> list[LaneMessage]:
        if self._waiting_since is None:
            self._waiting_since = now
        overdue = now - self._waiting_since > LONGEST_WAIT_FOR_TURN
        if not self.replica.turn.take(self, now) and not overdue:
            self.deadline = now + TURN_RETRY
            return []
        self._wanted = ids
        return [Want(self.tag, ids)]


class Channel:
    def __init__(self, replica: Replica, tag: bytes, peer: bytes) -> None:
        self.replica, self.tag = replica, tag
        self.giver = Giver(replica, tag)
        self.taker = Taker(replica, tag, peer)
        self._probes, self._probes_sent = 1, 0  # A new channel starts a check at once.
        self._own_end = replica.end
        self._level: Level | None = None

    def receive(self, message: LaneMessage, now: float, verified: Sequence[Verified]) -> None:
        match message:
            case Ask():
                self.giver.on_ask(message)
            case Want():
                self.giver.on_want(message)
            case Probe():
                self.giver.on_probe(message)
            case Offer():
                self.taker.on_offer(message)
            case Deliver():
                self.taker.on_deliver(message, now, verified)
            case Level():
                self._level = message

    def poll(self, now: float) -> list[LaneMessage]:
        messages = self.giver.poll(now) + self.taker.poll(now)
        if self._probes_sent < self._probes and self.giver.confirmed is not None:
            self._probes_sent = self._probes
            messages.append(Probe(self.tag, self._probes))
        return messages

    def probe(self) -> None:
        """Start a check. `is_in_sync` turns true once each side has what the other has now."""
        self._probes += 1
        self._own_end = self.replica.end

    @property
    def is_in_sync(self) -> bool:
        level, taken, confirmed = self._level, self.taker.taken, self.giver.confirmed
        if level is None or level.number != self._probes or taken is None or confirmed is None:
            return False
        return taken >= level.end and confirmed >= self._own_end and self.taker.is_idle
