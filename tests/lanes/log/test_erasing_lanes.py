import pytest

from lanes.log import lanes
from lanes.log.schema import last_row, skip_rows
from lanes.search.fulltext import PART_IDS
from lanes.shards import absorbing, writing
from lanes.system.database import column
from protocol.facts import Role
from tests.sim.node import Node, prepared, team


@pytest.mark.parametrize("limit", ["ERASED_ROWS", "ERASED_ENVELOPES"])
def test_a_lane_is_erased_in_steps_and_its_neighbour_is_left_whole(monkeypatch, limit):
    monkeypatch.setattr(lanes, limit, 2)
    node, mirror = team(mirror=Role.READER)
    kept = node.log.create("kept", "laptop")
    for number in range(5):
        node.capture(f"first {number}", f"second {number}")
        writing.capture(kept, [prepared(f"kept {number}")])
    mirror.take(node)
    node.lane.mark_missing([1])
    node.take(mirror)  # This lists the first capture's envelope a second time.
    lane, steps = node.lane, 1
    node.log.update(lane, erasing=True)
    while node.log.erase_some_of(lane):
        node.restart()
        lane, steps = node.log.by_number[lane.number], steps + 1
    assert steps > 3
    for table in ("envelope", "arrival"):
        assert column(node.db, f"SELECT lane FROM {table}") == [kept.number] * 6
    assert column(node.db, "SELECT row FROM entry ORDER BY row") == [3, 6, 9, 12, 15]


@pytest.mark.parametrize(
    ("rows", "next_row"),
    [(1, 2), (PART_IDS // 2, PART_IDS), (PART_IDS - 1, PART_IDS), (PART_IDS + 9, PART_IDS + 10)],
)
def test_a_copy_starts_a_part_of_the_index_if_that_spares_much(rows, next_row):
    node = Node.founder("laptop")
    node.capture("old")
    skip_rows(node.db, rows - last_row(node.db))
    absorbing.set_apart(node.log)
    node.restart()
    node.capture("new")
    assert node.trail("new").document == next_row
