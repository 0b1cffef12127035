"""Stored shards that a redactor would change, and replacing them everywhere."""

import json
import re
import unicodedata
from collections.abc import Sequence
from urllib.parse import quote, quote_plus

from msgspec import structs

from lanes.checkup.findings import Exposed
from lanes.index.reader import Reader
from lanes.index.views import Hit, Showing
from lanes.intake.prepare import redact_content
from lanes.intake.redaction import Redactor
from lanes.intake.redaction.spans import Span, settle
from lanes.log.lanes import Log
from lanes.log.reader import Trail
from lanes.search.excerpt import excerpt
from lanes.shards import forgetting, writing
from lanes.shards.copying import carried, restated
from lanes.storage import Storage
from lanes.system.database import batches
from protocol.entries import Kind
from protocol.facts import Role
from protocol.generations import LAST_GENERATION
from protocol.merge import Shard, in_effect, merge
from protocol.sealing import Plain

_STEP = 100
_WITH_TEXT = (Kind.CAPTURE, Kind.AMEND, Kind.RETRACT)


class Finder:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self.found: list[Exposed] = []

    def visit(self, trail: Trail) -> None:
        """Every entry is read, since a capture that lost to a longer one is still on the disk."""
        entries = in_effect(trail.entries)
        if any(_redacted(e.opened, self._redactor) for e in entries) and merge(trail.entries):
            self.found.append(Exposed(trail.id, trail.lane.name, _may_replace(trail)))


class OneText(Redactor):
    """Finds one text alone: as typed, in any Unicode form, or escaped for URLs or JSON."""

    def __init__(self, text: str) -> None:
        forms = {unicodedata.normalize(form, text) for form in ("NFC", "NFD")} | {text}
        forms |= {quote(text, safe=""), quote_plus(text), json.dumps(text)[1:-1]}
        lines = (re.split(r"\s*\n\s*", form) for form in sorted(forms, key=len, reverse=True))
        self._pattern = re.compile("|".join(r"\s+".join(map(re.escape, each)) for each in lines))

    def find(self, text: str) -> list[Span]:
        spans = [Span(*found.span(), "text") for found in self._pattern.finditer(text)]
        return settle(text, spans) if spans else spans


async def find(storage: Storage, redactor: Redactor) -> list[Exposed]:
    finder = Finder(redactor)
    await storage.finish_copies()
    await storage.visit_shards(finder.visit)
    return finder.found


def samples(reader: Reader, ids: Sequence[bytes], redactor: Redactor) -> list[Hit]:
    """Show these shards as they would be, so that a plan never prints the credential."""
    hits = []
    for trail in reader.log.shards(ids):
        entries = [
            structs.replace(entry, plain=_redacted(entry.opened, redactor) or entry.plain)
            for entry in in_effect(trail.entries)
        ]
        if shard := merge(entries):
            hit = reader.hit(trail, shard, Showing(excerpt_chars=0), None)
            hit.session_title = ""  # It may be made from the very text that is to be redacted.
            hit.excerpt, hit.matches = excerpt(hit.body, "redacted", Showing().excerpt_chars, False)
            hits.append(hit)
    return hits


async def replace_all(storage: Storage, exposed: Sequence[Exposed], redactor: Redactor) -> int:
    replaced = 0
    for lane in {each.lane for each in exposed}:
        for ids in batches([each.id for each in exposed if each.lane == lane], _STEP):
            replaced += await storage.on_log(replace, storage.log, lane, ids, redactor)
    await storage.settle()
    return replaced


def replace(log: Log, name: str, ids: Sequence[bytes], redactor: Redactor) -> int:
    """Write, in one commit, redacted copies of each shard's entries and a tombstone for the old."""
    lane, count = log.named(name), 0
    entries: list[tuple[Plain, int]] = []
    for trail in writing.trails_of(lane, ids).values():
        if (shard := merge(trail.entries)) and _may_replace(trail):
            entries += _replacement(trail, shard, redactor)
            count += 1
    lane.write([plain for plain, _ in entries], [learned for _, learned in entries])
    return count


def _replacement(trail: Trail, shard: Shard, redactor: Redactor) -> list[tuple[Plain, int]]:
    world, tombstone = trail.lane.world, forgetting.tombstone(trail, shard)
    tombstone.content.operation, tombstone.content.time = (
        world.entropy(writing.OPERATION_BYTES),
        world.now(),
    )
    kept = [entry for entry in carried(trail, shard) if entry.kind != Kind.FORGET]
    # Generations keep their distances: a retraction that a revival undid must stay undone.
    rise = tombstone.generation + 1 - min(entry.generation for entry in kept)
    copies = []
    for entry in kept:
        plain = restated(trail, shard, entry, trail.id)
        plain.generation += rise
        copies.append((_redacted(plain, redactor) or plain, entry.learned))
    # The tombstone goes last, so that no peer ever holds it without the copies.
    return [*copies, (tombstone, world.now())]


def _redacted(plain: Plain, redactor: Redactor) -> Plain | None:
    """Return None if the rules change nothing."""
    if plain.kind not in _WITH_TEXT:
        return None
    title, tags, content, removed = redact_content(plain.title, plain.tags, plain.content, redactor)
    return structs.replace(plain, title=title, tags=tags, content=content) if removed else None


def _may_replace(trail: Trail) -> bool:
    """A writer's tombstone reaches its own entries alone, and a contested lane erases nothing."""
    lane = trail.lane
    has_room = 2 * max(entry.generation for entry in trail.entries) < LAST_GENERATION
    all_own = all(entry.author == lane.identity.public for entry in in_effect(trail.entries))
    may_write = lane.role == Role.ADMIN or (lane.role == Role.WRITER and all_own)
    return may_write and has_room and not lane.roster.contested
