"""From a shard's merged state to what the search index is given."""

from msgspec import structs

from lanes.intake.facts import NO_FACTS, facts_of
from lanes.log.reader import LogReader, Trail
from lanes.search.types import Document, Link
from protocol.entries import Kind, Sensitivity
from protocol.merge import Shard, merge
from protocol.sealing import shard_id

RULES = "memlane-rules"  # the kind of a shard that holds a person's rules, for all their devices


def memory_in(trail: Trail) -> Shard | None:
    """Return the trail's shard, unless it is gone or holds rules, which nothing lists."""
    shard = merge(trail.entries)
    return shard if shard and shard.content.kind != RULES else None


def title_of(shard: Shard) -> str:
    """An import's plaintext title is its tool alone. Members also see its sealed project."""
    content = shard.content
    is_bare = shard.title == content.agent and content.agent and content.project
    return f"{content.agent} · {content.project}" if is_bare else shard.title


def documents_of(log: LogReader, trail: Trail, shard: Shard) -> list[Document]:
    """Return the shard, then its amendments. A secret is found by its title and tags alone."""
    content, number = shard.content, trail.document
    secret = shard.sensitivity >= Sensitivity.SECRET
    facts = NO_FACTS if secret else facts_of(content)
    document = Document(
        number,
        number,
        0 if secret else shard.capture.row,
        trail.lane.number,
        title_of(shard),
        shard.tags,
        "" if secret else content.body,
        shard.sensitivity,
        content.kind,
        content.domain,
        content.project,
        content.agent,
        content.user,
        trail.device(shard.capture),
        content.thread,
        content.position,
        content.role,
        shard.event_time,
        shard.learned,
        shard.retraction.learned if shard.retraction else None,
        content.valid_until,
        shard.verification.opened.content.time if shard.verification else None,
        content.utility,
        shard.useful,
        shard.wrong,
        _links(log, trail, shard) if shard.links else (),
        len(trail.entries) > 1 and sum(e.kind == Kind.CAPTURE for e in trail.entries) > 1,
        content.branch,
        facts.form,
        facts.failed,
        facts.output_withheld,
    )
    if secret or not shard.amendments:
        return [document]
    notes = [
        structs.replace(
            document,
            id=note.row,
            body_row=note.row,
            body=note.opened.content.body,
            learned_time=note.learned,
            title="",
            links=(),
        )
        for note in shard.amendments
    ]
    return [document, *notes]


def link_targets(trail: Trail, shard: Shard) -> list[bytes]:
    key = trail.lane.id_key or b""
    return [shard_id(key, link.opened.content.target) for link in shard.links]


def _links(log: LogReader, trail: Trail, shard: Shard) -> list[Link]:
    targets = link_targets(trail, shard)
    numbers = {t.id: t.document for t in log.shards(targets) if t.lane.id == trail.lane.id}
    return [
        Link(link.opened.content.kind, numbers[target], link.learned)
        for link, target in zip(shard.links, targets, strict=True)
        if numbers.get(target)
    ]
