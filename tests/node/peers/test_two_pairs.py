import pytest

from tests.harness import wait_until
from tests.node.operations.test_recovery import bodies, states


def lanes(node):
    return sorted(lane["name"] for lane in node.call("status")["lanes"])


@pytest.mark.parametrize("last", ["d", "b"])
def test_two_pairs_become_one(device, last):
    """The last device may have the name of one in the other pair."""
    a, b, c, d = device("a"), device("b"), device("c"), device("d", MEMLANE_DEVICE=last)
    a.capture("of a"), c.capture("of c")
    a.invite(b), c.invite(d)
    d.stop()
    a.invite(c)
    c.call("sync")
    assert "`memlane invite` on c and `memlane join CODE` here" in wait_until(
        lambda: states(d).get("forked")
    )
    d.capture("meanwhile")
    d.call("sync")
    c.invite(d)
    for node in (d, c, a, b):
        node.call("sync")
        assert bodies(node) == ["meanwhile", "of a", "of c"]
        assert (lanes(node), states(node)) == (["personal"], {})


def test_a_writers_last_work_is_carried_over_and_a_forget_is_not_undone(device):
    a, c, writer = device("a"), device("c"), device("writer")
    c.capture("regretted")
    c.invite(writer, role="writer")
    a.invite(c)
    [hit] = a.call("timeline")["hits"]
    a.call("forget", ids=[hit["id"]], yes=True)
    writer.capture("meanwhile", lane="personal@c")
    writer.call("sync")
    assert lanes(c) == ["personal", "personal.old"]
    c.invite(writer, role="writer")
    c.call("sync"), c.call("sync")
    assert bodies(a) == bodies(c) == ["meanwhile"]
    assert lanes(c) == ["personal"]
