"""The key file: this device's secrets, and what it was told when it entered each lane."""

import os
from pathlib import Path

import msgpack
import msgspec
from msgspec import Struct

from lanes.log.membership import Membership
from lanes.system.files import write_private
from protocol.errors import MemlaneError

FORMAT = 1


class Keys(Struct):
    format: int
    index_key: bytes
    memberships: list[Membership] = []


class KeyFile:
    """With no path, the keys are kept in memory alone."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        if path and path.exists():
            self.keys = _read(path)
        else:
            self.save(Keys(FORMAT, os.urandom(32)))

    def put(self, *changed: Membership) -> None:
        by_lane = {found.lane: found for found in (*self.keys.memberships, *changed)}
        self.save(msgspec.structs.replace(self.keys, memberships=list(by_lane.values())))

    def remove(self, lane: bytes) -> None:
        others = [found for found in self.keys.memberships if found.lane != lane]
        self.save(msgspec.structs.replace(self.keys, memberships=others))

    def save(self, keys: Keys) -> None:
        if self.path:
            fields = msgspec.to_builtins(keys, builtin_types=[bytes])
            write_private(self.path, msgpack.packb(fields))
        self.keys = keys


def _read(path: Path) -> Keys:
    try:
        fields = msgpack.unpackb(path.read_bytes())
        if fields["format"] > FORMAT:
            raise MemlaneError(f"{path} is from a later memlane: upgrade memlane")
        return msgspec.convert(fields, Keys, builtin_types=[bytes])
    except (ValueError, KeyError, TypeError, msgspec.ValidationError):
        raise MemlaneError(f"{path} is damaged: put back a copy, or restore a backup") from None
