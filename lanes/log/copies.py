"""A home that was copied or restored has its original's keys, and has to take keys of its own.

Until it does, a revoke of one would be a revoke of both, and no member could tell them apart.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from lanes.log import members
from lanes.log.keys import Site
from lanes.log.lanes import Log
from lanes.system.files import write_private
from protocol.facts import Admit, Role
from protocol.primitives import Identity, digest

ANCHOR = "anchor"  # This file is never written again, so it keeps its inode and its time.
MACHINE_ID = Path("/etc/machine-id")
RESTORING = "personal.restoring"  # A backup's personal lane has this name until all of it is in.


def notice_copy(log: Log, folder: Path, device: str) -> None:
    """Mark every key as shared if this home is surely a copy, and note where the home is now.

    Files that are new are not enough, since a move to another disk makes them too. Either the
    original is still where it was, or the machine or its name has changed as well.
    """
    if not (folder / ANCHOR).exists():
        write_private(folder / ANCHOR, b"")
    keys, anchor = log.key_file.keys, (folder / ANCHOR).stat()
    now = Site(bytes(folder.resolve()), _inode(anchor), anchor.st_ctime_ns, _machine(), device)
    if (then := keys.site) and not _is_at(then, folder):
        has_travelled = (then.machine, then.device) != (now.machine, now.device)
        if has_travelled or _is_at(then, Path(then.folder.decode(errors="surrogateescape"))):
            mark_shared(log)
    if then != now:
        log.key_file.save(structs.replace(log.key_file.keys, site=now))


def mark_shared(log: Log) -> None:
    for lane in log.lanes.values():
        lane.remember(shares_key=not lane.membership.hidden)


def take_own_keys(log: Log, device: str) -> None:
    """Where the shared key is an admin's, it admits a new one. It stays a member itself, since the
    original may still be in use."""
    for lane in log.lanes.values():
        old = lane.membership
        if old.shares_key and lane.role == Role.ADMIN and not lane.name.startswith(RESTORING):
            seed, former = log.world.entropy(32), lane.identity.public
            name = members.free_name(lane.roster.members.values(), device)
            signed = lane.state(Admit(Identity(seed).public, Role.ADMIN, name)).envelope
            admits = [*old.admits, (signed.header, signed.signature)]
            own = structs.replace(old, seed=seed, admits=admits, shares_key=False, original=former)
            log.reenter(lane, own)


def _is_at(site: Site, folder: Path) -> bool:
    """Some file systems renumber inodes at each mount, and `chown` changes the time."""
    with suppress(OSError):
        anchor = (folder / ANCHOR).stat()
        # On Windows this time is the file's birth, which a tool that copies may keep.
        is_same_time = os.name == "posix" and anchor.st_ctime_ns == site.changed
        return _inode(anchor) == site.inode or is_same_time
    return False


def _inode(status: os.stat_result) -> int:
    return status.st_ino % 2**64  # ReFS has 128 bits, which the key file cannot hold.


def _machine() -> bytes:
    with suppress(OSError):
        if sys.platform == "win32":
            import winreg

            path = r"SOFTWARE\Microsoft\Cryptography"
            with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
                return digest(b"machine", winreg.QueryValueEx(key, "MachineGuid")[0].encode())
        elif sys.platform == "darwin":
            import ctypes

            uuid, patience = ctypes.create_string_buffer(16), (ctypes.c_long * 2)(1, 0)
            if ctypes.CDLL(None).gethostuuid(uuid, patience) == 0:
                return digest(b"machine", uuid.raw)
        else:
            return digest(b"machine", MACHINE_ID.read_bytes())
    return b""
