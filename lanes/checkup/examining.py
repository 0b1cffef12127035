"""One check of everything that a vault stores."""

from lanes.checkup import credentials, indexing, signatures
from lanes.checkup.findings import Examination
from lanes.storage import Storage
from lanes.system.database import integrity


async def examine(storage: Storage) -> Examination:
    async with storage.side_thread() as thread:
        found = Examination(await thread.run(integrity, thread.db))
        if found.broken:  # Nothing that is read from a broken file can be believed.
            return found
        for lane in storage.log.lanes.values():
            tally = await signatures.check_lane(thread, lane)
            tally.is_asking = bool(lane.incomplete)
            found.lanes += [] if lane.membership.erasing else [(lane.name, tally)]
        finder = credentials.Finder(storage.redactor)
        found.index = await thread.run(storage.index.problems)
        found.index += await indexing.search_problems(storage)
        if wrong := await indexing.misindexed(storage, thread, finder.visit):
            found.index.append(f"shards that it has otherwise than the log: {wrong:,}")
        found.exposed = finder.found
    return found
