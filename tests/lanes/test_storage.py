import asyncio
import threading

from lanes.intake.drafts import Draft
from lanes.intake.prepare import prepare
from lanes.shards import writing
from lanes.storage import Storage, VaultSettings


async def test_a_change_is_announced_after_its_commit_whatever_ended_meanwhile(tmp_path):
    async with Storage(tmp_path, VaultSettings("laptop")) as vault:
        lane, shards = vault.log.named("personal"), prepare(Draft("a note"), vault.redactor)
        await vault.on_log(len, "")
        half_done, go_on, announced = threading.Event(), threading.Event(), []
        vault.listeners.append(lambda: announced.append(go_on.is_set()))

        def pause_before_commit(statement):
            if statement == "COMMIT":
                half_done.set()
                go_on.wait(10)

        await vault.on_log(lane.db.set_trace_callback, pause_before_commit)
        earlier = asyncio.create_task(vault.on_log(len, ""))
        write = asyncio.create_task(vault.on_log(writing.capture, lane, shards))
        await asyncio.sleep(0)
        assert half_done.wait(10)  # blocks the loop, so that `earlier` ends in mid-transaction
        await earlier
        go_on.set()
        await write
        assert announced == [True]
