"""From a draft to shards that may be stored: redacted, within the limits and fingerprinted."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace as changed

from lanes.intake.drafts import Attachment, Draft, Prepared
from lanes.intake.facts import NO_FACTS, OUTCOME, Facts, facts_of, to_extra
from lanes.intake.outcomes.digest import digest, note_secrets
from lanes.intake.redaction import Redactor, marker, replace
from lanes.intake.redaction.parts import PART_CHARS, SHORTEST_PART, Part, split
from lanes.intake.redaction.private import private_spans
from protocol import limits
from protocol.entries import EARLIEST_TIME, LATEST_TIME, TEXT_FIELDS, Content
from protocol.errors import InvalidInput

_fields_of = attrgetter(*TEXT_FIELDS)
_LAST_POSITION = 2**32 - 1
POSITIONS_PER_RECORD = 1024
ATTACHMENTS = 512  # they take the upper half of their message's positions
_CACHED_CHARS = 4096


class _Labels(NamedTuple):
    """Every text of a shard but its body, redacted."""

    title: str
    tags: tuple[str, ...]
    fields: Content  # with only TEXT_FIELDS set
    removed: int


def prepare(
    draft: Draft, redactor: Redactor, typed: dict[str, str] | None = None
) -> list[Prepared]:
    """Return one shard for a note, or one for each non-empty part and attachment of a message.

    Give the same `typed` for all of a session. It collects secrets that output must not repeat.
    """
    _check_numbers(draft)
    imported = bool(draft.record)
    labels = _labels(draft.title, draft.tags, draft, redactor, imported)
    if imported:
        return _message(draft, labels, redactor, {} if typed is None else typed)
    body, removed = _whole("body", draft.body, redactor)
    title = "" if draft.known_by_body else labels.title
    fingerprint = draft.fingerprint or _hash(b"memlane text 1", title, body).digest()
    shard = _shard(draft, labels, fingerprint, body, len(draft.body), draft.position, removed)
    _add_facts(shard, draft.facts, redactor)
    if draft.notes:
        notes = [(*_whole("note", text, redactor), time) for text, time in draft.notes]
        shard.notes = tuple((text, time) for text, _, time in notes)
        shard.redactions += sum(count for _, count, _ in notes)
    return [shard]


def redact_content(
    title: str, tags: Sequence[str], content: Content, redactor: Redactor
) -> tuple[str, tuple[str, ...], Content, int]:
    """Redact a stored entry again, and count the secrets removed. Its fingerprint is unchanged."""
    new_title, new_tags, fields, removed = _labels(title, tags, content, redactor, True)
    body, in_body = _fit("body", content.body, limits.BODY_BYTES, redactor, clip=True)
    extra, in_facts = _clean_facts(facts_of(content), redactor)
    if not removed + in_body + in_facts:
        return title, tuple(tags), content, 0
    if in_facts:
        content = changed(content, extra={**(content.extra or {}), **(extra or {})})
    content = changed(content, body=body, **{name: getattr(fields, name) for name in TEXT_FIELDS})
    return new_title, new_tags, content, removed + in_body + in_facts


def attachment_fingerprint(message: bytes, number: int) -> bytes:
    """Return the fingerprint of a message's attachment, from that of the message's first part."""
    return _hash(b"memlane attach 1", message.hex(), str(number)).digest()


def is_attachment(content: Content) -> bool:
    is_placed_so = content.position % POSITIONS_PER_RECORD >= ATTACHMENTS
    return is_placed_so and bool(facts_of(content).belongs_to)


def possible_fingerprints(draft: Draft) -> list[bytes]:
    """Return the fingerprints that any release may have given a message, its first part's first.

    Release 0.1.0 kept text that is now cut, so it may have made more parts.
    """
    size = max(len(draft.body), (draft.spoken or 0) + PART_CHARS * bool(draft.revision))
    count = 1 if size <= PART_CHARS else size // SHORTEST_PART + 1
    parts = [_part_fingerprint(draft, number) for number in range(count)]
    return parts + [attachment_fingerprint(parts[0], each.number) for each in draft.attachments]


def _whole(name: str, raw: str, redactor: Redactor) -> tuple[str, int]:
    """Redact a text that is never split into parts. An empty or oversized one is refused."""
    if not raw or raw.isspace():
        raise InvalidInput(f"The {name} is empty. Give the text to remember.")
    return _fit(name, raw, limits.BODY_BYTES, redactor, clip=False)


def _message(
    draft: Draft, labels: _Labels, redactor: Redactor, typed: dict[str, str]
) -> list[Prepared]:
    text = _well_formed(draft.body)
    # An assistant that writes an unclosed tag is talking about the tag, or quoting a log.
    private = private_spans(text, unclosed=draft.role != "assistant")
    if len(text) <= PART_CHARS and not private:
        body, removed = redactor.redact(text)
        shards = _part(draft, labels, 0, Part(len(text), len(text), 0), body, removed)
    else:
        parts = enumerate(_redacted_parts(*split(text, private), redactor))
        shards = [shard for number, part in parts for shard in _part(draft, labels, number, *part)]
    if not shards:
        return []
    if any(shard.redactions for shard in shards):
        note_secrets(text, redactor, typed)
    first, facts = shards[0], draft.facts
    if private:  # the span may cover the actions that these come from
        facts = changed(facts, files=(), commits=(), pull_requests=())
    _add_facts(first, facts, redactor)
    if len(shards) > 1 or draft.attachments:
        tie = first.content.fingerprint.hex()
        shared = Facts(facts.form, tie, subagent=facts.subagent, parent=facts.parent)
        for shard in shards[1:]:
            _add_facts(shard, shared, redactor)
        for attachment in () if private else draft.attachments:
            shards += _attached(first, attachment, shared, redactor, typed)
    if draft.spoken is not None:
        for shard in shards:
            shard.message = first.content.fingerprint
    return shards


def _attached(
    message: Prepared,
    attachment: Attachment,
    facts: Facts,
    redactor: Redactor,
    typed: dict[str, str],
) -> list[Prepared]:
    """Return an attachment's shard. It has its message's time, and so sorts right after it."""
    text, result, of = _well_formed(attachment.text), attachment.result, message.content
    if attachment.number >= ATTACHMENTS or private_spans(text, unclosed=True):
        return []
    facts, removed = changed(facts, form=attachment.form), 0
    length = len(text)  # It is of the text as given, so that no less redacted copy is longer.
    if result:
        length += len(result.output)
        result = changed(result, output=_well_formed(result.output))
        text, removed, withheld = digest(text, result, redactor, typed)
        status, failed = result.exit_status, result.failed
        facts = changed(facts, exit_status=status, failed=failed, output_withheld=withheld)
    body, more = _fit("body", text, limits.BODY_BYTES, redactor, clip=True)
    content = changed(
        of,
        fingerprint=attachment_fingerprint(of.fingerprint, attachment.number),
        body=body,
        length=length,
        position=min(of.position + ATTACHMENTS + attachment.number, _LAST_POSITION),
        kind=OUTCOME if result else of.kind,
        role="tool" if result else of.role,
    )
    shard = Prepared(message.title, message.tags, message.sensitivity, content, removed + more)
    _add_facts(shard, facts, redactor)
    return [shard]


def _add_facts(shard: Prepared, facts: Facts, redactor: Redactor) -> None:
    if facts != NO_FACTS:
        shard.content.extra, _ = _clean_facts(facts, redactor)
        # A lane keeps the longest copy of a shard, and this one must replace a copy without facts.
        shard.content.length += 1


@lru_cache(maxsize=64)
def _clean_facts(facts: Facts, redactor: Redactor) -> tuple[dict[str, bytes] | None, int]:
    removed = 0

    def clean(raw: str) -> str:
        nonlocal removed
        text, count = redactor.redact(_well_formed(raw))
        removed += count
        return text

    return to_extra(facts.rewritten(clean)), removed


def _part(
    draft: Draft, labels: _Labels, number: int, part: Part, body: str, removed: int
) -> list[Prepared]:
    if not body or body.isspace():
        return []
    fingerprint = _part_fingerprint(draft, number)
    position = number + (draft.position * POSITIONS_PER_RECORD if draft.position > 0 else 0)
    if position > _LAST_POSITION:
        position = _LAST_POSITION
    # A lane keeps the longest copy, so a correction counts as longer than any earlier part.
    length = part.length + draft.revision * PART_CHARS
    shard = _shard(draft, labels, fingerprint, body, length, position, removed)
    shard.private = part.private
    return [shard]


def _part_fingerprint(draft: Draft, number: int) -> bytes:
    if draft.fingerprint and not number:
        return draft.fingerprint
    state = _record_hash(draft.agent).copy()
    state.update(_framed(draft.record) + _framed(str(number)))
    return state.digest()


def _redacted_parts(
    text: str, parts: list[Part], redactor: Redactor
) -> Iterator[tuple[Part, str, int]]:
    """Yield each part with its redacted text and the number of secrets removed."""
    spans = redactor.find(text)
    start = first = last = 0
    for part in parts:
        while first < len(spans) and spans[first].end <= start:
            first += 1
        counted = last
        while last < len(spans) and spans[last].start < part.end:
            last += 1
        # A part is later read without its neighbours, and must be clean by itself too.
        body, more = redactor.redact(replace(text, spans[first:last], start, part.end))
        yield part, body, last - counted + more
        start = part.end


def _shard(
    draft: Draft,
    labels: _Labels,
    fingerprint: bytes,
    body: str,
    length: int,
    position: int,
    removed: int,
) -> Prepared:
    content = changed(
        labels.fields,
        fingerprint=fingerprint,
        body=body,
        length=length,
        position=position,
        event_time=draft.event_time,
        estimated=draft.estimated,
        valid_until=draft.valid_until,
        utility=draft.utility,
    )
    return Prepared(labels.title, labels.tags, draft.sensitivity, content, removed + labels.removed)


def _labels(
    title: str, tags: Sequence[str], of: Draft | Content, redactor: Redactor, clip: bool
) -> _Labels:
    # The messages of a thread share their labels, so the result is cached unless they are long.
    texts = (title, *_fields_of(of), *tags)
    short = len("".join(texts)) <= _CACHED_CHARS
    return (_clean_labels if short else _clean_labels.__wrapped__)(texts, redactor, clip)


@lru_cache(maxsize=512)
def _clean_labels(texts: tuple[str, ...], redactor: Redactor, clip: bool) -> _Labels:
    raw_title, *rest = texts
    raw_tags = sorted({tag.strip() for tag in rest[len(TEXT_FIELDS) :]} - {""})
    if len(raw_tags) > limits.TAGS and not clip:
        raise InvalidInput(f"There are more than {limits.TAGS} tags. Give fewer.")
    title = _fit("title", raw_title, limits.TITLE_BYTES, redactor, clip)
    tags = [_fit("tag", tag, limits.TAG_BYTES, redactor, clip) for tag in raw_tags[: limits.TAGS]]
    named = zip(TEXT_FIELDS, rest, strict=False)
    fields = {name: _field(name, text, redactor, clip) for name, text in named}
    return _Labels(
        title[0],
        tuple(sorted({tag.strip() for tag, _ in tags})),
        changed(Content(), **{name: text for name, (text, _) in fields.items()}),
        sum(removed for _, removed in (title, *tags, *fields.values())),
    )


def _field(name: str, raw: str, redactor: Redactor, clip: bool) -> tuple[str, int]:
    text, removed = _fit(name, raw, limits.FIELD_BYTES, redactor, clip)
    if name != "thread" or text == raw:
        return text, removed
    # Two threads that differ only in what was removed must stay two.
    suffix = marker(f"thread-{_hash(b'memlane thread 1', raw).digest()[:8].hex()}")
    text, _ = _fit(name, text, limits.FIELD_BYTES - len(suffix), redactor, clip=True)
    return text + suffix, removed


def _fit(name: str, raw: str, limit: int, redactor: Redactor, clip: bool) -> tuple[str, int]:
    """Redact, then clip or refuse. Clipping first could leave a fragment that no rule matches."""
    if not clip:
        _check_size(name, raw, limit)
    text, removed = redactor.redact(_well_formed(raw))
    if not clip:
        _check_size(f"{name}, once redacted,", text, limit)
    size = limit
    while len(data := text.encode()) > limit:
        text, more = redactor.redact(data[:size].decode(errors="ignore"))
        removed += more
        size = size * 7 // 8
    return text, removed


def _well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON and file names can hold but UTF-8 cannot encode."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return text


def _check_size(name: str, text: str, limit: int) -> None:
    if len(text) > limit or len(text.encode(errors="surrogatepass")) > limit:
        raise InvalidInput(f"The {name} is over the limit of {limit:,} bytes. Shorten or split it.")


def _check_numbers(draft: Draft) -> None:
    if draft.event_time is not None:
        _check_time("event_time", draft.event_time)
    if draft.valid_until is not None:
        _check_time("valid_until", draft.valid_until)
    for _, time in draft.notes:
        _check_time("time of a note", time)
    if draft.utility is not None and not 0 <= draft.utility <= 1:
        raise InvalidInput("The utility is out of range. Give a number from 0 to 1.")
    if not (draft.record or 0 <= draft.position <= _LAST_POSITION):
        raise InvalidInput(f"The position is out of range. Give 0 to {_LAST_POSITION:,}.")
    if draft.fingerprint and len(draft.fingerprint) != 32:
        raise InvalidInput("The fingerprint is not 32 bytes long. Leave it out, or export again.")


def _check_time(name: str, time: int) -> None:
    if not EARLIEST_TIME <= time <= LATEST_TIME:
        raise InvalidInput(f"The {name} is out of range. Give a date in the years 1 to 9999.")


def _hash(purpose: bytes, *fields: str) -> blake2b:
    return blake2b(b"".join(map(_framed, fields)), digest_size=32, person=purpose)


@lru_cache(maxsize=64)
def _record_hash(agent: str) -> blake2b:
    """Return the hash state that this agent's fingerprints share. Copying it beats rehashing."""
    return _hash(b"memlane record 1", agent)


def _framed(field: str) -> bytes:
    data = field.encode("utf-8", "surrogatepass")
    return len(data).to_bytes(8) + data
