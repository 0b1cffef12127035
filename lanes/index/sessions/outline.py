"""One session's shards in order, of which only those that are asked for are read from the log."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lanes.index import landmarks, prose
from lanes.index.reader import Reader
from lanes.index.views import Session, moment
from lanes.intake import facts
from lanes.search import labels
from lanes.search.columns import Array, View, among
from lanes.search.schema import LISTED, listed, select
from lanes.search.types import Filters
from protocol.entries import Content

RECAP_CHARS = 300
_CONCLUSION_CHARS = 80  # A shorter reply, such as "Done.", needs the one before it.
_KIND, _ROLE = (labels.ORIGIN_FIELDS.index(name) for name in ("kind", "role"))


class Said(NamedTuple):
    number: int
    content: Content
    facts: facts.Facts
    device: str

    @property
    def prose(self) -> str:
        return prose.split_actions(self.content.body)[0]


class Scope:
    """The shards that pass some filters, found once for all the sessions of an answer."""

    def __init__(self, reader: Reader, filters: Filters) -> None:
        self.reader, self.filters, self.threads = reader, filters, reader.threads()
        self.view, self.numbers = reader.search.passing(reader.db, filters)
        self.labels = self.view["thread"][self.numbers]

    @classmethod
    def around(cls, reader: Reader, filters: Filters) -> "Scope":
        """Keep only the filters that say what may be seen. The rest choose among sessions."""
        limits = {name: getattr(filters, name) for name in ("as_of", "lanes", "max_sensitivity")}
        return cls(reader, Filters(**limits))

    def outlines(self, sessions: Sequence[str]) -> list["Outline"]:
        """Return the outlines of those sessions that have any shard here."""
        families = [[self.threads.labels(t) for t in self.threads.family(s)] for s in sessions]
        wanted = [label for family in families for thread in family for label in thread]
        near = among(self.labels, np.array(wanted, np.int64))
        numbers, theirs, found = self.numbers[near], self.labels[near], []
        for session, family in zip(sessions, families, strict=True):
            parts = [numbers[among(theirs, np.array(thread, np.int64))] for thread in family]
            if any(map(len, parts)):
                found.append(Outline(self, session, parts))
        return found


class Outline:
    is_withheld = False  # If true, it tells only the id, the times and the number of shards.

    def __init__(self, scope: Scope, session: str, threads: Sequence[Array]) -> None:
        """`threads` has the shards of the session's own thread, and then of each subagent's."""
        self.scope, self.id, self._db = scope, session, scope.reader.db
        self.numbers, self.strands = _in_order(scope.view, threads)
        own = self.numbers[self.strands == self.strands.min()]
        self.own: list[int] = own.tolist()
        self.place = {number: place for place, number in enumerate(self.numbers.tolist())}
        self._listed = listed(list(self.place))
        source = f"landmark WHERE shard IN {LISTED}"
        self._marks: dict[int, int] = dict(select(self._db, "shard, marks", source, self._listed))
        self._origins: list[int] = scope.view["origin"][own].tolist()
        self._origin_keys = labels.lookup(self._db, "origin", list(set(self._origins)))

    def marked(self, marks: int) -> list[int]:
        found = (number for number, has in self._marks.items() if has & marks)
        return sorted(found, key=self.place.__getitem__)

    def having(self, kind: str, role: str) -> list[int]:
        """Return such shards of the session's own thread."""
        keys = self._origin_keys.items()
        wanted = {origin for origin, key in keys if (key[_KIND], key[_ROLE]) == (kind, role)}
        return [n for n, origin in zip(self.own, self._origins, strict=True) if origin in wanted]

    def read(self, numbers: Sequence[int]) -> list[Said]:
        found = (
            self.scope.reader.visible(numbers, self.scope.filters)
            if numbers and not self.is_withheld
            else []
        )
        return [
            Said(t.document, s.content, facts.facts_of(s.content), t.device(s.capture))
            for t, s in found
        ]

    def edits(self) -> list[tuple[int, str]]:
        """Return each edit's shard and file, in order."""
        if self.is_withheld:
            return []
        rows = select(self._db, "shard, path", f"edit WHERE shard IN {LISTED}", self._listed)
        return sorted(rows, key=lambda row: self.place[row[0]])

    def request_before(self, number: int) -> str:
        """Return the request that led to a shard. "Yes, do it" comes with the one before it."""
        earlier = [n for n in self.marked(landmarks.REQUEST) if self.place[n] < self.place[number]]
        texts = [said.content.body for said in self.read(earlier[-3:])]
        real = [text for text in texts if not prose.is_chatter(text)]
        if real and real[-1] != texts[-1]:
            return f"{prose.shortened(real[-1], RECAP_CHARS)} → {texts[-1].strip()}"
        return prose.shortened(texts[-1], RECAP_CHARS) if texts else ""

    def current_recap(self) -> str:
        """Return the agent's latest recap, unless the person asked for more work after it."""
        for recap in self.read(self.marked(landmarks.RECAP)[-1:]):
            asked = self.marked(landmarks.REQUEST)
            later = [n for n in asked if self.place[n] > self.place[recap.number]]
            if len(later) < 3 and all(prose.is_chatter(s.content.body) for s in self.read(later)):
                return recap.content.body
        return ""

    def last_replies(self) -> list[Said]:
        """Return the last reply that says something, after an earlier one if it says little."""
        replies = self.having(facts.MESSAGE, "assistant")
        for reach in (3, 16):
            said = [s for s in self.read(replies[-reach:]) if s.prose and not s.facts.belongs_to]
            if said and len(said[-1].prose) >= _CONCLUSION_CHARS:
                return said[-1:]
        full = [each for each in said if len(each.prose) >= _CONCLUSION_CHARS]
        return full[-1:] + said[-1:]

    def recap(self) -> str:
        if own := self.current_recap():
            return prose.shortened(own, 2 * RECAP_CHARS)
        texts = [prose.summary_of(said.prose) for said in self.last_replies()]
        if not texts:
            return prose.shortened(self.request_before(self.own[-1]), RECAP_CHARS)
        rest = sum(map(len, texts[1:]))
        return " ".join([prose.shortened(texts[0], RECAP_CHARS - rest), *texts[1:]]).strip()

    def session(self) -> Session:
        scope, published = self.scope, self.read(self.marked(landmarks.PUBLISHED))
        asked = self.marked(landmarks.REQUEST)
        ends = self.read(list(dict.fromkeys([*asked[:1], *asked[-1:], self.own[-1]])))
        times = scope.view["event_time"][self.numbers]

        def latest(field: str) -> str:
            return next(filter(None, (getattr(said.content, field) for said in ends[::-1])), "")

        return Session(
            id=self.id,
            short_id=scope.threads.short_id(self.id),
            title="" if self.is_withheld else scope.reader.session_title(self.id, scope.filters),
            recap=self.recap(),
            agent=latest("agent"),
            device=ends[-1].device if ends else "",
            project=latest("project"),
            domain=latest("domain"),
            branch=latest("branch"),
            folder=next(filter(None, (said.facts.folder for said in ends)), ""),
            started=moment(int(times[0])),
            ended=moment(int(times[-1])),
            shards=len(self.numbers),
            files=list(dict.fromkeys(path for _, path in self.edits())),
            commits=list(dict.fromkeys(c for said in published for c in said.facts.commits)),
            pull_requests=list(dict.fromkeys(p for s in published for p in s.facts.pull_requests)),
        )


def _in_order(view: View, threads: Sequence[Array]) -> tuple[Array, Array]:
    """Return the shards as they happened, and the index of each one's thread. Of a turn that
    several lanes hold, only the oldest lane's copy is kept."""
    numbers = np.concatenate(threads)
    strands = np.repeat(np.arange(len(threads)), list(map(len, threads)))
    turns = np.stack([view["position"][numbers], strands, view["event_time"][numbers]])
    order = np.lexsort((numbers, view["lane"][numbers], *turns))
    numbers, strands, turns = numbers[order], strands[order], turns[:, order]
    is_new = np.concatenate([[True], (turns[:, 1:] != turns[:, :-1]).any(axis=0)])
    lanes = view["lane"][numbers]
    kept = lanes == lanes[is_new][np.cumsum(is_new) - 1]
    return numbers[kept], strands[kept]
