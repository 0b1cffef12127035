"""Writing sessions into a folder that may hold the user's own files."""

import os
import tempfile
from hashlib import sha256
from itertools import count
from pathlib import Path

from lanes.system.files import rename_over
from node.cli.asking import Json, call
from protocol.errors import MemlaneError

_PAGE = 200


def write_sessions(folder: Path, filters: Json) -> Json:
    written: dict[str, str] = {}
    warnings, offset = [], 0
    try:
        while offset is not None:
            page = call("sessions", limit=_PAGE, offset=offset, **filters)
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for session in page["sessions"]:
                document = call("export/session", **filters | {"session": session["id"]})
                path = _write(folder / document["name"], document["text"].encode())
                written[session["id"]] = str(path)
                if path.name != document["name"]:
                    warnings.append(f"{document['name']} is not as export left it: see {path.name}")
            offset = page["next_offset"]
    except OSError as error:
        raise MemlaneError(f"cannot write to {folder}: {error.strerror}") from error
    return {"files": list(written.values()), "warnings": warnings}


def _write(wanted: Path, text: bytes) -> Path:
    others = (wanted.with_stem(f"{wanted.stem}.{number}") for number in count(2))
    path = wanted if _is_replaceable(wanted) else next(filter(_is_replaceable, others))
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".memlane-")
    try:
        with open(descriptor, "wb") as file:
            file.write(text + _seal(text))
        rename_over(Path(temporary), path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    return path


def _seal(text: bytes) -> bytes:
    """A file's last line has a digest of the rest, which shows whether anyone has edited it."""
    return f"\n<!-- memlane export {sha256(text).hexdigest()[:16]} -->\n".encode()


def _is_replaceable(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return not os.path.lexists(path)
    data = path.read_bytes()
    return data.endswith(_seal(data[: -len(_seal(b""))]))
