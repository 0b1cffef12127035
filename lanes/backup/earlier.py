"""Whether an earlier backup may be replaced: it is of this memory, and holds nothing more.

A shard is compared by its id while its lane is here. A first pairing gives every shard a new id,
so the shards of a lane that is gone are opened, and looked for by their fingerprints.
"""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lanes.backup.records import Manifest, Page
from lanes.backup.sealed import Damaged, SealedReader, WrongPassphrase
from lanes.log.lanes import Log
from lanes.log.membership import Membership
from lanes.log.reader import LogReader
from lanes.system.database import Connection
from protocol.entries import Kind
from protocol.envelopes import Header, facts_of, read_header
from protocol.errors import InvalidInput
from protocol.facts import Key
from protocol.keyring import unbox_key
from protocol.primitives import Identity, decode, decoder_for
from protocol.sealing import KEY_HINT_BYTES, key_id, shard_id, unseal

_manifest_decoder, _page_decoder = decoder_for(Manifest), decoder_for(Page)


class Inventory:
    """The shards that a new backup holds or knows to be forgotten, with their last generations."""

    def __init__(self) -> None:
        self._generations: dict[bytes, int] = {}

    def add(self, header: Header, payloads: list[bytes | None]) -> None:
        for entry, payload in zip(header.entries, payloads, strict=True):
            counts = entry.kind == Kind.FORGET or (entry.kind == Kind.CAPTURE and payload)
            if counts and not self.covers(entry.shard, entry.generation):
                self._generations[entry.shard] = entry.generation

    def covers(self, shard: bytes, generation: int) -> bool:
        return self._generations.get(shard, -1) >= generation


def require_superseded(
    db: Connection, log: Log, inventory: Inventory, path: Path, passphrase: str
) -> None:
    if not path.exists() or not path.stat().st_size:
        return
    # Nothing can be restored from the part of a file that follows its damage.
    comparison = None
    with path.open("rb") as file, suppress(Damaged):
        try:
            reader = SealedReader(file, passphrase)
        except WrongPassphrase:
            raise InvalidInput(
                f"{path} is a backup that this passphrase does not open, and was left alone: if "
                "you have changed the passphrase, move that file away or give a new file name"
            ) from None
        manifest: Manifest = decode(_manifest_decoder, reader.read() or b"", "backup")
        comparison = _Comparison(LogReader(db, log.by_number), log, inventory, manifest)
        for message in iter(reader.read, None):
            comparison.read(decode(_page_decoder, message, "backup"))
    if comparison and not comparison.is_of_this_memory:
        raise InvalidInput(
            f"{path} is a backup of another memory, and was left alone: give a new file name, or "
            f"merge it into this one with `memlane restore {shlex.quote(str(path))}`"
        )
    if comparison and comparison.lacking:
        raise InvalidInput(
            f"{path} holds shards that this memory lacks and did not forget "
            f"({len(comparison.lacking):,}), and was left alone: give a new file name, or run "
            f"`memlane doctor` and bring them back with `memlane restore {shlex.quote(str(path))}`"
        )


class _Comparison:
    def __init__(self, reader: LogReader, log: Log, inventory: Inventory, manifest: Manifest):
        self._reader, self._lanes, self._inventory = reader, log.lanes, inventory
        keys, self._personal = log.key_file.keys, manifest.lanes[0].lane
        self._left = {*keys.left} - log.lanes.keys()
        self._keyrings = {each.lane: _Keyring(each) for each in manifest.lanes}
        self.is_of_this_memory = self._personal in {*log.lanes, *keys.left, *keys.merged}
        self.lacking: dict[bytes, int] = {}  # This has the generation of each shard.

    def read(self, page: Page) -> None:
        for kept in () if page.lane in self._left else page.envelopes:
            header = read_header(kept.envelope.header)
            self._keyrings[page.lane].take(header)
            for entry, payload in zip(header.entries, kept.envelope.payloads, strict=True):
                clear = (entry.kind, entry.shard, entry.generation, entry.sensitivity)
                if entry.kind == Kind.FORGET:
                    if self.lacking.get(entry.shard, entry.generation) <= entry.generation:
                        self.lacking.pop(entry.shard, None)
                elif entry.kind == Kind.CAPTURE and payload:
                    ids = self._ids_here(page.lane, clear, payload)
                    if not any(self._inventory.covers(each, entry.generation) for each in ids):
                        self.lacking[entry.shard] = entry.generation

    def _ids_here(
        self, lane: bytes, clear: tuple[int, bytes, int, int], payload: bytes
    ) -> Iterator[bytes]:
        yield clear[1]
        if plain := unseal(lane, self._keyrings[lane].keys, clear, payload):
            keys = filter(None, (each.id_key for each in self._lanes.values()))
            ids = [shard_id(key, plain.content.fingerprint) for key in keys]
            if lane == self._personal and not self.is_of_this_memory:
                # Copies keep their operation ids, which two scans of one history do not share.
                self.is_of_this_memory = any(
                    entry.plain and entry.plain.content.operation == plain.content.operation
                    for trail in self._reader.shards(ids)
                    for entry in trail.entries
                )
            yield from ids


class _Keyring:
    """The keys that the device had in one lane of the backup."""

    def __init__(self, membership: Membership) -> None:
        self._identity = Identity(membership.seed)
        self.keys = {key_id(key)[:KEY_HINT_BYTES]: key for key in membership.keys}

    def take(self, header: Header) -> None:
        me = self._identity
        for fact in (fact for fact in facts_of(header) if isinstance(fact, Key)):
            for box in (box for member, box in fact.boxes if member == me.public):
                if key := unbox_key(me, fact.key_id, box):
                    self.keys[fact.key_id[:KEY_HINT_BYTES]] = key
