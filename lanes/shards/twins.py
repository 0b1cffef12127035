"""When a note's text is stored already, and capturing it must still make a shard of its own.

A note is known by its title and body. A twin gets a fingerprint derived from that and its project.
"""

from collections.abc import Sequence

from lanes.intake.drafts import Prepared
from lanes.log.lane import Lane
from lanes.log.reader import Trail
from lanes.shards.writing import id_in, trails_of
from protocol.entries import Kind, Sensitivity
from protocol.merge import merge
from protocol.primitives import digest


def set_apart(lane: Lane, shard: Prepared, by_agent: bool, aliases: Sequence[str]) -> None:
    """Give the note another fingerprint if it belongs to another project than the stored one.

    An agent's note also never meets a secret, or `duplicate` would confirm a guess at it.
    `aliases` are the other domains of the note's project.
    """
    content = shard.content
    domains = [content.domain, *aliases]
    twins = [digest(b"twin", content.fingerprint + domain.encode()) for domain in domains]
    original, *found = _trails(lane, [content.fingerprint, *twins])
    twin, known_twin = max(zip(twins, found, strict=True), key=lambda pair: pair[1] is not None)
    stored = merge(original.entries) if original else None
    if content.domain and (known_twin or (stored and stored.content.domain not in domains)):
        content.fingerprint, original = twin, known_twin
        if stored and not by_agent:
            shard.sensitivity = Sensitivity(max(shard.sensitivity, stored.sensitivity))
    while by_agent and original and _was_secret(original):
        content.fingerprint = digest(b"twin", content.fingerprint)
        [original] = _trails(lane, [content.fingerprint])


def _trails(lane: Lane, fingerprints: Sequence[bytes]) -> list[Trail | None]:
    ids = [id_in(lane, fingerprint) for fingerprint in fingerprints]
    return [*map(trails_of(lane, ids).get, ids)]


def _was_secret(trail: Trail) -> bool:
    """This reads the headers, which outlast a forget."""
    return any(
        e.kind == Kind.CAPTURE and e.sensitivity >= Sensitivity.SECRET for e in trail.entries
    )
