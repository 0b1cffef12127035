"""Peers' addresses: those typed, where each member was last seen, and what members told."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from lanes.system.files import write_private
from protocol.errors import InvalidInput, NotFound

DEFAULT_PORT = 7741
ADDRESSES_PER_MEMBER = 3  # such as at home, at work, and over a VPN
_ADDRESS = re.compile(
    r"(?:\[(?P<v6>[0-9A-Fa-f:.]+(?:%[\w.-]+)?)\]|(?P<name>[\w.-]*))(?::(?P<port>\d{1,5}))?",
    re.ASCII,
)


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, listening: bool = False) -> "Address":
        """A listening address may leave out the host, or ask for any port with 0."""
        if found := _ADDRESS.fullmatch(text.strip()):
            host, port = found["v6"] or found["name"], int(found["port"] or DEFAULT_PORT)
            if port <= 65535 and len(host) < 256 and (listening or (host and port)):
                return cls(host, port)
        raise InvalidInput(f"{text[:80]!r} is not an address: write HOST:PORT, or [IPV6]:PORT")

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class _Saved(msgspec.Struct):
    typed: list[Address] = []
    seen: dict[str, list[Address]] = {}  # by member key, the latest first
    told: dict[str, list[tuple[bytes, Address]]] = {}  # by the key of the member that told it
    port: int = 0  # the one this node took, when it was told to take any


class AddressBook:
    """peers.json. It holds only hints, so a damaged file starts again empty."""

    def __init__(self, path: Path) -> None:
        self._path, self.saved = path, _Saved()
        with suppress(OSError, msgspec.DecodeError):
            self.saved = msgspec.json.decode(path.read_bytes(), type=_Saved)
        self._on_disk, self._saving, self.changed = self.saved, asyncio.Lock(), asyncio.Event()

    def seen(self, member: bytes) -> list[Address]:
        return self.saved.seen.get(member.hex(), [])

    def told_by(self, teller: bytes) -> list[tuple[bytes, Address]]:
        return self.saved.told.get(teller.hex(), [])

    def remember_told(self, teller: bytes, hints: list[tuple[bytes, Address]]) -> None:
        if hints != self.told_by(teller):
            self._note(replace(self.saved, told=self.saved.told | {teller.hex(): hints}))

    def add(self, address: Address) -> None:
        if address not in self.saved.typed:
            self._note(replace(self.saved, typed=[*self.saved.typed, address]))

    def remove(self, address: Address) -> None:
        def without(addresses: list[Address]) -> list[Address]:
            return [other for other in addresses if other != address]

        seen = {member: without(addresses) for member, addresses in self.saved.seen.items()}
        told = {by: [h for h in hints if h[1] != address] for by, hints in self.saved.told.items()}
        rest = replace(self.saved, typed=without(self.saved.typed), seen=seen, told=told)
        if rest == self.saved:
            raise NotFound(f"{address} is not a known address: see `memlane status`")
        self._note(rest)

    def remember(self, member: bytes, address: Address) -> None:
        latest = list(dict.fromkeys([address, *self.seen(member)]))[:ADDRESSES_PER_MEMBER]
        self._note(replace(self.saved, seen=self.saved.seen | {member.hex(): latest}))

    def remember_port(self, port: int) -> None:
        self._note(replace(self.saved, port=port))

    async def save(self) -> None:
        """Changes take effect at once, and reach the disk only through this."""
        async with self._saving:
            self.changed.clear()
            if (saved := self.saved) != self._on_disk:
                await asyncio.to_thread(write_private, self._path, msgspec.json.encode(saved))
                self._on_disk = saved

    def _note(self, saved: _Saved) -> None:
        self.saved = saved
        self.changed.set()
