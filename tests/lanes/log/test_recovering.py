from lanes.log import erasure, recovering, recovery
from lanes.log.lanes import PERSONAL
from protocol.facts import Role
from protocol.recovery import Secret
from tests.sim.loss import offers
from tests.sim.node import Node
from tests.sim.wire import sync


def test_a_recovery_erases_nothing_that_the_keepers_brake_has_saved():
    thief, new = (Node.founder(name, lane=PERSONAL) for name in ("laptop", "new"))
    keeper, secret = thief.invite("keeper", Role.KEEPER), Secret(recovery.replace_code(thief.log))
    names = [f"shard {number}" for number in range(erasure.DAILY_ALLOWANCE + 20)]
    for act in (thief.capture, thief.forget):
        act(*names)
        sync(thief, keeper)
    keeper.erase()
    [found] = offers(keeper, secret)
    new.lane_id = recovering.enter(new.log, found, secret, "new").id
    sync(new, keeper)
    recovery.cover(new.log)
    new.erase()
    assert len(erasure.braked_rows(new.lane)) == 20

    thief.capture("an ordinary forget")
    sync(thief, new)
    thief.forget("an ordinary forget")
    sync(thief, new)
    assert len(new.log.due_rows(10)) == 1
