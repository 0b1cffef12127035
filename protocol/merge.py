"""A shard's state: a pure function of its entries, whatever order they came in."""

from collections.abc import Iterable, Sequence
from operator import attrgetter

from msgspec import Struct, structs

from protocol.entries import Content, Kind, Sensitivity
from protocol.facts import Role
from protocol.sealing import Plain

USEFUL, WRONG = "useful", "wrong"
REPLACES = "replaces"  # A mark of this kind takes the place of its device's earlier marks.
# None leaves an expiry as it is, so this `valid_until`, the start of the year 9999, lifts one.
NO_EXPIRY = 253_370_764_800_000_000
_SINGLE_VALUES = ("kind", "domain", "project", "source", "role", "agent", "user", "branch")
_KINDS = frozenset(Kind)
_rank = attrgetter("rank")


class Stored(Struct, gc=False):
    """An entry, with its place in the graph and the role with which its author wrote it."""

    row: int  # This node keeps the entry here. The row never affects the merge.
    learned: int  # This node learned of the entry at this time, which matters only for `as_of`.
    kind: int
    generation: int
    sensitivity: int
    author: bytes
    role: Role | None  # This is None if the entry's envelope is held.
    # Entries are ordered by their envelope's depth, its id, and their place within it.
    rank: tuple[int, bytes, int]
    plain: Plain | None  # This is None if the payload is erased or missing, or will not open.

    @property
    def opened(self) -> Plain:
        assert self.plain is not None, "only entries that opened take part in a shard"
        return self.plain

    def reaches(self, other: "Stored") -> bool:
        """Return whether this retract or forget applies to the other entry."""
        in_reach = self.role == Role.ADMIN or self.author == other.author
        return in_reach and other.generation <= self.generation


class Shard(Struct, gc=False):
    capture: Stored  # This is the capture whose body counts.
    title: str
    tags: Sequence[str]
    content: Content  # This is that capture's content, with fields merged from the others.
    event_time: int
    sensitivity: int
    generation: int
    learned: int
    amendments: Sequence[Stored] = ()
    retraction: Stored | None = None
    verification: Stored | None = None
    useful: int = 0
    wrong: int = 0
    links: Sequence[Stored] = ()
    marks: Sequence[Stored] = ()


def tombstones(entries: Iterable[Stored]) -> list[Stored]:
    """Return each author's forget with the highest generation. It covers all their earlier ones.

    Only headers are read, so that keepers erase exactly what readers erase.
    """
    return _highest_each(e for e in entries if e.kind == Kind.FORGET and e.role is not None)


def covering(entry: Stored, forgets: Iterable[Stored]) -> list[Stored]:
    return [forget for forget in forgets if entry.kind != Kind.FORGET and forget.reaches(entry)]


def in_effect(entries: Sequence[Stored]) -> list[Stored]:
    """Return in rank order the entries that are not held, forgotten, unreadable or a copy."""
    return _distinct([entry for entry in _surviving(entries) if entry.plain])


def merge(entries: Sequence[Stored], as_of: int | None = None) -> Shard | None:
    """Return the shard, or None if it is forgotten or held, or was not yet learned at `as_of`."""
    # Nearly every shard has one entry, so that case has a short path.
    if len(entries) == 1 and as_of is None:
        only = entries[0]
        counts = only.kind == Kind.CAPTURE and only.plain and only.role is not None
        return _captured(only) if counts else None
    surviving = _surviving(entries)
    alive = [e for e in surviving if e.plain and (as_of is None or e.learned <= as_of)]
    by_kind = {kind: [entry for entry in alive if entry.kind == kind] for kind in _KINDS}
    captures = by_kind[Kind.CAPTURE]
    if not captures:
        return None
    shard = _captured(max(captures, key=_body_precedence))
    # Sensitivity comes from headers, so that a relay cannot lower it by withholding a payload.
    strictest = max(entry.sensitivity for entry in surviving if entry.kind == Kind.CAPTURE)
    shard.sensitivity = min(strictest, Sensitivity.SECRET)
    _merge_captures(shard, captures)
    dated = (e.opened.content for e in reversed(alive) if e.kind in (Kind.CAPTURE, Kind.VERIFY))
    until = next((each.valid_until for each in dated if each.valid_until is not None), None)
    shard.content.valid_until = None if until == NO_EXPIRY else until
    retracts, notes = _highest_each(by_kind[Kind.RETRACT]), by_kind[Kind.AMEND]
    if all(any(retract.reaches(capture) for retract in retracts) for capture in captures):
        shard.retraction = max((r for r in retracts if any(map(r.reaches, captures))), key=_rank)
    else:
        writers = [retract for retract in retracts if retract.role == Role.WRITER]
        notes = [n for n in notes if not any(r.reaches(n) and r.rank > n.rank for r in writers)]
    shard.amendments = _distinct(notes)
    shard.verification = next(reversed(by_kind[Kind.VERIFY]), None)
    shard.marks = _standing(_distinct(by_kind[Kind.MARK]))
    verdicts = [mark.opened.content.body for mark in shard.marks]
    shard.useful, shard.wrong = verdicts.count(USEFUL), verdicts.count(WRONG)
    shard.links = _distinct(by_kind[Kind.LINK])
    return shard


