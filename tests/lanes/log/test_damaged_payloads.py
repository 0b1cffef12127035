import pytest

from protocol.facts import Role
from tests.sim.node import team
from tests.sim.wire import sync


def damaged(value=b"noise"):
    owner, mirror, new = team(mirror=Role.READER, new=Role.READER)
    owner.capture("first")
    owner.capture("second")
    mirror.take(owner)
    owner.db.execute("UPDATE entry SET payload = ? WHERE row = 1", (value,))
    return owner, mirror, new


@pytest.mark.parametrize("value", [b"noise", b"", "text", 7])
def test_a_damaged_payload_goes_as_missing_and_is_mended_from_a_peer(value):
    owner, mirror, new = damaged(value)
    assert sync(new, owner).error is None
    assert (new.titles(), len(owner.lane.incomplete)) == (["second"], 1)
    sync(owner, mirror)
    sync(new, owner)
    assert owner.titles() == new.titles() == ["first", "second"]
    assert not owner.lane.incomplete


def test_rows_that_are_marked_as_missing_are_fetched_again():
    owner, mirror, _ = damaged()
    owner.lane.mark_missing([1])
    owner.restart()
    sync(owner, mirror)
    assert owner.titles() == ["first", "second"]
