"""Answering a question: ranking shards, and cutting the passages that are shown."""

from collections.abc import Callable, Sequence

from msgspec import Struct, structs

from lanes.index.passages import Budget
from lanes.index.reader import Reader
from lanes.index.views import Hit, Hits, Session, Showing
from lanes.search.excerpt import passage
from lanes.search.types import Findings, Query, Ranked

ACCOMPANIED = 2  # Within a budget, only this many hits bring what followed them.
PROMPTED, PROMPT_BYTES = 3, 160  # This many bring a short passage of the prompt they answer.
DOUBT_BYTES = 200  # This is left for saying that nothing is close, and which words are unknown.


class Passage(Struct):
    excerpt: str
    matches: list[tuple[int, int]]


class Found(Hit, kw_only=True):
    amendment: Passage | None = None  # This is from the one that matches best, or else the latest.
    prompt: Hit | None = None  # This is what the person had asked, if the hit answers it.
    sequel: list[Hit] = []  # For a prompt this is its answer, and for a failure what was done.


class Recalled(Hits, kw_only=True):
    hits: list[Found]  # type: ignore[assignment]
    confident: bool = False
    closeness: float = 0.0
    unknown_words: list[str] = []
    more: int = 0  # This many further hits had no room in the budget.
    sessions: list[Session] = []  # These answer a question such as "where did I leave off?".


class Budgeted(Showing, kw_only=True):
    """Only the hits that fit in `room` bytes are given, with excerpts that fill it."""

    room: int
    overhead: Callable[[Hit, Sequence[Hit]], int]  # See `Budget`.


def recall(reader: Reader, query: Query, showing: Showing) -> Recalled:
    query = structs.replace(query, readable=showing.reveal)
    findings = reader.search.findings(reader.db, reader.log.bodies, query)
    answer = _Answer(reader, query, showing, findings)
    hits, more = answer.within(showing) if isinstance(showing, Budgeted) else (answer.whole(), 0)
    return Recalled(
        hits=hits,
        confident=findings.confident and bool(hits),
        closeness=round(findings.closeness, 3),
        unknown_words=findings.unknown_words,
        more=more,
    )


class _Answer:
    def __init__(self, reader: Reader, query: Query, showing: Showing, findings: Findings) -> None:
        self._reader, self._filters, self._showing = reader, query.filters, showing
        self._ranked, self._terms = findings.ranked, findings.terms
        self._has_doubts = bool(findings.unknown_words) or not findings.confident
        numbers = {n for r in self._ranked for n in (r.shard, r.prompt, *r.sequel) if n}
        self._shards = {
            found[0].document: found for found in reader.visible([*numbers], query.filters)
        }

    def whole(self) -> list[Found]:
        hits = []
        for ranked in self._ranked:
            if hit := self._found(ranked):
                hit.prompt = next(iter(self._company([ranked.prompt])), None)
                hit.sequel = self._company(ranked.sequel)
                hits.append(hit)
        if width := self._showing.excerpt_chars:
            for each in (one for hit in hits for one in (hit, hit.prompt, *hit.sequel) if one):
                each.excerpt, each.matches = passage(each.body, self._terms, width)
            for hit in hits:
                notes = (
                    Passage(*passage(n.text, self._terms, width)) for n in hit.amendments[::-1]
                )
                hit.amendment = max(notes, key=lambda note: len(note.matches), default=None)
        return hits

    def within(self, showing: Budgeted) -> tuple[list[Found], int]:
        """Return the hits that fit, and how many more there are. No shard is given twice."""
        budget = Budget(
            showing.room - DOUBT_BYTES * self._has_doubts, showing.overhead, self._terms
        )
        hits: list[Found] = []
        accompanied, more, numbers = 0, 0, {ranked.shard for ranked in self._ranked}

        def add(hit: Hit, most: int) -> bool:
            return all(hit.id != other.id for other in budget.shown) and budget.add(hit, most)

        for place, ranked in enumerate(self._ranked):
            if budget.is_spent:
                return hits, more + len(self._ranked) - place
            sequel = ranked.sequel if accompanied < ACCOMPANIED else ()
            left = len(self._ranked) - place + len(sequel)
            if not (hit := self._found(ranked)) or not add(hit, budget.share(left)):
                more += bool(hit and hit.id in budget.crowded_out)
                continue
            share = budget.share(max(left - 1, 1))
            if ranked.prompt in numbers or len(hits) < PROMPTED:
                room = share if ranked.prompt in numbers else PROMPT_BYTES
                hit.prompt = next((p for p in self._company([ranked.prompt]) if add(p, room)), None)
            hit.sequel = [later for later in self._company(sequel) if add(later, share)]
            accompanied += bool(hit.sequel)
            hits.append(hit)
        return hits, more

    def _hit(self, number: int) -> Hit | None:
        if number not in self._shards:
            return None
        bare = Showing(self._showing.reveal, excerpt_chars=0)
        return self._reader.hit(*self._shards[number], bare, self._filters.as_of)

    def _found(self, ranked: Ranked) -> Found | None:
        if not (hit := self._hit(ranked.shard)):
            return None
        hit.score, hit.signals = ranked.score, ranked.signals if self._showing.explain else None
        return Found(**structs.asdict(hit))

    def _company(self, numbers: Sequence[int]) -> list[Hit]:
        """Return those that the caller may read. They were not asked for, so none is a stub."""
        return [hit for number in numbers if (hit := self._hit(number)) and not hit.withheld]
