"""The questions behind a plan: which shards would a forget or a share take? Nothing is changed.

Shards are given by their numbers in the index. Long lists are read in steps, to bound the memory.
"""

from collections.abc import Sequence

from msgspec import structs

from lanes.checkup import credentials
from lanes.checkup.findings import Exposed
from lanes.index.reader import Reader
from lanes.index.views import Hit
from lanes.intake.redaction import Redactor
from lanes.log import erasure
from lanes.search.types import Filters
from lanes.shards import choosing
from lanes.shards.results import SAMPLES, Chosen
from lanes.shards.reviving import STEP
from lanes.storage import Storage
from lanes.system.database import batches
from lanes.vault.withdrawals import Withdrawals
from protocol.entries import Content
from protocol.facts import Role
from protocol.merge import merge

_ALL = 2**31


class Choose:
    def __init__(self, storage: Storage, withdrawals: Withdrawals) -> None:
        self._storage, self._withdrawals = storage, withdrawals

    async def by_ids(self, prefixes: Sequence[str], lane: str | None) -> list[int]:
        await self._storage.settle()
        return await self._storage.survey(choosing.by_ids, prefixes, lane)

    async def by_text(
        self, text: str, lane: str | None, as_of: int | None, secrets: bool
    ) -> list[int]:
        matcher = choosing.Matcher(text, as_of, secrets)
        await self._storage.settle()
        await self._storage.visit_shards(matcher.visit, only=lane)
        return matcher.found

    async def by_filters(self, filters: Filters, hidden_too: bool = False) -> list[int]:
        """Return the shards that pass the filters, the newest first."""
        await self._storage.settle()
        asked = structs.replace(filters, lanes=None) if hidden_too else filters
        return await self._storage.survey(lambda r: r.search.timeline(r.db, asked, "event", _ALL))

    async def newest_in(self, name: str) -> list[int]:
        return await self.by_filters(
            Filters(lanes=[self._storage.log.named(name).number], retracted=True)
        )

    async def said_by(self, agent: str) -> dict[bytes, Content]:
        """Return what each of this agent's live shards holds, by its id."""
        found: dict[bytes, Content] = {}
        for batch in batches(await self.by_filters(Filters(agent=agent, retracted=True)), STEP):
            trails = await self._storage.survey(lambda r, numbers: r.log.documents(numbers), batch)
            found |= {t.id: shard.content for t in trails if (shard := merge(t.entries))}
        return found

    async def copies_of(self, numbers: Sequence[int]) -> list[int]:
        """Return the other shards that say the same as these, in any lane."""
        found: set[int] = set()
        for batch in batches(numbers, 10 * STEP):
            found.update(await self._storage.survey(choosing.copies_of, batch))
        return sorted(found.difference(numbers))

    async def with_parts(self, numbers: Sequence[int]) -> list[int]:
        """Add all that goes with these messages: parts, attachments and summaries that repeat."""
        parts = await self._storage.survey(choosing.with_parts, numbers)
        found = dict.fromkeys(parts)
        for batch in batches(parts, 10 * STEP):
            found |= dict.fromkeys(await self._storage.survey(choosing.dependents_of, batch))
        return list(found)

    async def to_forget(self, numbers: Sequence[int]) -> list[Chosen]:
        found: dict[str, Chosen] = {}
        for batch in batches(numbers, STEP):
            await self._storage.survey(choosing.forgettable, batch, found)
        for chosen in found.values():
            chosen.is_braked_elsewhere = await self.would_brake_peers(
                chosen.lane, len(chosen.numbers)
            )
        return list(found.values())

    async def would_brake_peers(self, name: str, tombstones: int) -> bool:
        lane = self._storage.log.named(name)

        def ask(reader: Reader) -> bool:
            return erasure.would_brake_peers(reader.log.db, lane, tombstones)

        return bool(lane.others) and await self._storage.survey(ask)

    async def to_share(self, numbers: Sequence[int], name: str, outcomes: bool = False) -> Chosen:
        """Keep the shards that the lane lacks, and that may be shared without being named."""
        lane = self._storage.log.named(name)
        lane.require_in_use(Role.WRITER, "write")
        chosen, touched = choosing.chosen_in(lane), (await self._withdrawals.so_far()).sessions
        for batch in batches(numbers, STEP):
            await self._storage.survey(choosing.shareable, batch, lane, chosen, outcomes, touched)
        return chosen

    async def exposed(self, text: str | None) -> list[Exposed]:
        """Return the shards that hold this text or, with none, what today's rules would redact."""
        return await credentials.find(self._storage, self.redactor_for(text))

    async def redacted_samples(self, ids: Sequence[bytes], text: str | None) -> list[Hit]:
        return await self._storage.survey(
            credentials.samples, ids[:SAMPLES], self.redactor_for(text)
        )

    def redactor_for(self, text: str | None) -> Redactor:
        return self._storage.redactor if text is None else credentials.OneText(text)
