"""Shards as an agent reads them: dated, attributed, and within a budget of bytes."""

from collections.abc import Sequence
from functools import lru_cache

from lanes.index.recalling import Found
from lanes.index.views import Hit
from node.common.framing import cut_to, inert, one_line, size
from node.common.wording import by_session, label_of
from node.common.zones import local, zone_name

ID_CHARS = 12
_LEAST_EXCERPT = 80  # below this, fewer hits say more
_FAVOURED = 3  # the first hits get twice the room
_NAME_BYTES, _TITLE_BYTES, _NOTE_BYTES = 40, 80, 160
_SESSION_TITLE_BYTES = 56
_AMENDMENTS, _LINKS = 2, 3


def legend() -> str:
    return f"Dates are in {zone_name()}."


def grouped(hits: Sequence[Found]) -> str:
    """Word hits whose excerpts fit already, each under its session and with what came with it."""
    lines = []
    for group in by_session(hits, _session_key):
        lines += [_session_line(group[0])] if _is_of_session(group[0]) else []
        for hit in group:
            lines.append(_entry(hit, group[0]))
            lines += [_entry(hit.prompt, group[0], "in reply to ")] if hit.prompt else []
            lines += [_entry(later, group[0], "then ") for later in hit.sequel]
    return "\n".join(lines)


def overhead(hit: Hit, shown: Sequence[Hit]) -> int:
    """Count the bytes that `grouped` spends on one more hit, which has no excerpt yet."""
    first = next((other for other in shown if _session_key(other) == _session_key(hit)), hit)
    opening = f"{_session_line(hit)}\n" if first is hit and _is_of_session(hit) else ""
    return size(f"{opening}{_entry(hit, first, 'then ')}\n")


def _is_of_session(hit: Hit) -> bool:
    return bool(hit.thread and hit.role)


def _session_key(hit: Hit) -> tuple[str, ...]:
    """Anyone who shares a lane can name any thread, so a group has one lane and one device."""
    return (hit.session or hit.thread, hit.lane, hit.device) if _is_of_session(hit) else (hit.id,)


def _session_line(hit: Hit) -> str:
    title = _short(hit.session_title, _SESSION_TITLE_BYTES)
    words = [
        f"# Session {_short(hit.session_short_id)}",
        f"“{title}”" if title else "",
        _name(hit.agent),
        _date(hit),
        f"{_name(hit.lane)}/{_name(hit.device)}",
        _name(hit.project),
    ]
    return " ".join(filter(None, words))


def _entry(hit: Hit, first: Hit, relation: str = "") -> str:
    """`first` is the hit that the session's line was made from."""
    notes = "".join(f"\n  {line}" for line in _amendment_lines(hit))
    if not _is_of_session(hit):
        return f"{heading(hit)}\n  {_excerpt_line(hit)}{notes}"
    date = _date(hit) if hit is not first and _date(hit) != _date(first) else ""
    label = relation + _name(label_of(hit.kind, hit.role, hit.form, hit.failed, hit.exit_status))
    words = [f"[{hit.id[:ID_CHARS]}]", date, label, *_remarks(hit)]
    return f"{' '.join(filter(None, words))}: {_excerpt_line(hit)}{notes}"


def _date(hit: Hit, clock: str = "%Y-%m-%d") -> str:
    return f"{'~' if hit.time_estimated else ''}{local(hit.event_time):{clock}}"


