"""Who the tenants are. Each has a folder of its own and one token, kept only as a hash."""

import asyncio
import hashlib
import re
import secrets
import shutil
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Generic

import msgspec

from lanes.system.files import write_private
from node.tenants.memory import C, TenantMemory
from protocol.errors import InvalidInput, MemlaneError, NotFound

# Lower case, since some file systems would give Ann and ann one folder. Windows reserves a few.
_NAME = re.compile(r"(?!(?:con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{0,31}")


class Tenant(msgspec.Struct):
    token_hash: str  # a token is 256 random bits, so a slow hash would add nothing
    added: datetime


class Endpoint(msgspec.Struct):
    """Empty while the tenants' port is shut."""

    url: str | None = None
    certificate: str | None = None
    fingerprint: str | None = None


class Tenants(Generic[C]):
    def __init__(self, home: Path, new_caller: Callable[[Path], C]) -> None:
        self._path, self._folder = home / "tenants.json", home / "tenants"
        self._new_caller = new_caller
        self._memories: dict[str, TenantMemory[C]] = {}
        self._changing = asyncio.Lock()
        self.endpoint = Endpoint()
        self._saved = b""
        with suppress(OSError):
            self._saved = self._path.read_bytes() if self._path.exists() else b"{}"

    @cached_property
    def by_name(self) -> dict[str, Tenant]:
        """A damaged file is an error only for whoever needs the tenants."""
        try:
            return msgspec.json.decode(self._saved, type=dict[str, Tenant])
        except msgspec.DecodeError:
            raise MemlaneError(
                f"cannot read {self._path}: delete it, restart the node and add the tenants again"
            ) from None

    def folder_of(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise InvalidInput(
                "a tenant's name is 1 to 32 lower-case letters, digits, - and _, "
                "starts with a letter or digit, and is not a Windows device name"
            )
        return self._folder / name

    def holder_of(self, token: bytes) -> str | None:
        hashed = _hash(token)
        known = self.by_name.items()
        return next((n for n, t in known if secrets.compare_digest(t.token_hash, hashed)), None)

    def memory_of(self, name: str) -> TenantMemory[C]:
        folder = self.folder_of(name)
        if name not in self.by_name:
            raise NotFound(f"there is no tenant named {name}: see `memlane tenant list`")
        if name not in self._memories:
            self._memories[name] = TenantMemory(folder, self._new_caller)
        return self._memories[name]

    def faults(self) -> list[str]:
        memories = self._memories.items()
        return [f"tenant {name}: {fault}" for name, memory in memories for fault in memory.faults]

    def embed_anew(self) -> None:
        for memory in self._memories.values():
            memory.embed_anew()

    async def add(self, name: str) -> str:
        """Return the new tenant's token."""
        self.folder_of(name)
        async with self._changing:
            if name in self.by_name:
                raise InvalidInput(f"{name} is a tenant already: for a new token, remove it first")
            token = f"mlt_{secrets.token_urlsafe(32)}"
            await self._save(
                self.by_name | {name: Tenant(_hash(token.encode()), datetime.now(UTC))}
            )
        return token

    async def remove(self, name: str, erase: bool) -> None:
        """With `erase`, this also deletes what a tenant that was removed earlier left behind."""
        folder = self.folder_of(name)
        async with self._changing:
            if name in self.by_name or not (erase and await asyncio.to_thread(folder.exists)):
                memory = self.memory_of(name)
                await self._save({other: t for other, t in self.by_name.items() if other != name})
                del self._memories[name]
                await memory.evict()
            if erase and await asyncio.to_thread(folder.exists):
                await asyncio.to_thread(shutil.rmtree, folder)

    async def close(self) -> None:
        for memory in list(self._memories.values()):
            await memory.evict()

    async def _save(self, tenants: dict[str, Tenant]) -> None:
        await asyncio.to_thread(write_private, self._path, msgspec.json.encode(tenants))
        self.by_name = tenants


def _hash(token: bytes) -> str:
    return hashlib.sha256(token).hexdigest()
