"""Joins the importer to a vault."""

from collections.abc import Mapping, Sequence

from lanes.index.follower import Index
from lanes.intake.drafts import Prepared
from lanes.log.lanes import Log
from lanes.shards.writing import Status, id_in
from lanes.vault import Vault
from protocol.facts import Role
from protocol.merge import merge, tombstones


class VaultSink:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault

    async def store(self, shards: Sequence[Prepared], lane: str) -> Sequence[Status]:
        vault, gone = self._vault, set[bytes]()
        if len(vault.log.lanes) > 1:
            gone = await vault.on_log(_forgotten_elsewhere, vault.log, shards, lane)
        await vault.indexing.keep_pace()
        kept = [shard for shard in shards if shard.content.fingerprint not in gone]
        stored = iter(await vault.store(kept, lane))
        return [
            "forgotten" if s.content.fingerprint in gone else next(stored).status for s in shards
        ]

    async def bookmarks(self) -> dict[str, bytes]:
        return await self._vault.on_index(Index.bookmarks)

    async def save_bookmarks(self, changed: Mapping[str, bytes | None]) -> None:
        await self._vault.on_index(Index.save_bookmarks, changed)


def _forgotten_elsewhere(log: Log, shards: Sequence[Prepared], lane: str) -> set[bytes]:
    """A tombstone is of one lane, and a changed route must not carry a message past it."""
    fingerprints = [shard.content.fingerprint for shard in shards if shard.content.kind == "import"]
    ids = {
        id_in(other, fingerprint): fingerprint
        for other in log.lanes.values()
        if other.id_key and other.name != lane and other.role in (Role.WRITER, Role.ADMIN)
        for fingerprint in fingerprints
    }
    trails = log.reader.shards(list(ids))
    return {ids[t.id] for t in trails if tombstones(t.entries) and not merge(t.entries)}
