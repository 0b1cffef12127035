"""Planning and making the changes of `connect` and `disconnect`, one agent at a time."""

import json
import os
import shutil
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lanes.system.files import replacing, write_private
from node.client.connect import registration, toml_text
from node.client.connect.clients import CLIENTS, Client
from node.client.connect.json_text import JsonText
from node.client.connect.registration import Made
from node.common.home import memlane_home
from protocol.errors import MemlaneError

_BOM = "\ufeff"
_SERVER, _HOOK = "the MCP server", "the session-start hook"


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
        if client.folder.is_dir() or client.servers.exists() or shutil.which(client.program)
    ]


def plan(agent: str, connect: bool) -> list[Change]:
    """Return the changes to make, without writing. Raise if one of the files cannot be changed."""
    client, changes = CLIENTS[agent](), []
    for path in dict.fromkeys([client.servers, client.hooks]):
        try:
            change = _plan_file(agent, client, path, connect)
        except (ValueError, RecursionError) as error:
            raise MemlaneError(f"cannot parse {path} ({error}): mend it, and try again") from None
        except OSError as error:
            raise MemlaneError(f"cannot read {path}: {error.strerror}") from None
        if change.parts and change.before is not None and not os.access(path, os.W_OK):
            raise MemlaneError(f"{path} is read-only: make it writable, and try again")
        changes += [change] if change.parts else []
    return changes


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
            if old and os.name == "posix":
                with suppress(PermissionError):
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
    # If this record is lost, disconnect only leaves an empty `{}` behind.
    with suppress(OSError, MemlaneError):
        memlane_home().mkdir(mode=0o700, parents=True, exist_ok=True)
        record = _record() | {str(change.path): change.made}
        write_private(memlane_home() / "connected.json", json.dumps(record).encode())


def _plan_file(agent: str, client: Client, path: Path, connect: bool) -> Change:
    before = _read(path)
    made: Made = [[]] if before is None else _record().get(str(path), [])
    original = (before or b"").decode()
    text, parts = original.removeprefix(_BOM), []
    for part, holder in ((_SERVER, client.servers), (_HOOK, client.hooks)):
        if holder == path and (new := _edited(text, part, agent, client, connect, made)) != text:
            text = new
            parts.append(part)
    if not connect and [] in made and text.strip() in ("", "{}"):
        return Change(path, parts, before, None, [])
    after = (_BOM if original.startswith(_BOM) else "") + text
    return Change(path, parts, before, after.encode(), made if connect else [])


def _edited(text: str, part: str, agent: str, client: Client, connect: bool, made: Made) -> str:
    if not connect and not text.strip():
        return text
    if part == _SERVER and client.servers.suffix == ".toml":
        if not connect:
            return toml_text.without_server(text)
        return toml_text.with_server(text, registration.server_entry(toml_text.server_in(text)))
    document = JsonText(text, client.allows_comments)
    if part == _SERVER:
        (registration.add_server if connect else registration.remove_server)(document, made)
    elif connect:
        registration.add_hook(document, made, client, agent)
    else:
        registration.remove_hook(document, made, client)
    return document.text


def _read(path: Path) -> bytes | None:
    with suppress(FileNotFoundError):
        return path.read_bytes()
    return None


def _record() -> dict[str, Made]:
    """Return what `connect` had to create in each file."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((memlane_home() / "connected.json").read_bytes()))
    return {}
