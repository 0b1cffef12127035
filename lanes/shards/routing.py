"""Copying a project's new shards from the personal lane into a shared one.

Whether a shard goes depends only on the shard and the route, never on how or when it reached the
log. So reading any part of the log again is safe.
"""

from msgspec import Struct, structs

from lanes.log.lane import Lane
from lanes.log.lanes import PERSONAL, Log
from lanes.log.reader import LogReader, Trail
from lanes.log.schema import last_row
from lanes.shards.copying import copy
from lanes.shards.writing import id_in, trails_of
from protocol.entries import Kind, Sensitivity
from protocol.errors import NotFound
from protocol.facts import Role
from protocol.merge import Shard, Stored, in_effect, merge

STEP_ROWS = 200
# A message that is dated further ahead than this came from a wrong clock, and may be old.
_LONGEST_LEAD = 600 * 10**6


class Route(Struct, frozen=True):
    lane: bytes  # This is the lane's id, since its name can pass to a lane with other members.
    notes_only: bool
    began: int  # Shards that were copied since this time are kept up to date.
    since: int  # Others are copied if they were said since this time.
    first_row: int  # Shards in earlier rows are older than the route, whatever the clock said.
    next_row: int


def route_some(log: Log, route: Route, domains: frozenset[str]) -> Route:
    """Copy what the next rows make due, and return the route as it then stands."""
    source, target, end = log.named(PERSONAL), log.lanes.get(route.lane), last_row(log.db) + 1
    if target is None:
        raise NotFound("this device has left that lane")
    target.require(Role.WRITER, "write")
    if route.next_row > end:  # The log was put back from a copy, so its rows will be used again.
        return structs.replace(route, first_row=end, next_row=end, since=log.world.now())
    if source.membership.absorbs or source.id_key is None:
        return route
    reader = LogReader(log.db, {source.number: source})
    if (span := reader.span_after(route.next_row - 1, STEP_ROWS)) is None:
        return structs.replace(route, next_row=end)
    due = [
        part
        for trail in reader.touched_between(*span)
        if (shard := merge(trail.entries)) and shard.content.domain.lower() in domains
        if (part := _due(trail, shard, route, target))
    ]
    if due:
        copy(due, target, links=False)
    return structs.replace(route, next_row=span[1] + 1)


def _due(trail: Trail, shard: Shard, route: Route, target: Lane) -> Trail | None:
    """Return as much of the shard as the route may send."""
    # A title or a recap never goes, since it may sum up what was said before the route was set.
    kinds = ("note", "decision") if route.notes_only else ("note", "decision", "import")
    if shard.content.kind not in kinds or trail.document < route.first_row:
        return None
    if shard.sensitivity != Sensitivity.NORMAL or not _is_new(trail, shard, route.began):
        return None
    if not shard.retraction and _is_new(trail, shard, route.since):
        return trail
    copies = trails_of(target, [id_in(target, shard.content.fingerprint)]).values()
    sent = {e.opened.content.operation for each in copies for e in in_effect(each.entries)}
    entries = [e for e in in_effect(trail.entries) if e.opened.content.operation in sent]
    if not entries:
        return None
    if not shard.retraction:
        return trail
    return structs.replace(trail, entries=[*entries, _without_reason(shard.retraction)])


def _is_new(trail: Trail, shard: Shard, since: int) -> bool:
    """Whether the shard is certain to have been said since then.

    Only this device's own captures count, because `since` is a time on its clock.
    """
    entries, own = in_effect(trail.entries), trail.lane.identity.public
    captures = [entry for entry in entries if entry.kind == Kind.CAPTURE]
    if not any(entry.author == own and not entry.opened.content.origin for entry in captures):
        return False
    written = min(entry.opened.content.time for entry in entries)
    if shard.content.event_time is None:
        return written >= since and shard.content.kind != "import"
    # An estimate may be a file's time of change, which anything that touches the file moves.
    is_certain = not shard.content.estimated and shard.event_time <= written + _LONGEST_LEAD
    dates = (entry.opened.content.event_time or since for entry in captures)
    return is_certain and min(written, *dates) >= since


def _without_reason(retraction: Stored) -> Stored:
    content = structs.replace(retraction.opened.content, body="")
    return structs.replace(retraction, plain=structs.replace(retraction.opened, content=content))
