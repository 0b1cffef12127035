"""What the hooks have said, and to whom. It keeps ids and no text, so a forget leaves none."""

import asyncio
from collections import deque
from collections.abc import Hashable
from contextlib import suppress
from datetime import datetime

import msgspec
from msgspec import Struct

from lanes.vault import Vault

KEPT, LISTENERS = 500, 256
_NAME = "injections"  # This names both the bookmark and the job that saves it.


class Injected(Struct, kw_only=True):
    at: datetime
    agent: str
    session: str
    subagent: str
    moment: str
    project: str
    receipt: str
    ids: list[str]  # of shards
    sessions: list[str]  # that a briefing summed up
    bytes: int


class Listener(Struct):
    """What one agent, or subagent, has been told since its context was last compacted."""

    heard: set[Hashable] = set()  # ids, and hashes of passages, errors and files
    spent: int = 0  # bytes
    is_under_way: bool = False  # It has had a prompt, to which later ones may refer.


class Journal:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._entries: deque[Injected] | None = None
        self._listeners: dict[tuple[str, str], Listener] = {}
        self._changed = asyncio.Event()
        self._is_saving = False

    async def entries(self) -> deque[Injected]:
        """The oldest comes first."""
        if self._entries is None:
            saved, entries = (await self._vault.bookmarks()).get(_NAME, b""), []
            with suppress(msgspec.DecodeError):
                entries = msgspec.msgpack.decode(saved, type=list[Injected])
            if self._entries is None:
                self._entries = deque(entries, KEPT)
        return self._entries

    async def listener(self, session: str, subagent: str, afresh: bool = False) -> Listener:
        """After a restart, the saved entries say what a session has heard."""
        entries, key = await self.entries(), (session, subagent)
        if not session:
            return Listener()
        known = self._listeners.pop(key, None)
        listener = Listener() if afresh or known is None else known
        if known is None and not afresh:
            for entry in (each for each in entries if (each.session, each.subagent) == key):
                listener = Listener() if entry.moment == "compact" else listener
                listener.heard |= {*entry.ids, *entry.sessions}
                listener.spent += entry.bytes
        self._listeners[key] = listener
        if len(self._listeners) > LISTENERS:
            del self._listeners[next(iter(self._listeners))]
        return listener

    async def add(self, entry: Injected) -> None:
        """The entry is saved in the background, so that no agent waits for the disk."""
        (await self.entries()).append(entry)
        self._changed.set()
        if not self._is_saving:
            self._is_saving = True
            self._vault.supervisor.start(_NAME, self._save, self._changed.wait)

    async def _save(self) -> None:
        if self._entries:
            self._changed.clear()
            await self._vault.save_bookmarks({_NAME: msgspec.msgpack.encode(list(self._entries))})