def time_precedence(content: Content) -> tuple[bool, bool, int]:
    """Return a key by which a stated time sorts first, then an estimate, then a time of writing."""
    if content.event_time is None:
        return True, True, content.time
    return False, content.estimated, content.event_time


def _surviving(entries: Sequence[Stored]) -> list[Stored]:
    """Return in rank order the entries of a known kind that are neither held nor forgotten."""
    forgets = tombstones(entries)
    left = [
        entry
        for entry in sorted(entries, key=_rank)
        if entry.kind in _KINDS and entry.role is not None and not covering(entry, forgets)
    ]
    admins_forgot = any(forget.role == Role.ADMIN for forget in forgets)
    revivals = (e for e in left if e.kind == Kind.CAPTURE and e.role == Role.ADMIN and e.plain)
    if admins_forgot and not any(revivals):
        return [entry for entry in left if entry.kind == Kind.FORGET]
    return left


def _highest_each(verbs: Iterable[Stored]) -> list[Stored]:
    """Return each author's entry with the highest generation.

    So a flood of retracts or forgets costs no more than one does.
    """
    ascending = sorted(verbs, key=attrgetter("generation", "rank"))
    return list({verb.author: verb for verb in ascending}.values())


def _standing(marks: Iterable[Stored]) -> list[Stored]:
    """Drop the marks that were replaced. Copies have one author, so `origin` tells them apart."""
    by_device: dict[tuple[bytes, str], list[Stored]] = {}
    for mark in marks:
        said = mark.opened.content
        earlier = by_device.setdefault((mark.author, said.origin), [])
        if said.kind == REPLACES:
            earlier.clear()
        earlier.append(mark)
    return [mark for each in by_device.values() for mark in each]


def _distinct(entries: Iterable[Stored]) -> list[Stored]:
    """Drop copies. The text is compared too, or reusing an operation id would hide an entry."""
    first: dict[object, Stored] = {}
    for entry in entries:
        said = entry.opened.content
        accumulates = entry.kind in (Kind.AMEND, Kind.MARK, Kind.LINK)
        operation = (entry.kind, said.operation, said.body, said.kind, said.target)
        first.setdefault(operation if accumulates else entry.rank, entry)
    return list(first.values())


def _body_precedence(capture: Stored) -> tuple[bool, int, tuple[int, bytes, int]]:
    return capture.role == Role.ADMIN, capture.opened.content.length, capture.rank


def _captured(capture: Stored) -> Shard:
    plain = capture.opened
    content = plain.content
    return Shard(
        capture,
        plain.title,
        plain.tags,
        content,
        content.time if content.event_time is None else content.event_time,
        min(capture.sensitivity, 2),  # A sensitivity from a later version is treated as secret.
        capture.generation,
        capture.learned,
    )


def _merge_captures(shard: Shard, captures: Sequence[Stored]) -> None:
    newest_first = [capture.opened for capture in reversed(captures)]
    contents = [plain.content for plain in newest_first]
    earliest = min(contents, key=time_precedence)
    threaded = next((content for content in contents if content.thread), shard.content)
    shard.content = structs.replace(
        shard.content,
        event_time=earliest.event_time,
        estimated=earliest.estimated,
        thread=threaded.thread,
        position=threaded.position,
        utility=next((c.utility for c in contents if c.utility is not None), None),
        **{
            name: next(filter(None, map(attrgetter(name), contents)), "") for name in _SINGLE_VALUES
        },
    )
    shard.event_time = time_precedence(earliest)[2]
    shard.title = next((plain.title for plain in newest_first if plain.title), "")
    shard.tags = sorted({tag for plain in newest_first for tag in plain.tags})
    shard.generation = max(capture.generation for capture in captures)
    shard.learned = min(capture.learned for capture in captures)
