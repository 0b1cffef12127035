"""What an agent is told in the course of its work: on a prompt, a failure and an edit."""

from collections.abc import Hashable, Sequence

from lanes.index.recalling import Found
from lanes.index.views import Hit
from lanes.vault.hints import telling_lines
from node.common.framing import framed, size
from node.common.text import count
from node.operations.hooks.telling import Occasion, Telling
from node.operations.presenting import grouped
from node.operations.session_text import shortened

TEXT_BYTES = 1200
PASSAGES = 2
_LEAST_EXCERPT = 60


async def on_prompt(occasion: Occasion, prompt: str) -> Telling | None:
    is_opening, occasion.listener.is_under_way = not occasion.listener.is_under_way, True
    found = await occasion.vault.hints.for_prompt(
        prompt, await occasion.from_elsewhere(), is_opening
    )
    # The choice comes first, so that asking again does not bring ever weaker passages.
    hits = _unheard(occasion, [hit for hit in found if not _is_superseded(hit)][:PASSAGES])
    preface = "memlane found earlier work that may bear on this. Its read tool has more."
    return _worded(preface, hits, f"recalled {count(len(hits), 'passage')}", [])


async def on_failure(occasion: Occasion, error: str) -> Telling | None:
    topics: list[Hashable] = [hash(words) for words in telling_lines(error)]
    if occasion.listener.heard.issuperset(topics):
        return None
    found = await occasion.vault.hints.for_error(error, await occasion.from_elsewhere())
    hits = _unheard(occasion, [hit for hit in found if not _is_superseded(hit)][:1])
    preface = "memlane has seen this error before. This is what followed it then."
    topics = [each for each in topics if each not in occasion.listener.heard]
    return _worded(preface, hits, "this error was met before", topics)


async def on_edit(occasion: Occasion, paths: Sequence[str]) -> Telling | None:
    heard, filters = occasion.listener.heard, await occasion.from_elsewhere()
    hits: list[Found] = []
    for path in paths:
        if len(hits) < PASSAGES and hash(path) not in heard:
            heard.add(hash(path))
            found = await occasion.vault.hints.for_file(path, filters)
            hits += _unheard(occasion, [hit for hit in found if not _is_superseded(hit)])[:1]
    preface = "memlane remembers this about a file in this edit."
    return _worded(preface, _unheard(occasion, hits), "recalled a note on this file", [])


def _is_superseded(hit: Hit) -> bool:
    return any(link.relation == "superseded_by" for link in hit.links)


def _unheard(occasion: Occasion, hits: Sequence[Found]) -> list[Found]:
    """The same words may be in several shards, as when a session was forked."""
    heard = occasion.listener.heard
    distinct = {hash(hit.body): hit for hit in reversed(hits)}
    fresh = [h for h in hits if distinct[hash(h.body)] is h and not {h.id, hash(h.body)} & heard]
    for hit in fresh:
        hit.sequel = [later for later in hit.sequel if later.id not in heard]
    return fresh


def _worded(
    preface: str, hits: list[Found], receipt: str, topics: list[Hashable]
) -> Telling | None:
    """The longest excerpt is shortened until all fits."""
    if not hits:
        return None
    shown = [each for hit in hits for each in (hit, *hit.sequel)]
    while (excess := size(framed(text := f"{preface}\n{grouped(hits)}")) - TEXT_BYTES) > 0:
        longest = max(shown, key=lambda hit: size(hit.excerpt))
        if (length := size(longest.excerpt)) <= _LEAST_EXCERPT:
            return _worded(preface, hits[:-1], receipt, topics)
        longest.excerpt = shortened(longest.excerpt, max(length - excess, length * 3 // 4))
    first = hits[0]
    if first.role and first.agent:
        receipt += f" ({shortened(first.agent, 24)} on {shortened(first.device, 24)})"
    topics = [*topics, *(hash(hit.body) for hit in hits)]
    return Telling(text, receipt, [hit.id for hit in shown], topics=topics)
