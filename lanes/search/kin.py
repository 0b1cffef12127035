"""Shards that belong with others: the parts of one long message, and those with the same text.

The columns only propose. The caller checks each against the log.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from lanes.search.columns import View


def same_message(view: View, shards: Sequence[int], block: int) -> list[list[int]]:
    """Group the shards that may be parts of the same messages as these.

    A message's parts share all their labels, and their positions lie in one `block`.
    """
    chosen, positions, times = np.array(shards, np.int64), view["position"], view["event_time"]
    near = np.flatnonzero(view.shards() & np.isin(times, times[chosen[chosen < view.size]]))
    labels = (view[name][near].tolist() for name in ("lane", "thread", "origin", "event_time"))
    keys = zip(*labels, (positions[near] // block).tolist(), strict=True)
    groups: dict[object, list[tuple[int, int]]] = defaultdict(list)
    for key, number, position in zip(keys, near.tolist(), positions[near].tolist(), strict=True):
        groups[key].append((number, position))
    wanted = set(shards)
    messages = (message for group in groups.values() for message in _messages_in(group))
    return [parts for parts in messages if len(parts) > 1 and wanted.intersection(parts)]


def same_text(view: View, shards: Sequence[int]) -> list[int]:
    """Return the shards whose bodies have the length and checksum of one of these."""
    chosen = np.array(shards, np.int64)
    sums = view["length"].astype(np.int64) << 32 | view["digest"]
    alike = np.isin(sums, sums[chosen[chosen < view.size]])
    found: list[int] = np.flatnonzero(alike & view.shards() & (view["length"] > 0)).tolist()
    return found


def _messages_in(group: Sequence[tuple[int, int]]) -> list[list[int]]:
    """A source that numbers no message puts several in one block. Each restarts the positions."""
    if len({position for _, position in group}) == len(group):
        return [[number for number, _ in sorted(group, key=lambda pair: pair[1])]]
    messages: list[list[int]] = []
    for index, (number, position) in enumerate(group):
        if not index or position <= group[index - 1][1]:
            messages.append([])
        messages[-1].append(number)
    return messages
