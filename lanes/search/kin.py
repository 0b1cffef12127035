"""Shards that belong with others: a message's parts and attachments, and identical texts.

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
    messages = (each for group in groups.values() for each in _messages_in(_parts(group, block)))
    return [parts for parts in messages if len(parts) > 1 and wanted.intersection(parts)]


def around(view: View, shards: Sequence[int], block: int) -> list[int]:
    """Return the shards that may belong to these: those of the same block, or time."""
    chosen = np.array([number for number in shards if number < view.size], np.int64)
    blocks, times = (
        view["thread"].astype(np.int64) << 32 | view["position"] // block,
        view["event_time"],
    )
    is_near = np.isin(blocks, blocks[chosen]) | np.isin(times, times[chosen])
    is_near &= view["thread"] != 0
    found: list[int] = np.flatnonzero(
        view.shards() & is_near & (view["position"] % block > 0)
    ).tolist()
    return found


def left_behind(view: View, block: int) -> list[int]:
    """Return the shards whose block has no first part, or one that is withdrawn further."""
    ids = np.flatnonzero(view.shards() & (view["thread"] != 0))
    positions = view["position"][ids]
    # Sorted like this, each first part comes just before the shards that belong to it.
    keys = [positions // block, *(view[name][ids] for name in ("event_time", "thread", "lane"))]
    order = np.lexsort([positions, *keys])
    ids, is_first = ids[order], positions[order] % block == 0
    first = np.maximum.accumulate(np.where(is_first, np.arange(len(ids)), 0))
    sensitivity, is_retracted = view["sensitivity"][ids], view["retracted_time"][ids] != 0
    is_behind = ~is_first[first] | (sensitivity[first] > sensitivity)
    is_behind |= is_retracted[first] & ~is_retracted
    for key in keys:
        is_behind |= key[order][first] != key[order]
    found: list[int] = ids[is_behind & ~is_first].tolist()
    return found


def same_text(view: View, shards: Sequence[int]) -> list[int]:
    """Return the shards whose bodies have the length and checksum of one of these."""
    chosen = np.array(shards, np.int64)
    sums = view["length"].astype(np.int64) << 32 | view["digest"]
    alike = np.isin(sums, sums[chosen[chosen < view.size]])
    found: list[int] = np.flatnonzero(alike & view.shards() & (view["length"] > 0)).tolist()
    return found


def _parts(group: Sequence[tuple[int, int]], block: int) -> Sequence[tuple[int, int]]:
    """Attachments take the upper half of a block, unless the parts run on into it."""
    lower = [(number, position) for number, position in group if position % block < block // 2]
    return group if len(lower) >= block // 2 else lower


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
