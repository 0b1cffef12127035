"""A session from end to end, a page at a time."""

import numpy as np
from msgspec import structs

from lanes.index.reader import Reader
from lanes.index.sessions.outline import Outline, Scope
from lanes.index.views import Showing, Transcript, Turn
from lanes.intake.prepare import POSITIONS_PER_RECORD
from lanes.search.types import Filters
from protocol.errors import NotFound
from protocol.merge import merge, tombstones

_ROWS_EXAMINED = 16


def transcript(
    reader: Reader, session: str, filters: Filters, reveal: int, page: tuple[int, int, str]
) -> Transcript:
    """`page` is the limit, the offset, and perhaps the id of a shard whose page is wanted."""
    limit, offset, at = page
    listing = structs.replace(filters, retracted=True)
    outlines = Scope(reader, listing).outlines([session])
    if not outlines:
        raise NotFound(f"session {session[:60]} has nothing that passes the filters")
    outline = outlines[0]
    if at:
        offset = _place_of(outline, reader.find(at).document) // limit * limit
    numbers = outline.numbers[offset : offset + limit].tolist()
    after_gaps, turns = _after_forgotten(outline).intersection(numbers), []
    for trail, shard in reader.visible(numbers, listing):
        is_shown = filters.retracted or not shard.retraction
        hit = reader.hit(trail, shard, Showing(reveal if is_shown else -1, 0), filters.as_of)
        is_part = hit.belongs_to and hit.position % POSITIONS_PER_RECORD < POSITIONS_PER_RECORD // 2
        turn = Turn(
            **structs.asdict(hit),
            continues=bool(is_part),
            forgotten_before=trail.document in after_gaps,
        )
        turns.append(turn)
    readable = structs.replace(filters, max_sensitivity=min(reveal, filters.max_sensitivity))
    [described] = Scope.around(reader, readable).outlines([session]) or [outline]
    described.is_withheld = described is outline
    end, total = offset + len(numbers), len(outline.numbers)
    about = described.session()
    for turn in turns:
        turn.session_title = about.title
    return Transcript(about, turns, offset, total, end if end < total else None)


def _place_of(outline: Outline, number: int) -> int:
    """The shard may be another lane's copy of the one that is listed, so its time is looked up."""
    if number in outline.place:
        return outline.place[number]
    times = outline.scope.view["event_time"]
    place = np.searchsorted(times[outline.numbers], times.take(number, mode="clip"))
    return min(int(place), len(outline.numbers) - 1)


def _after_forgotten(outline: Outline) -> set[int]:
    """Return the shards that follow a forgotten turn.

    Forgetting erases a shard's thread too. What is left is a gap in the thread's positions, with a
    forgotten shard and no live one in the log between the shards on either side of that gap.
    """
    view, found = outline.scope.view, set()
    for strand in np.unique(outline.strands):
        numbers = outline.numbers[outline.strands == strand]
        steps = np.diff(view["position"][numbers])
        gaps = np.flatnonzero((np.diff(numbers) > 1) & (steps > 1))
        for first, last in zip(numbers[gaps].tolist(), numbers[gaps + 1].tolist(), strict=True):
            if not view["shard"][first + 1 : last].any():
                rows = range(first + 1, last)[:_ROWS_EXAMINED]
                trails = outline.scope.reader.log.documents(rows)
                if any(tombstones(t.entries) and not merge(t.entries) for t in trails):
                    found.add(last)
    return found
