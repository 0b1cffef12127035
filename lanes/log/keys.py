"""The key file: this device's secrets, and what it was told when it entered each lane.

Format 2 is a msgpack map of `format`, `keys` (a packed `Keys`) and a `checksum` of both. Format 1
was the bare map of `Keys`, beside `format`. A second copy of the file mends a damaged one.
"""

import os
from contextlib import suppress
from pathlib import Path

import msgpack
import msgspec
from msgspec import Struct, structs

from lanes.log.membership import Membership
from lanes.system.files import write_private
from protocol.envelopes import envelope_id
from protocol.errors import MemlaneError
from protocol.primitives import digest

FORMAT = 2
START_AFRESH = "move the folder aside and run `memlane restore FILE`, or pair again"


class Site(Struct):
    """Where the home was at its last start, by which a copy of it knows that it is one."""

    folder: bytes
    inode: int
    changed: int
    machine: bytes
    device: str


class Keys(Struct):
    index_key: bytes
    memberships: list[Membership] = []
    # These are the ids of lanes that were erased here, by which a backup knows an earlier one.
    left: list[bytes] = []  # The user gave up their shards.
    merged: list[bytes] = []  # Their shards were copied into another lane.
    site: Site | None = None


class DamagedKeys(MemlaneError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is damaged: put back a copy of it. If you have none, {START_AFRESH}"
        )


class KeyFile:
    """With no path, the keys are kept in memory alone. Opening a file never changes it."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.is_from_copy = False
        self._is_saved = False
        if path and path.exists():
            try:
                self.keys = _read(path)
            except DamagedKeys:
                if (spare := read_copy(path)) is None:
                    raise
                self.keys, self.is_from_copy = spare, True
        else:
            self.save(Keys(os.urandom(32)))

    def put(self, *changed: Membership) -> None:
        by_lane = {found.lane: found for found in (*self.keys.memberships, *changed)}
        self.save(structs.replace(self.keys, memberships=list(by_lane.values())))

    def note_departure(self, lane: bytes) -> None:
        """Remember why a lane is about to be erased. The next `put` saves that."""
        keys = self.keys
        is_merged = any(each.absorbs and each.absorbs.lane == lane for each in keys.memberships)
        left, merged = ([each for each in ids if each != lane] for ids in (keys.left, keys.merged))
        (merged if is_merged else left).append(lane)
        self.keys = structs.replace(keys, left=left, merged=merged)

    def remove(self, lane: bytes) -> None:
        others = [found for found in self.keys.memberships if found.lane != lane]
        self.save(structs.replace(self.keys, memberships=others))

    def save(self, keys: Keys) -> None:
        if self.path:
            # The copy goes first, so that no crash leaves it older than the file that it mends.
            for path in (copy_of(self.path), self.path):
                write_private(path, _packed(keys))
        self.keys, self._is_saved = keys, True

    def mend(self) -> None:
        """Bring both copies to today's format. Call it once the keys are known to fit the log."""
        if self.path and not self._is_saved:
            for path in (copy_of(self.path), self.path):
                if not path.exists() or path.read_bytes() != _packed(self.keys):
                    write_private(path, _packed(self.keys))
            self._is_saved = True


def copy_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.copy")


def read_copy(path: Path) -> Keys | None:
    with suppress(MemlaneError):
        return _read(copy_of(path))
    return None


def _packed(keys: Keys) -> bytes:
    body = msgpack.packb(msgspec.to_builtins(keys, builtin_types=[bytes]))
    return bytes(msgpack.packb({"format": FORMAT, "keys": body, "checksum": _checksum(body)}))


def _checksum(body: bytes) -> bytes:
    return digest(b"key file", bytes([FORMAT]) + body)


def _read(path: Path) -> Keys:
    try:
        fields = msgpack.unpackb(path.read_bytes())
        # A checksum of today's format shows that a higher number is only a flipped bit.
        if "checksum" in fields and fields["checksum"] == _checksum(fields.get("keys", b"")):
            return msgspec.convert(msgpack.unpackb(fields["keys"]), Keys, builtin_types=[bytes])
        if fields["format"] > FORMAT:
            raise MemlaneError(f"{path} is from a later memlane: upgrade memlane")
        if fields["format"] == 1:
            keys = msgspec.convert(fields, Keys, builtin_types=[bytes])
            if _is_plausible(keys.memberships):
                return keys
    except PermissionError as error:
        raise MemlaneError(f"cannot read {path}: {error.strerror}") from None
    except (OSError, ValueError, KeyError, TypeError, AttributeError, msgspec.ValidationError):
        pass
    raise DamagedKeys(path)


def _is_plausible(memberships: list[Membership]) -> bool:
    """Format 1 has no checksum, so this refuses what no version ever wrote."""
    if memberships and all(each.erasing for each in memberships):
        return False
    return all(envelope_id(each.founding[0]) == each.lane for each in memberships if each.founding)
