"""A turn is a prompt and all that the agent did about it. This finds what belongs together."""

import numpy as np

from lanes.search.columns import Array, View, among
from lanes.search.filters import in_domain, visible
from lanes.search.manner import PROMPTS, STATEMENTS, Manner
from lanes.search.threads import Neighbours, in_thread_order
from lanes.search.types import Filters, Query
from lanes.system.database import Connection

LIVE_MICROSECONDS = 10 * 60 * 1_000_000  # A turn that has been silent for longer was abandoned.
FOLLOWED = 24  # What was done about a failure is looked for among this many shards after it.
CONSIDERED = 3  # Later statements than these are probably about something else.


def live(db: Connection, view: View, neighbours: Neighbours, query: Query) -> Array:
    """Return the shards of the turn that the caller is in the middle of.

    No client says which session is asking. So this takes the recent turns on the caller's machine
    that no reply has ended, and only those of the caller's project if it has any.
    """
    recent = np.flatnonzero(view["event_time"] > query.now - LIVE_MICROSECONDS)
    recent = recent[(view["thread"][recent] != 0) & (view["shard"][recent] == recent)]
    spoken = ~among(view["manner"][recent], np.array([Manner.PLAIN, Manner.TITLE, Manner.RECORD]))
    last = in_thread_order(view, recent[spoken & view["committed"][recent]])
    last = last[np.diff(view["thread"][last], append=0) != 0]
    last = last[(view["manner"][last] != Manner.REPLY) & (neighbours.prompt[last] != 0)]
    if not len(last):
        return np.zeros(0, np.int64)
    last = last[visible(db, view, Filters(machine=query.live_on))[last]]
    if query.near_domain and (here := in_domain(db, view, last, query.near_domain)).any():
        last = last[here]
    # Earlier work of a long turn stays in, as the agent may have lost it from its context.
    prompts = neighbours.prompt[last]
    found = [recent[np.isin(neighbours.prompt[recent], prompts)]]
    while len(prompts):  # A long prompt is several shards, which share one time.
        found.append(prompts)
        earlier = neighbours.before[prompts]
        prompts = earlier[view["event_time"][earlier] == view["event_time"][prompts]]
        prompts = prompts[among(view["manner"][prompts], np.array(PROMPTS))]
    return np.concatenate(found)


def remedy(view: View, neighbours: Neighbours, mask: Array, scores: Array, shard: int) -> list[int]:
    """Return what the agent said about a failure, and the first edit that it made afterwards.

    Of its statements, the one that scores best for the query is taken, and else the earliest.
    """
    manners, following = view["manner"], list[int]()
    for _ in range(FOLLOWED):
        shard = int(neighbours.after[shard])
        if not shard or (following and manners[shard] in (*PROMPTS, Manner.FAILURE)):
            break
        if mask[shard] and (manners[shard] in (*STATEMENTS, Manner.STEP) or view["edits"][shard]):
            following.append(shard)
    stated = [each for each in following if manners[each] in STATEMENTS][:CONSIDERED]
    said = [max(stated, key=lambda each: float(scores[each]))] if stated else following[:1]
    edited = [each for each in following if view["edits"][each]][:1]
    return [each for each in following if each in said + edited]
