"""Working out which shards a forget or a share would take, before anything is changed."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from lanes.index.documents import memory_in
from lanes.index.reader import Reader
from lanes.index.views import Kin
from lanes.intake.facts import MESSAGE, OUTCOME, SUMMARIES, facts_of, message_of, session_keys
from lanes.intake.prepare import POSITIONS_PER_RECORD, is_attachment
from lanes.intake.redaction.parts import SHORTEST_PART
from lanes.log.lane import Lane
from lanes.log.reader import Trail
from lanes.search.types import Filters
from lanes.shards.results import Chosen
from lanes.shards.writing import id_in, require_reach
from lanes.system.database import batches
from protocol.entries import Kind, Sensitivity
from protocol.errors import InvalidInput, NotAllowed, NotFound
from protocol.facts import Role
from protocol.merge import Shard, in_effect, merge

_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060-\u2064\ufe00-\ufe0f\ufeff]")
_LINE_BREAK = r"(?:[^\S\n]*+\n\s*+)?"
_WORD = re.compile(r"\w{4,}")
# Plain talk is shared in bulk. Outcomes must be asked for, and any other kind named by its id.
_SHARED_IN_BULK = (MESSAGE, "note", "decision", *SUMMARIES)
_ALL = 2**31
_AT_ONCE = 250  # Long work can pause for a recall only between its reads of the log.


class Matcher:
    """Visits shards, and notes those that hold a text in any case, wrapping or Unicode form."""

    def __init__(self, text: str, as_of: int | None, secrets: bool) -> None:
        """Without `secrets`, their text is not searched: a match would confirm a guess at it."""
        self.found: list[int] = []
        self._as_of, self._secrets = as_of, secrets
        words = _plain(text).split()
        if not words:
            raise InvalidInput("the text to match has no visible character")
        self._squeezed = "".join(words)
        self._pattern = re.compile(r"\s++".join(_LINE_BREAK.join(map(re.escape, w)) for w in words))
        self._previous = ""  # the body before this one, in case both are parts of one message

    def visit(self, trail: Trail) -> None:
        shard = memory_in(trail)
        if shard is None or (self._as_of is not None and shard.learned > self._as_of):
            return
        # A capture that lost to a longer one is still on the disk, so every entry is read.
        entries = in_effect(trail.entries) if len(trail.entries) > 1 else trail.entries
        texts = [text for entry in entries for text in (entry.opened.title, *entry.opened.tags)]
        content, previous, self._previous = shard.content, self._previous, ""
        if self._secrets or shard.sensitivity < Sensitivity.SECRET:
            for said in (entry.opened.content for entry in entries if entry.kind != Kind.MARK):
                texts += (said.body, said.branch, said.source, *facts_of(said).texts)
            if content.position % POSITIONS_PER_RECORD and len(previous) >= SHORTEST_PART // 2:
                texts.append(self._seam(previous, content.body))
            self._previous = content.body
        if self._holds("\0".join(texts)):
            self.found.append(trail.document)

    def _holds(self, text: str) -> bool:
        plain = _plain(text)
        return self._squeezed in "".join(plain.split()) and bool(self._pattern.search(plain))

    def _seam(self, before: str, after: str) -> str:
        """Return the text around a cut between parts, unless the earlier part holds a match."""
        reach = 2 * len(self._squeezed) + 80
        return "" if self._holds(before[-reach:]) else before[-reach:] + after[:reach]


def by_ids(reader: Reader, prefixes: Sequence[str], lane: str | None) -> list[int]:
    trails = [trail for trail in map(reader.find, prefixes) if memory_in(trail)]
    for trail in trails:
        if lane not in (None, trail.lane.name):
            copies = reader.log.documents(copies_of(reader, [trail.document]))
            there = [each.id.hex()[:8] for each in copies if each.lane.name == lane]
            step = f"its copy there is {there[0]}" if there else "leave out the lane"
            where = f"is in lane {trail.lane.name}, not in {lane}"
            raise NotFound(f"shard {trail.id.hex()[:8]} {where}: {step}")
    return list(dict.fromkeys(trail.document for trail in trails))


def with_parts(reader: Reader, numbers: Sequence[int]) -> list[int]:
    """Add the other parts of each long message."""
    found = dict.fromkeys(numbers)
    for parts in reader.search.same_message(reader.db, numbers, POSITIONS_PER_RECORD):
        if not found.keys() >= set(parts):
            # Short rows that merely share a time are not parts: only the last part can be short.
            shards = [shard for _, shard in _live(reader, parts)]
            if all(shard.content.length >= SHORTEST_PART // 2 for shard in shards[:-1]):
                found.update(dict.fromkeys(parts))
    return list(found)


def dependents_of(reader: Reader, numbers: Sequence[int]) -> list[int]:
    """Return these messages' attachments, and the titles and recaps that repeat their prompts."""
    said = [(t, s) for t, s in _live(reader, numbers) if not is_attachment(s.content)]
    messages = {(trail.lane.number, message_of(shard.content)) for trail, shard in said}
    near = reader.search.around(reader.db, [t.document for t, _ in said], POSITIONS_PER_RECORD)
    found = [
        trail.document
        for trail, shard in _live(reader, sorted(set(near).difference(numbers)))
        if (trail.lane.number, message_of(shard.content)) in messages
    ]
    prompts = defaultdict[tuple[int, str], list[Shard]](list)
    for trail, shard in said:
        if shard.content.kind == MESSAGE and shard.content.role == "user" and shard.content.thread:
            prompts[trail.lane.number, shard.content.thread].append(shard)
    for kind in SUMMARIES if prompts else ():
        filters = Filters(threads=[thread for _, thread in prompts], kind=kind, retracted=True)
        summaries = reader.search.timeline(reader.db, filters, "event", _ALL)
        for trail, summary in _live(reader, summaries):
            asked = prompts.get((trail.lane.number, summary.content.thread), ())
            if any(_repeats(summary.content.body, prompt.content.body) for prompt in asked):
                found.append(trail.document)
    return found


