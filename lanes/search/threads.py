"""Each shard's neighbours in its thread. The reader mends them for the threads that changed."""

import numpy as np

from lanes.search.columns import Array, Columns, View, among
from lanes.search.manner import PROMPTS, Manner


def in_thread_order(view: View, shards: Array) -> Array:
    """Sort shards by thread, event time and position. They must be given by ascending id."""
    shards = shards[np.argsort(view["thread"][shards], kind="stable")]
    thread, time, position = (view[name][shards] for name in ("thread", "event_time", "position"))
    early = (time[1:] < time[:-1]) | ((time[1:] == time[:-1]) & (position[1:] < position[:-1]))
    # Most threads arrived in order, and sorting by three keys is slow.
    jumbled = among(thread, thread[1:][early & (thread[1:] == thread[:-1])])
    order = np.lexsort((position[jumbled], time[jumbled], thread[jumbled]))
    shards[jumbled] = shards[jumbled][order]
    return shards


class Neighbours:
    """Arrays that lead from a shard to another in its thread, or to 0, which is no document.

    `before` and `after` give the adjacent shards. `prompt` gives the prompt that opened the shard's
    turn, and `answer` gives a prompt's answer: the agent's last statement in that turn.
    """

    def __init__(self) -> None:
        self.before = self.after = self.prompt = self.answer = np.zeros(0, np.int32)

    def refresh(self, columns: Columns) -> View:
        """Catch up with the writer, and return the view that the neighbours now fit."""
        waiting, everything = columns.changed_threads, not len(self.before)
        changed = [waiting.pop() for _ in range(len(waiting))]
        view = columns.view
        if (missing := view.size - len(self.before)) > 0:
            spare = view.size // 32  # A long import would otherwise have every read copy them.
            self.before, self.after, self.prompt, self.answer = (
                np.pad(array, (0, missing + spare))
                for array in (self.before, self.after, self.prompt, self.answer)
            )
        if everything:
            self._join(view, view["thread"] != 0)
        elif changed:
            self._join(view, among(view["thread"], np.array(changed)))
        return view

    def _join(self, view: View, members: Array) -> None:
        ids = np.flatnonzero(members & view["committed"])
        ids = in_thread_order(view, ids[view["shard"][ids] == ids])
        thread = view["thread"][ids]
        adjacent = thread[1:] == thread[:-1]
        self.before[ids[:1]] = self.after[ids[-1:]] = 0
        self.before[ids[1:]] = ids[:-1] * adjacent
        self.after[ids[:-1]] = ids[1:] * adjacent
        self._join_turns(view, ids)

    def _join_turns(self, view: View, ids: Array) -> None:
        manner, thread = view["manner"][ids], view["thread"][ids]
        is_prompt = among(manner, np.array(PROMPTS))
        latest = np.maximum.accumulate(np.arange(len(ids)) * is_prompt)
        self.prompt[ids] = ids[latest] * (is_prompt[latest] & (thread[latest] == thread))
        self.answer[ids] = 0
        for stating in (Manner.FINDING, Manner.REPLY):
            said = ids[manner == stating]
            prompts, times = self.prompt[said], view["event_time"][said]
            # The parts of a long reply share its time, and the first stands for them all.
            said = said[(np.diff(prompts, prepend=-1) != 0) | (np.diff(times, prepend=0) != 0)]
            said = said[np.diff(self.prompt[said], append=-1) != 0]
            self.answer[self.prompt[said]] = said
        self.answer[:1] = 0

    def around(self, view: View, shards: Array, reach: int) -> dict[int, Array]:
        """Return the shards at each distance from these. Negative distances are earlier."""
        found = {0: shards * (view["thread"][shards] != 0)}
        for step in range(1, reach + 1):
            found[-step] = self.before[found[1 - step]]
            found[step] = self.after[found[step - 1]]
        del found[0]
        return found
