import asyncio

from lanes.system.supervisor import Supervisor
from protocol.errors import MemlaneError


async def test_a_failing_job_is_a_fault_until_it_succeeds_and_stops_no_other(caplog):
    supervisor, seen, done = Supervisor(), [], asyncio.Event()
    errors = [MemlaneError("the disk is full"), KeyError("memory text"), KeyError("memory text")]

    async def flaky():
        seen.append(supervisor.faults.get("flaky"))
        if errors:
            raise errors.pop()
        done.set()

    async def steady():
        await done.wait()
        seen.append(dict(supervisor.faults))

    supervisor.start("flaky", flaky, pause=0)
    supervisor.start("steady", steady)
    await done.wait()
    await asyncio.sleep(0)
    internal = "internal error (KeyError): see node.log in the memlane home"
    assert seen == [None, internal, internal, "the disk is full", {}]
    assert caplog.text.count("flaky: internal error") == 1


async def test_stopping_one_job_leaves_the_others():
    supervisor, rounds = Supervisor(), {"a": 0, "b": 0}
    for name in rounds:

        async def work(name=name):
            rounds[name] += 1

        supervisor.start(name, work, lambda: asyncio.sleep(0))
    await asyncio.sleep(0)
    await supervisor.stop("a")
    before = dict(rounds)
    await asyncio.sleep(0.01)
    await supervisor.stop()
    assert rounds["a"] == before["a"] and rounds["b"] > before["b"]
