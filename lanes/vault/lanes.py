"""The verbs on whole lanes. A lane is given by its name on this device."""

from collections.abc import Collection, Sequence

from lanes.log import erasure, members
from lanes.log.lanes import PERSONAL
from lanes.shards import forgetting
from lanes.storage import Storage
from protocol.errors import NotAllowed
from protocol.facts import Role


class Lanes:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self.finish_copies = storage.finish_copies

    @property
    def copied(self) -> tuple[int, int] | None:
        """The entries done and in all, while one lane is being copied into another."""
        return self._storage.copied

    def id_of(self, name: str) -> bytes:
        return self._storage.log.named(name).id

    def require(self, name: str, role: Role, action: str) -> None:
        self._storage.log.named(name).require(role, action)

    def numbers(self, names: Collection[str] | None) -> list[int] | None:
        """Return the `lanes` of a search's filters, for these lanes or for all but hidden ones."""
        log = self._storage.log
        chosen = [
            lane.number
            for lane in log.lanes.values()
            if (lane.name in names if names else not lane.membership.hidden)
        ]
        return None if len(chosen) == len(log.by_number) else chosen

    async def create(self, name: str) -> None:
        await self._storage.on_log(self._storage.log.create, name, self._storage.settings.device)

    async def leavable(self, name: str) -> bytes:
        await self._storage.finish_copies()
        lane = self._storage.log.named(name)
        if lane.name == PERSONAL and lane.has_arrived:
            raise NotAllowed(
                "a device cannot leave personal: `memlane lane fork personal` parts it"
            )
        return lane.id

    async def resign(self, name: str) -> None:
        """Take this device off the lane's members, if its role lets it sign that."""
        lane = self._storage.log.named(name)
        if lane.role in (Role.WRITER, Role.ADMIN):
            await self._storage.on_log(members.revoke, lane, lane.identity.public)

    async def leave(self, name: str) -> None:
        log = self._storage.log
        await self._storage.on_log(log.update, log.named(name), erasing=True)
        await self._storage.finish_copies()

    async def braked(self, name: str) -> list[int]:
        """Return the rows of the tombstones whose erasing waits on the brake."""
        return await self._storage.on_log(erasure.braked_rows, self._storage.log.named(name))

    async def erase(self, name: str, braked: Sequence[int]) -> None:
        await self._storage.on_log(erasure.release_brake, self._storage.log.named(name), braked)
        await self._storage.erase_due()

    async def rescue(self, name: str) -> None:
        while await self._storage.on_log(forgetting.rescue_some, self._storage.log.named(name)):
            pass
        await self._storage.catch_up()
