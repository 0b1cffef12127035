"""Back up, verify and restore a log of many shards: `python -m tests.bench.backup 1000000`.

The index is left out, since it is built at the same pace whatever brought the shards.
"""

import asyncio
import os
import resource
import sys
import tempfile
import time
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from lanes.backup import restoring, saving
from lanes.backup.forecast import Choices
from lanes.backup.records import Addresses
from lanes.checkup.signatures import check_lane
from lanes.intake.drafts import Prepared
from lanes.shards import writing
from lanes.storage import Storage, VaultSettings
from protocol.entries import Content
from tests.lanes.vaults import agree


@asynccontextmanager
async def unindexed(folder):
    async with Storage(folder, VaultSettings(folder.name)) as vault:
        await vault.supervisor.stop()
        vault.catch_up = lambda: asyncio.sleep(0)
        yield vault


@contextmanager
def measured(label):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    seconds = f"{time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} s of CPU"
    print(f"{label}: {seconds}; peak so far {peak:.0f} MB", flush=True)


def notes(count):
    contents = (Content(fingerprint=os.urandom(32), body="word " * 40) for _ in range(count))
    return [Prepared("", (), 0, content, 0) for content in contents]


async def slowest_capture_during(vault, work):
    task, slowest = asyncio.create_task(work), 0.0
    while not task.done():
        started = time.perf_counter()
        await vault.on_log(writing.store, vault.log, notes(1), "personal")
        slowest = max(slowest, time.perf_counter() - started)
        await asyncio.sleep(0.05)
    await task
    return slowest


async def main(shards, scratch):
    file = scratch / "backup"
    async with unindexed(scratch / "old") as old, unindexed(scratch / "new") as new:
        with measured(f"write {shards:,} shards"):
            for _ in range(shards // 1000):
                await old.on_log(writing.store, old.log, notes(1000), "personal")
        with measured("backup"):
            slowest = await slowest_capture_during(old, saving.save(old, file, "x", Addresses()))
        print(f"  {file.stat().st_size / 1e6:.0f} MB; slowest capture {slowest * 1000:.0f} ms")
        with measured("verify signatures"):
            async with old.side_thread() as thread:
                await check_lane(thread, old.log.named("personal"))
        with measured("restore"):
            _, [lane] = await restoring.restore(new, file, "x", Choices(), agree)
        assert lane.added >= shards


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 100_000, Path(folder)))