def listing(hits: Sequence[Hit], room: int, least: int = _LEAST_EXCERPT) -> list[str]:
    """Word each hit, from the first, for as long as each has room to say something."""
    parts: list[tuple[str, str]] = []
    needs: list[int] = []
    reserved = 0
    for hit in hits:
        head, tail = f"{heading(hit)}\n  ", "".join(f"\n  {line}" for line in _amendment_lines(hit))
        fixed, need = size(f"{head}{tail}\n"), size(_excerpt_line(hit))
        if parts and fixed + reserved + min(need, least) > room:
            break
        parts.append((head, tail))
        needs.append(need)
        room, reserved = room - fixed, reserved + min(need, least)
    entries = []
    for place, (head, tail) in enumerate(parts):
        floor = min(needs[place], least)
        weight = 2 if place < _FAVOURED else 1
        wanting = sum(need > least for need in needs[place + 1 :])
        gist = _excerpt_line(hits[place], floor + (room - reserved) * weight // (weight + wanting))
        room, reserved = room - size(gist), reserved - floor
        entries.append(f"{head}{gist}{tail}")
    return entries


def heading(hit: Hit, clock: str = "%Y-%m-%d") -> str:
    words = [
        f"[{hit.id[:ID_CHARS]}]",
        _date(hit, clock),
        f"{_name(hit.lane)}/{_name(hit.device)}",
        _name(hit.project),
        _short(hit.role if hit.kind == "import" else hit.kind),
        *_remarks(hit),
    ]
    return " ".join(filter(None, words))


def _remarks(hit: Hit) -> list[str]:
    words = []
    if hit.title and hit.title not in (hit.agent, f"{hit.agent} · {hit.project}"):
        words.append(f"“{_short(hit.title, _TITLE_BYTES)}”")
    if flags := _flags(hit):
        words.append(f"({'; '.join(flags)})")
    return words


def whole_text(hit: Hit) -> str:
    """Everything that was said in and about a shard."""
    if hit.withheld:
        lines = [_withheld(hit)]
    else:
        lines = [hit.body]
        lines += [
            f"amended {local(note.event_time):%Y-%m-%d} on {one_line(note.device)}: {note.text}"
            for note in hit.amendments
        ]
    if hit.retraction and hit.retraction.text:
        lines.append(
            f"retracted {local(hit.retraction.event_time):%Y-%m-%d}: {hit.retraction.text}"
        )
    details = {
        "title": hit.title if size(hit.title) > _TITLE_BYTES else "",
        "tags": ", ".join(hit.tags),
        "agent": hit.agent,
        "branch": hit.branch,
        "links": ", ".join(f"{link.relation} {link.id[:ID_CHARS]}" for link in hit.links),
    }
    if said := "; ".join(f"{name}: {value}" for name, value in details.items() if value):
        lines.append(f"({one_line(said)})")
    return inert("\n".join(lines))


def _flags(hit: Hit) -> list[str]:
    flags = [] if hit.sensitivity == "normal" else [hit.sensitivity]
    if hit.state == "retracted":
        flags.append("retracted")
    if hit.valid_until:
        verb = "expired" if hit.state == "expired" else "valid until"
        flags.append(f"{verb} {local(hit.valid_until):%Y-%m-%d}")
    if hit.last_verified:
        flags.append(f"verified {local(hit.last_verified):%Y-%m-%d}")
    if hit.wrong:
        flags.append("marked wrong")
    return flags + [f"{_short(k.relation)} {k.id[:ID_CHARS]}" for k in hit.links[-_LINKS:]]


def _amendment_lines(hit: Hit) -> list[str]:
    notes = [] if hit.withheld else hit.amendments
    lines = [
        f"amended {local(note.event_time):%Y-%m-%d}: {_short(note.text, _NOTE_BYTES)}"
        for note in notes[-_AMENDMENTS:]
    ]
    earlier = len(notes) - len(lines)
    return [f"(earlier amendments: {earlier})", *lines] if earlier else lines


def _excerpt_line(hit: Hit, room: int | None = None) -> str:
    """Put the excerpt on one line. If it must shrink, the text before the match goes first."""
    text = _withheld(hit) if hit.withheld else one_line(hit.excerpt)
    if room is None or size(text) <= room:
        return text
    if hit.matches:
        start = max(min(hit.matches[0][0] - room // 6, len(hit.excerpt) - room), 0)
        space = hit.excerpt.find(" ", start, hit.matches[0][0])
        if start and size(hit.excerpt[: hit.matches[-1][1]]) > room * 3 // 4:
            text = "…" + one_line(hit.excerpt[max(start, space) :])
    return _short(text, room)


def _withheld(hit: Hit) -> str:
    if hit.sensitivity == "private":
        return "(text withheld: pass private=true if the user wants it)"
    return "(text withheld: only the user can read it)"


def _short(text: str, room: int = _NAME_BYTES) -> str:
    text = one_line(text[: 4 * max(room, 1)])
    return text if size(text) <= room else cut_to(text, room - size("…")).rstrip("…") + "…"


@lru_cache(maxsize=64)
def _name(name: str) -> str:
    """The same few lanes, devices and projects come up in every line."""
    return _short(name)
