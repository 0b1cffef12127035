"""A lane that takes envelopes: from peers, or signed here."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from itertools import islice

from lanes.appending import Appender
from lanes.database import batches
from lanes.lane import Lane
from protocol import limits
from protocol.entries import Entry
from protocol.envelopes import Envelope, Verified, envelope_id, sign, verify
from protocol.errors import InvalidInput, NotAllowed, Rejected
from protocol.facts import Fact, Key, Role
from protocol.keyring import box_key, choose_key, keys_to_send, readers
from protocol.roster import Roster
from protocol.sealing import Plain, key_id, seal

BATCH_BYTES = limits.MIB
PUSHED_BYTES = 64 * limits.KIB
PUSHED_ENVELOPES = 32
BULK, REMEMBERED_ENTRIES, REMEMBERED_BYTES = 64, 4000, 6000
BOXES_PER_FACT = FACTS_PER_ENVELOPE = 60  # together, within the limit on a header
Sealed = Sequence[tuple[Entry, bytes]]


class LaneReplica(Lane):
    _chosen: tuple[Roster, bytes] | None = None  # the sealing key, while the roster stays the same

    def receive(self, envelopes: Sequence[Envelope], learned: Sequence[Sequence[int]] = ()) -> None:
        """`learned` gives each envelope's entries their times, when a backup is restored."""
        rejection = None
        with self._appending() as appender:
            appender.look_up([envelope_id(envelope.header) for envelope in envelopes])
            try:
                for index, envelope in enumerate(envelopes):
                    appender.append(verify(envelope), learned[index] if learned else ())
            except Rejected as error:
                rejection = error
            appender.judge()
            if not self.has_arrived:
                self._store_own_admit(appender)
        if rejection:
            raise rejection

    def require(self, role: Role, action: str) -> None:
        if self.role is None:
            why = "has been removed from it" if self.has_arrived else "is still receiving it"
            raise NotAllowed(f"cannot {action} in lane {self.name}: this device {why}")
        if self.role < role:
            raise NotAllowed(
                f"cannot {action} in lane {self.name}: this device is a {self.role.name.lower()}"
                f" there, and that takes the role of {role.name.lower()}"
            )

    def write(self, entries: Sequence[Plain], learned: Sequence[int] = ()) -> None:
        """Seal, sign and store these entries, all or none."""
        if not entries:
            return
        self.require(Role.WRITER, "write")
        sealed = seal(self.id, self.sealing_key(), entries, self.world.entropy)
        if len(entries) >= BULK and len(self.just_sealed) < REMEMBERED_ENTRIES:
            pairs = zip((payload for _, payload in sealed), entries, strict=True)
            self.just_sealed.update(pair for pair in pairs if len(pair[0]) < REMEMBERED_BYTES)
        times = iter(learned)
        with self._appending() as appender:
            for run in _runs(sealed):
                self._sign(appender, (), run, [*islice(times, len(run))])

    def state(self, *facts: Fact) -> Verified:
        """Sign and store roster facts."""
        with self._appending() as appender:
            return self._sign(appender, facts)

    def sealing_key(self) -> bytes:
        """A key that no removed member holds, made now if there is none."""
        if self._chosen and self._chosen[0] is self.roster:
            return self._chosen[1]
        key = choose_key(self.roster, self.key)
        if key is None:
            key = self.world.entropy(32)
            # Any member past the first few gets its box as the key is passed on.
            first = dict.fromkeys([self.identity.public, *readers(self.roster)[:BOXES_PER_FACT]])
            self.state(Key(key_id(key), True, [(to, self._box(key, to)) for to in first]))
        self._chosen = (self.roster, key)
        return key

    @cached_property
    def _box(self) -> Callable[[bytes, bytes], bytes]:
        return lru_cache(maxsize=16384)(box_key)

    @contextmanager
    def _appending(self) -> Iterator[Appender]:
        """Keys are passed on in the same transaction, so that no crash leaves a member without."""
        roster = self.roster
        try:
            with self.transaction():
                appender = Appender(self)
                yield appender
                appender.judge()
                if self.roster is not roster and self.role in (Role.WRITER, Role.ADMIN):
                    self._pass_on_keys(appender)
                appender.finish()
        except BaseException:
            self.recent.clear()
            raise

    def _store_own_admit(self, appender: Appender) -> None:
        """The inviter may have lost it to a restore. No device should read without being listed."""
        for header, signature in self.admits[-1:]:
            with suppress(Rejected):  # until its parents are here
                appender.append(verify(Envelope(header, signature, [])))

    def _pass_on_keys(self, appender: Appender) -> None:
        facts = [
            Key(fact.key_id, False, list(boxes))
            for fact in keys_to_send(self.roster, self.key, self._box)
            for boxes in batches(fact.boxes, BOXES_PER_FACT)
        ]
        for batch in batches(facts, FACTS_PER_ENVELOPE):
            self._sign(appender, batch)

    def _sign(
        self,
        appender: Appender,
        facts: Sequence[Fact],
        sealed: Sealed = (),
        learned: Sequence[int] = (),
    ) -> Verified:
        while len(self.heads) > limits.PARENTS:  # so that what follows has seen every head
            oldest = [*islice(self.heads.values(), limits.PARENTS)]
            appender.append(sign(self.identity, self.id, oldest))
        signed = sign(self.identity, self.id, [*self.heads.values()], facts, sealed)
        if len(signed.envelope.header) > limits.HEADER_BYTES or len(facts) > limits.FACTS:
            raise InvalidInput("that is too much for one envelope: do it in smaller parts")
        appender.append(signed, learned, own=True)
        if signed.envelope.size <= PUSHED_BYTES:
            self.recent[signed.id] = signed.envelope
            if len(self.recent) > PUSHED_ENVELOPES:
                del self.recent[next(iter(self.recent))]
        return signed


def _runs(sealed: Sealed) -> Iterator[Sealed]:
    """Cut into envelopes. A peer would refuse an oversized payload, and all that follows it."""
    start = size = 0
    for index, (_, payload) in enumerate(sealed):
        if len(payload) > limits.PAYLOAD_BYTES:
            raise InvalidInput(f"a shard is over the limit of {limits.BODY_BYTES} bytes")
        if index - start == limits.ENTRIES or size >= BATCH_BYTES:
            yield sealed[start:index]
            start, size = index, 0
        size += len(payload)
    yield sealed[start:]
