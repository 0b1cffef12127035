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
CONSIDERED = 4  # Later responses than these are probably about something else.
SAME_THING = 0.3  # A statement with this share of the failure's score for the query is about it.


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
    """Return the agent's first response to a failure, other than a look, and perhaps one more.

    That is a later statement about the same thing, or else the edit that followed a diagnosis.
    """
    manners, following, enough = view["manner"], list[int](), SAME_THING * scores[shard]
    time, prompt = view["event_time"][shard], neighbours.prompt[shard]
    for _ in range(FOLLOWED):
        shard = int(neighbours.after[shard])
        if not shard or (following and manners[shard] in (*PROMPTS, Manner.FAILURE)):
            break
        # A command that the agent ran without a word belongs to the message that had the failure.
        is_wordless = manners[shard] == Manner.OUTCOME and view["event_time"][shard] == time
        responds = manners[shard] in (*STATEMENTS, Manner.STEP) or view["edits"][shard]
        if mask[shard] and (responds or (is_wordless and not following)):
            following.append(shard)
    # Commands that open a turn are stored with the words that came next, and sort after them.
    # If the turn has no other words, those are the response.
    answer = int(neighbours.answer[prompt])
    if mask[answer] and view["event_time"][answer] == time and neighbours.before[answer] == prompt:
        said = (each for each in following if manners[each] != Manner.OUTCOME)
        if not any(neighbours.prompt[each] == prompt for each in said):
            return [answer]
    if not following:
        return []
    first, *rest = following[:CONSIDERED]
    later = [each for each in rest if manners[each] in STATEMENTS and scores[each] > enough]
    if manners[first] == Manner.FINDING and not view["edits"][first]:
        later += [each for each in rest if view["edits"][each]]
    return [first, *later[:1]]
