"""Planning and making the changes of `connect` and `disconnect`, one agent at a time."""

import json
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from lanes.system.files import replacing, write_private
from node.client.connect.clients import CLIENTS
from node.client.connect.launch import Launch, this_install
from node.client.connect.registration import Entry, Made, Server
from node.common.home import memlane_home
from protocol.errors import MemlaneError

_BOM = "\ufeff"


@dataclass
class Change:
    path: Path
    parts: list[str]
    before: bytes | None  # This is None if there is no such file.
    after: bytes | None
    made: Made  # An empty path in this list stands for the file itself.


def installed() -> list[str]:
    clients = {name: find() for name, find in CLIENTS.items()}
    return [
        name
        for name, client in clients.items()
        if client.folder.is_dir() or client.entries[0].path.exists() or shutil.which(client.program)
    ]


def plan(agent: str, connect: bool) -> list[Change]:
    """Return the changes to make, without writing. Raise if one of the files cannot be changed."""
    changes = _changes(agent, this_install() if connect else None)
    for change in changes:
        if change.before is not None and not os.access(change.path, os.W_OK):
            raise MemlaneError(f"{change.path} is read-only: make it writable, and try again")
    return changes


def is_connected(agent: str) -> bool:
    return _registered_launch(agent) is not None


def why_outdated(agent: str) -> str:
    """Say what running `connect` again would mend for a connected agent, if anything.

    The entries are judged by the program and home that they name. The node, which asks this, may
    have been started with other variables than `connect` was.
    """
    launch = _registered_launch(agent)
    if launch is None:
        return ""
    if not shutil.which(launch.program):
        return f"runs {launch.program}, which is gone"
    parts = dict.fromkeys(part for change in _changes(agent, launch) for part in change.parts)
    return f"needs an update of {' and '.join(parts)}" if parts else ""


def apply(change: Change) -> None:
    target = Path(os.path.realpath(change.path))  # A symbolic link stays a link.
    if _read(target) != change.before:
        raise MemlaneError(f"{change.path} was changed by another program just now: try again")
    if change.after is None:
        target.unlink()
    else:
        old = None if change.before is None else target.stat()
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(target) as file:
            file.write(change.after)
            if old and sys.platform != "win32":
                with suppress(PermissionError):
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
    # If this record is lost, disconnect leaves the approvals and an empty `{}` behind.
    with suppress(OSError, MemlaneError):
        memlane_home().mkdir(mode=0o700, parents=True, exist_ok=True)
        record = _record() | {str(change.path): change.made}
        write_private(memlane_home() / "connected.json", json.dumps(record).encode())


def _changes(agent: str, launch: Launch | None) -> list[Change]:
    """Return the changes that register this launch, or without one, that remove memlane."""
    entries, changes = CLIENTS[agent]().entries, []
    for path in dict.fromkeys(entry.path for entry in entries):
        with _naming(path):
            changes.append(_plan_file(path, [e for e in entries if e.path == path], launch))
    return [change for change in changes if change.parts]


def _plan_file(path: Path, entries: list[Entry], launch: Launch | None) -> Change:
    before = _read(path)
    made: Made = [[]] if before is None else _record().get(str(path), [])
    original = (before or b"").decode()
    text, changed = original.removeprefix(_BOM), []
    if not launch and "memlane" not in text:  # Even a broken file then has nothing to remove.
        return Change(path, [], before, before, made)
    for entry in entries if launch else reversed(entries):
        new = entry.added_to(text, made, launch) if launch else entry.removed_from(text, made)
        changed += [entry] if new != text else []
        text = new
    parts = [entry.part for entry in entries if entry in changed]
    if not launch and [] in made and text.strip() in ("", "{}"):
        return Change(path, parts, before, None, [])
    after = (_BOM if original.startswith(_BOM) else "") + text
    return Change(path, parts, before, after.encode(), made if launch else [])


def _registered_launch(agent: str) -> Launch | None:
    server = next(entry for entry in CLIENTS[agent]().entries if isinstance(entry, Server))
    with _naming(server.path):
        content = _read(server.path) or b""
        # A file that does not name memlane is none of its business, even if it is broken.
        return server.launch_in(content.decode("utf-8-sig")) if b"memlane" in content else None


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise MemlaneError(f"cannot parse {path} ({error}): mend it, and try again") from None
    except OSError as error:
        raise MemlaneError(f"cannot read {path}: {error.strerror}") from None


def _read(path: Path) -> bytes | None:
    with suppress(FileNotFoundError):
        return path.read_bytes()
    return None


def _record() -> dict[str, Made]:
    """Return what `connect` had to create in each file."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((memlane_home() / "connected.json").read_bytes()))
    return {}
