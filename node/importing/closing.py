"""Closes the past of each session from which anything was withdrawn, so that it gains nothing.

A session's outcomes, titles and other words may all repeat what was forgotten. Erasing a shard
erases its thread's name too, but the tombstone keeps the fingerprint, which the transcript yields
again. So files that are to be read from their start are first outlined, and the outlines are held
against the log. The closed messages are bookmarked, since later passes read only a file's end.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from lanes.intake.drafts import Prepared
from lanes.intake.facts import SUMMARIES, session_keys
from lanes.shards.withdrawing import Withdrawn
from node.importing.jobs import Outline

KEY_BYTES = 8  # This much of a closed message's fingerprint is kept.


def touched_sessions(
    outlines: Sequence[Outline], withdrawn: Withdrawn, closed_before: Collection[bytes]
) -> dict[bytes, list[Outline]]:
    """Group the threads by session, and keep the sessions from which anything was withdrawn."""
    parents = {outline.thread: outline.parent for outline in outlines if outline.parent}
    sessions, touched = defaultdict[bytes, list[Outline]](list), set[bytes]()
    for outline in outlines:
        line = [outline.thread]
        while (parent := parents.get(line[-1])) and parent not in line:
            line.append(parent)
        sessions[line[-1]].append(outline)
        is_named = any(key in withdrawn.sessions or key in closed_before for key in line)
        if is_named or not withdrawn.fingerprints.isdisjoint(fingerprints_in([outline])):
            touched.add(line[-1])
    return {session: sessions[session] for session in touched}


def fingerprints_in(outlines: Iterable[Outline]) -> list[bytes]:
    return [f for outline in outlines for each in outline.messages for f in each.fingerprints]


def past_of(session: Sequence[Outline], stored: Collection[bytes]) -> dict[bytes, set[bytes]]:
    """Return, by thread, the messages before the first that was spoken since the last import."""
    messages = (each for outline in session for each in outline.messages)
    latest = max((each.time for each in messages if each.fingerprints[0] in stored), default=0)
    past = defaultdict[bytes, set[bytes]](set)
    for outline in session:
        said = outline.messages
        if known := [at for at, each in enumerate(said) if each.fingerprints[0] in stored]:
            new = (at for at in range(known[-1] + 1, len(said)) if said[at].is_spoken)
            earlier = said[: next(new, len(said))]
        else:  # Only its times can place a subagent of which nothing is stored.
            earlier = [each for each in said if 0 < each.time <= latest]
        past[outline.thread].update(each.fingerprints[0][:KEY_BYTES] for each in earlier)
    return past


def mark_closed(
    shards: Iterable[Prepared],
    withdrawn: Withdrawn,
    messages: Collection[bytes],
    threads: Collection[bytes],
) -> None:
    """Mark the shards of closed or withdrawn messages, and all that would sum such a session up."""
    for shard in shards:
        if not shard.message:
            continue
        shard.is_closed = (
            shard.message[:KEY_BYTES] in messages
            or shard.message in withdrawn.fingerprints
            or (
                shard.content.kind in SUMMARIES
                and any(
                    k in withdrawn.sessions or k in threads for k in session_keys(shard.content)
                )
            )
        )
