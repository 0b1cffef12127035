"""Cost of reading and redacting a history, without storing it: python tests/bench/scan.py HOME"""

import asyncio
import resource
import sys
import time
from contextlib import suppress

from lanes.shards.withdrawing import Withdrawn
from node.importing import Importer, ImportSettings

IDLE_SECONDS = 10


class CountingSink:
    def __init__(self):
        self.saved, self.withdrawals = {}, self

    async def so_far(self):
        return Withdrawn()

    async def store(self, shards, lane, revive=False):
        return ["created"] * len(shards)

    async def bookmarks(self):
        return self.saved

    async def save_bookmarks(self, changed):
        self.saved.update(changed)


async def main(home):
    importer = Importer(CountingSink(), ImportSettings(), {"HOME": home})
    for label in ("scan", "rescan", "rescan"):
        wall, cpu = time.perf_counter(), time.process_time()
        report = await importer.scan()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"{label}: {report.created} shards, {wall:.3f} s, {cpu:.3f} s of the node's CPU")
    worker = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"worker: {worker.ru_utime + worker.ru_stime:.2f} s of CPU, {worker.ru_maxrss >> 10} MB")
    watching = asyncio.create_task(importer.watch(None, lambda: None))
    await asyncio.sleep(3)
    cpu = time.process_time()
    await asyncio.sleep(IDLE_SECONDS)
    print(f"idle watcher: {(time.process_time() - cpu) / IDLE_SECONDS:.2%} of a core")
    watching.cancel()
    with suppress(asyncio.CancelledError):
        await watching


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
