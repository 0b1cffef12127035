"""Backup and restore, of the owner's memory or a tenant's."""

import asyncio
import os
import shlex
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, nullcontext
from datetime import datetime
from pathlib import Path
from typing import Annotated

from msgspec import Struct

from lanes.backup.forecast import Choices, Forecast
from lanes.backup.records import Addresses, RestoredLane, SavedLane
from lanes.index import views
from lanes.vault import Vault
from node.common.settings import about
from node.operations.advice import after_copying
from node.operations.context import Caller
from node.operations.merging import plan_restore
from node.operations.plans import Confirmable, Planned, Planner
from node.operations.registry import operation
from node.operations.requests import Request
from node.peers.addresses import Address, AddressBook
from node.peers.network import Network
from protocol.errors import InvalidInput, MemlaneError

_one_restore = asyncio.Lock()  # two at once would both try to become the personal lane


class BackupFile(Request, kw_only=True):
    path: Annotated[str, about("An absolute path on the node's machine")]
    passphrase: str
    tenant: Annotated[str, about("This tenant's memory, in place of the owner's")] | None = None


class Restore(Confirmable, kw_only=True):
    path: Annotated[str, about("An absolute path on the node's machine")]
    passphrase: str
    tenant: Annotated[str, about("This tenant's memory, in place of the owner's")] | None = None
    keep: Annotated[bool, about("Keep this device's shards that the backup had forgotten")] = False
    revive: Annotated[bool, about("Bring back the backup's shards that were forgotten here")] = (
        False
    )
    apart: Annotated[bool, about("Do not merge the two personal lanes")] = False


class BackedUp(Struct):
    path: str
    bytes: int
    lanes: list[SavedLane]
    warnings: list[str]


class Restored(Planned, kw_only=True):
    device: str = ""
    time: datetime | None = None  # of the backup
    lanes: list[RestoredLane] = []


@operation("backup")
async def backup(caller: Caller, request: BackupFile) -> BackedUp:
    """Write the log and the keys to one passphrase-protected file."""
    addresses = Addresses() if request.tenant else _addresses_in(caller.node.network.book)
    async with _vault_and_file(caller, request) as (vault, path):
        lanes = await vault.care.back_up(path, request.passphrase, addresses)
        size = await asyncio.to_thread(os.path.getsize, path)
    warnings = [
        f"{lane.name}: damaged payloads left out: {lane.damaged:,}; run `memlane doctor`"
        for lane in lanes
        if lane.damaged
    ]
    return BackedUp(str(path), size, lanes, warnings)


@operation("restore")
async def restore(caller: Caller, request: Restore) -> Restored:
    """Merge a backup into this memory. It asks first if that would hide, erase or send shards."""
    result, choices = (
        Restored(),
        Choices(keep=request.keep, revive=request.revive, apart=request.apart),
    )
    async with _one_restore, _vault_and_file(caller, request) as (vault, path):

        async def is_agreed(forecast: Forecast) -> bool:
            planner = Planner(request)
            await plan_restore(vault, planner, forecast, choices)
            return planner.is_agreed("Restore the backup?", result)

        asked = (path, request.passphrase, choices, is_agreed)
        await vault.care.require_sound_log()
        manifest, result.lanes = await vault.care.restore(*asked)
        if result.done and request.keep:
            await vault.lanes.rescue_hidden()
        summaries = (await vault.summary()).lanes if result.done and not request.tenant else []
    if result.done and not request.tenant:
        await _recall_addresses(caller.node.network, manifest.addresses)
    result.device, result.time = manifest.device, views.moment(manifest.time)
    result.warnings = [warning for lane in result.lanes for warning in _restore_warnings(lane)]
    result.warnings += after_copying(summaries)
    return result


@asynccontextmanager
async def _vault_and_file(
    caller: Caller, request: BackupFile | Restore
) -> AsyncIterator[tuple[Vault, Path]]:
    if "\0" in request.path or not Path(request.path).is_absolute():
        raise InvalidInput("the path of a backup must be absolute")
    path = Path(await asyncio.to_thread(os.path.realpath, request.path))
    whose = (
        nullcontext(caller)
        if request.tenant is None
        else caller.node.tenants.memory_of(request.tenant).use()
    )
    try:
        async with whose as holder:
            yield holder.vault, path
    except OSError as error:
        raise MemlaneError(
            f"cannot use {path} ({error.strerror}): check the path and the disk"
        ) from None


def _addresses_in(book: AddressBook) -> Addresses:
    seen = {bytes.fromhex(key): [*map(str, places)] for key, places in book.saved.seen.items()}
    return Addresses([*map(str, book.saved.typed)], seen)


async def _recall_addresses(network: Network, old: Addresses) -> None:
    """Where this device has seen a member since, that is the better guess."""
    book = network.book
    for text in old.typed:
        book.add(Address.parse(text))
    for member, texts in old.seen.items():
        for text in () if book.seen(member) else reversed(texts):
            book.remember(member, Address.parse(text))
    await network.refresh()


def _restore_warnings(lane: RestoredLane) -> Iterator[str]:
    name = shlex.quote(lane.name)
    if lane.pending_forgets:
        yield (
            f"{lane.name}: {lane.pending_forgets:,} forgotten shards are hidden but not erased; "
            f"they go within seven days, or now with `memlane lane erase {name}`, "
            f"unless `memlane lane rescue {name}` brings them back"
        )
    if lane.contested:
        yield f"{lane.name} is contested, so what is forgotten there is hidden but not erased"
    if lane.role in ("keeper", "removed"):
        can = "read" if lane.role == "keeper" else "write or sync"
        yield f"this device cannot {can} {lane.name}: its role there is `{lane.role}`"
