"""The verbs on shards. A write is on disk when it returns, and every later read finds it."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from msgspec import json, structs

from lanes.checkup import credentials
from lanes.checkup.findings import Exposed
from lanes.index import recalling, summary
from lanes.index.follower import Index
from lanes.index.reader import Reader, Row, export_rows
from lanes.index.views import Events, Hit, Hits, Revised, Showing, Shown
from lanes.intake.drafts import UNENCRYPTED, Draft, Prepared
from lanes.intake.prepare import prepare
from lanes.intake.redaction import Redactor
from lanes.search.types import Clock, Filters, Query
from lanes.shards import choosing, copying, forgetting, linking, reviving, twins, writing
from lanes.shards.results import Captured, Chosen, Status, Stored
from lanes.shards.reviving import STEP
from lanes.storage import Storage, VaultSettings
from lanes.system.database import StorageError, batches
from lanes.vault.care import Care
from lanes.vault.choose import Choose
from lanes.vault.hints import Hints
from lanes.vault.lanes import Lanes
from lanes.vault.members import Members
from lanes.vault.peering import Peering
from lanes.vault.projects import Projects
from lanes.vault.recovery import Recovery
from lanes.vault.sessions import Sessions
from lanes.vault.withdrawals import Withdrawals
from protocol.entries import Content, Kind, Sensitivity
from protocol.facts import Role

H = TypeVar("H", bound=Hits)

CATCHING_UP = "the index is still catching up, so some shards are not found yet"
RETRACTED = "it was retracted, so recall leaves it out: `capture --revive` brings it back"
UNINDEXED = "stored, but not searchable until the index can be written: see `memlane status`"
NO_CREDENTIALS = "credentials are removed even from a secret: keep them in a password manager"
_INLINE_CHARS = 4000  # Longer text is redacted off the event loop.


class Vault:
    """Open it with `async with Vault(folder, settings) as vault`. The verbs on larger things
    are in `sessions`, `hints`, `lanes`, `members`, `projects`, `care` and `recovery`. The network
    uses `peering`."""

    def __init__(self, folder: Path, settings: VaultSettings) -> None:
        self._storage = storage = Storage(folder, settings)
        self.folder, self.settings = folder, settings
        self.supervisor = storage.supervisor
        self.withdrawals = Withdrawals(storage)
        self.choose = Choose(storage, self.withdrawals)
        self.members, self.projects = Members(storage), Projects(storage)
        self.lanes, self.care, self.peering = Lanes(storage), Care(storage), Peering(storage)
        self.sessions, self.recovery = Sessions(storage), Recovery(storage)
        self.hints = Hints(storage)

    @property
    def redactor(self) -> Redactor:
        return self._storage.redactor

    @redactor.setter
    def redactor(self, redactor: Redactor) -> None:
        self._storage.redactor = redactor

    async def __aenter__(self) -> "Vault":
        await self._storage.__aenter__()
        self.withdrawals.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._storage.__aexit__()

    # Writing.

    async def capture(
        self,
        draft: Draft,
        lane: str,
        revive: bool = False,
        by_agent: bool = False,
        aliases: Sequence[str] = (),
        supersedes: str | None = None,
    ) -> Stored:
        shard, log = await self._prepare(draft), self._storage.log
        older = await self._storage.peek(Reader.find_live, supersedes) if supersedes else None

        def write() -> list[Captured]:
            log.named(lane).require_in_use(Role.WRITER, "write")
            twins.set_apart(log.named(lane), shard, by_agent, aliases)
            if older:
                linking.require_supersedable(log.named(lane), older[0], shard)
            stored = writing.store(log, [shard], lane, revive)
            if older:
                linking.supersede(log.named(lane), older[0].id, stored[0].id)
            return stored

        [captured] = await self._storage.on_log(write)
        if older:
            self._storage.expect(older[0].id)
        return await self._stored(captured, shard.sensitivity, shard.redactions)

    async def revise(self, prefix: str, kind: Kind, content: Content, showing: Showing) -> Revised:
        """Add an amendment, retraction, verification or mark. Its text is redacted here."""
        storage, redactions = self._storage, 0
        if kind == Kind.AMEND or (kind == Kind.RETRACT and content.body):
            note = await self._prepare(Draft(content.body))
            content.body, redactions = note.content.body, note.redactions
        trail, shard = await storage.peek(Reader.find_live, prefix)
        await storage.on_log(writing.revise, storage.log, trail, shard, kind, content)
        hit = await storage.peek(lambda read: read.hit(*read.find_live(prefix), showing, None))
        storage.expect(trail.id)
        kin = await storage.read(choosing.kin_of, trail.document) if kind == Kind.RETRACT else []
        return Revised(**structs.asdict(hit), redactions=redactions, untouched=kin)

    async def unretract(self, prefix: str, showing: Showing) -> Revised:
        storage = self._storage
        trail, _ = await storage.peek(Reader.find_live, prefix)
        await storage.on_log(reviving.unretract, storage.log, trail)
        storage.expect(trail.id)
        hit = await storage.peek(lambda read: read.hit(*read.find_live(prefix), showing, None))
        return Revised(**structs.asdict(hit))

    async def share(self, prefix: str, lane: str) -> Stored:
        storage = self._storage
        trail, shard = await storage.peek(Reader.find_live, prefix)
        copied = await storage.on_log(copying.share, storage.log, [trail.document], lane, bool)
        captured = copied[0] if copied else Captured(trail.id, "forgotten")
        return await self._stored(captured, shard.sensitivity)

    async def share_all(self, chosen: Chosen) -> int:
        """Copy what `choose.to_share` chose, and return how many shards the lane gained."""
        storage, created = self._storage, 0
        for numbers in batches(chosen.numbers, STEP):
            asked = (numbers, chosen.lane, choosing.may_share_in_bulk)
            copied = await storage.on_log(copying.share, storage.log, *asked)
            created += sum(each.status == "created" for each in copied)
            await storage.keep_pace()
        await storage.catch_up()
        return created

    async def forget(self, chosen: Iterable[Chosen]) -> int:
        """Erase what `choose.to_forget` chose, and return how many shards went."""
        storage, forgotten = self._storage, 0
        ordered = (sorted(each.numbers) for each in chosen)  # The index drops neighbours in bulk.
        for numbers in (batch for each in ordered for batch in batches(each, STEP)):
            forgotten += await storage.on_log(forgetting.forget_numbered, storage.log, numbers)
        await storage.erase_due()
        return forgotten

    async def redact(self, exposed: Sequence[Exposed], text: str | None) -> int:
        """Replace what `choose.exposed` found with redacted copies, and return how many."""
        return await credentials.replace_all(self._storage, exposed, self.choose.redactor_for(text))

    async def link(self, ids: Sequence[bytes], relation: str) -> None:
        await self._storage.on_log(linking.link, self._storage.log, ids, relation)

    # Importing. These three make a vault the importer's sink.

    async def store(
        self, shards: Sequence[Prepared], lane: str, revive: bool = False
    ) -> Sequence[Status]:
        """Store one batch of a long import, which ends with `settle`."""
        storage = self._storage
        await storage.keep_pace()
        return await storage.on_log(forgetting.store_imported, storage.log, shards, lane, revive)

    async def bookmarks(self) -> dict[str, bytes]:
        return await self._storage.on_index(Index.bookmarks)

    async def save_bookmarks(self, changed: Mapping[str, bytes | None]) -> None:
        await self._storage.on_index(Index.save_bookmarks, changed)

    async def settle(self) -> None:
        """Return when all that is stored is searchable, and all that is forgotten is erased."""
        await self._storage.finish_copies()
        await self.withdrawals.spread()
        await self._storage.settle()

    # Reading.

    async def recall(self, query: Query, showing: Showing) -> recalling.Recalled:
        return self._warned(await self._storage.read(recalling.recall, query, showing))

    async def timeline(
        self, filters: Filters, clock: Clock, showing: Showing, page: tuple[int, int, bool]
    ) -> Hits:
        """`page` is the limit, the offset, and whether the oldest come first."""
        hits = await self._storage.read(Reader.timeline, filters, clock, showing, *page)
        return self._warned(Hits(hits))

    async def samples(self, numbers: Sequence[int], showing: Showing) -> list[Hit]:
        return await self._storage.read(Reader.hits, numbers, Filters(retracted=True), showing)

    async def most_useful(self, filters: Filters, showing: Showing, limit: int) -> list[Hit]:
        return await self._storage.read(Reader.most_useful, filters, showing, limit)

    async def activity(self, filters: Filters, by: Clock, spans: int) -> list[tuple[int, int, int]]:
        return await self._storage.read(lambda r: r.search.activity(r.db, filters, by, spans))

    async def facets(self, filters: Filters) -> dict[str, list[tuple[str, int]]]:
        return await self._storage.read(lambda reader: reader.search.facets(reader.db, filters))

    async def show(
        self, prefix: str, as_of: int | None, reveal: int, reach: int, around: Showing
    ) -> Shown:
        """Return one shard, with up to `reach` neighbours on each side in its thread."""
        accessed = self._storage.accessed
        return await self._storage.read(Reader.show, prefix, as_of, reveal, reach, around, accessed)

    async def history(self, prefix: str, reveal: int) -> Events:
        return await self._storage.read(Reader.history, prefix, reveal)

    async def similar(self, shard: bytes) -> list[bytes]:
        return await self._storage.peek(linking.neighbours_of, shard)

    async def unlinked_texts(self, ids: Sequence[bytes]) -> list[str]:
        """Return the texts of two shards that a model may compare, the earlier first, or none."""
        return [note.text for note in await self._storage.peek(lambda r: linking.pair(r.log, ids))]

    async def export(
        self, lane: str | None, filters: Filters | None = None
    ) -> AsyncIterator[bytes]:
        """A wrong lane is refused here, before the first page of JSON Lines is asked for.

        Without filters it walks the log, so that it gives every shard whatever ails the index.
        """
        storage, log = self._storage, self._storage.log
        await storage.finish_copies()
        shown = [each for each in log.lanes.values() if not each.membership.hidden]
        lanes = shown if lane is None else [log.named(lane)]
        readable = {each.number: each for each in lanes if each.id_key}
        numbers = (await self.choose.by_filters(filters))[::-1] if filters else []
        titled_by = Filters(lanes=list(readable), as_of=filters.as_of if filters else None)
        with suppress(StorageError):
            await storage.catch_up()

        async def lines(rows: list[Row]) -> bytes:
            with suppress(StorageError):
                await storage.survey(Reader.name_sessions, rows, titled_by)
            return json.Encoder().encode_lines(rows)

        async def chosen(filters: Filters) -> AsyncIterator[bytes]:
            for batch in batches(numbers, STEP):
                yield await lines(await storage.survey(Reader.rows_to_export, batch, filters))

        async def everything() -> AsyncIterator[bytes]:
            after: int | None = 0
            async with storage.side_thread() as thread:
                while after is not None:
                    await storage.stand_aside()
                    after, rows = await thread.run(
                        export_rows, thread.db, readable, after, log.world.now()
                    )
                    yield await lines(rows)

        return chosen(filters) if filters else everything()

    async def summary(self) -> summary.Summary:
        return await self._storage.peek(summary.summarise, self._storage.log.lanes.values())

    async def indexed(self) -> tuple[int, int] | None:
        """Return the rows that the index has read, and all that there are, while it is behind."""
        behind = await self._storage.peek(lambda reader: reader.index.backlog(reader.log.db))
        done = self._storage.index.progress.row
        return (done, done + behind) if behind else None

    async def warm(self) -> None:
        await self._storage.peek(lambda reader: reader.search.warm(reader.db))

    async def _prepare(self, draft: Draft) -> Prepared:
        self._storage.note_request()
        if len(draft.body) > _INLINE_CHARS:
            return (await asyncio.to_thread(prepare, draft, self.redactor))[0]
        return prepare(draft, self.redactor)[0]

    async def _stored(self, captured: Captured, sensitivity: int, redactions: int = 0) -> Stored:
        notes = {
            UNENCRYPTED: sensitivity > Sensitivity.NORMAL,
            UNINDEXED: self._storage.is_index_failing,
            RETRACTED: captured.is_retracted,
            NO_CREDENTIALS: sensitivity >= Sensitivity.SECRET and redactions > 0,
        }
        self._storage.expect(captured.id)
        await self._storage.let_writes_finish()
        return Stored(captured.id.hex(), captured.status, redactions, [*filter(notes.get, notes)])

    def _warned(self, found: H) -> H:
        index = self._storage.index
        is_behind = index.is_busy or index.queued or self._storage.is_index_failing
        found.warnings += [CATCHING_UP] if is_behind else []
        return found