def copies_of(reader: Reader, numbers: Sequence[int]) -> list[int]:
    """Return the live shards that say the same as these, in any lane."""
    live = _live(reader, numbers)
    lanes = [lane for lane in reader.log.lanes.values() if lane.id_key]
    ids = [
        id_in(lane, shard.content.fingerprint)
        for trail, shard in live
        for lane in lanes
        if lane.number != trail.lane.number
    ]
    shared = [trail for trail in reader.log.shards(ids) if merge(trail.entries)]
    # Many commands end alike, so an outcome that only goes with its message has no identical ones.
    chosen = {shard.content.fingerprint for _, shard in live}
    contents = (shard.content for _, shard in live)
    bodies = {c.body for c in contents if c.kind != OUTCOME or message_of(c) not in chosen}
    alike = set(reader.search.same_text(reader.db, numbers)).difference(numbers)
    identical = [t for t, shard in _live(reader, sorted(alike)) if shard.content.body in bodies]
    return [t.document for t in (*shared, *identical) if not t.lane.membership.erasing]


def kin_of(reader: Reader, number: int) -> list[Kin]:
    """List the unretracted shards that say the same as this one, or the rest of its message."""
    related = dict.fromkeys(copies_of(reader, [number]), "copy")
    related |= dict.fromkeys(with_parts(reader, [number]), "part")
    live = (trail for trail, shard in _live(reader, list(related)) if not shard.retraction)
    return [Kin(t.id.hex(), t.lane.name, related[t.document]) for t in live if t.document != number]


def forgettable(reader: Reader, numbers: Sequence[int], found: dict[str, Chosen]) -> None:
    """Sort these shards into `found` by lane, with the reason for any that may not be forgotten."""
    for trail, _ in _live(reader, numbers):
        lane = trail.lane
        chosen = found.get(lane.name) or found.setdefault(lane.name, chosen_in(lane))
        try:
            require_reach(lane, trail, "forget")
        except NotAllowed as refusal:
            chosen.refused, chosen.refusal = chosen.refused + 1, chosen.refusal or str(refusal)
            continue
        chosen.numbers.append(trail.document)
        chosen.exactly.append((trail.id, len(trail.entries)))
        authors = {entry.author for entry in trail.entries if entry.kind == Kind.CAPTURE}
        chosen.staying += lane.role != Role.ADMIN and len(authors) > 1


def shareable(
    reader: Reader,
    numbers: Sequence[int],
    target: Lane,
    chosen: Chosen,
    outcomes: bool,
    touched: Collection[bytes],
) -> None:
    """Add to `chosen` the shards that the target lacks, and count those that must stay behind.

    Something was withdrawn from the `touched` sessions, which their titles and recaps may repeat.
    """
    live = {id_in(target, s.content.fingerprint): (t, s) for t, s in _live(reader, numbers)}
    known = {trail.id for trail in reader.log.shards(list(live)) if trail.lane is target}
    for trail, shard in (pair for identifier, pair in live.items() if identifier not in known):
        kind, keys = shard.content.kind, session_keys(shard.content)
        is_telling = kind in SUMMARIES and any(key in touched for key in keys)
        if may_share_in_bulk(shard) and (outcomes or kind != OUTCOME) and not is_telling:
            chosen.numbers.append(trail.document)
            chosen.exactly.append((trail.id, len(trail.entries)))
        else:
            chosen.refused += 1


def may_share_in_bulk(shard: Shard) -> bool:
    """An outcome passes this test, and is shared only if outcomes were asked for too."""
    is_plain = shard.content.kind in (*_SHARED_IN_BULK, OUTCOME)
    return is_plain and shard.sensitivity == Sensitivity.NORMAL and not shard.retraction


def chosen_in(lane: Lane, numbers: Iterable[int] = ()) -> Chosen:
    others = [member.name for member in lane.others.values()]
    return Chosen(lane.name, list(numbers), sorted(others), lane.roster.contested)


def _live(reader: Reader, numbers: Sequence[int]) -> list[tuple[Trail, Shard]]:
    found = (trail for some in batches(numbers, _AT_ONCE) for trail in reader.log.documents(some))
    trails = (trail for trail in found if not trail.lane.membership.erasing)
    return [(trail, shard) for trail in trails if (shard := memory_in(trail))]


def _repeats(summary: str, prompt: str) -> bool:
    """Whether half of the longer words of either text, and at least two, are in the other."""
    summary, prompt = _plain(summary), _plain(prompt)
    for one, other in ((summary, prompt), (prompt, summary)):
        words = set(_WORD.findall(one))
        if sum(word in other for word in words) >= max(len(words) / 2, 2):
            return True
    return summary in prompt


def _plain(text: str) -> str:
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).casefold()
