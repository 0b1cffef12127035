"""Private files, and replacing a file so that a crash leaves the old one or the new one."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from protocol.errors import MemlaneError

_READER_SECONDS = 2.0


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file of mode 0600 that takes the path's place once it is whole and on the disk."""
    descriptor, temporary = tempfile.mkstemp(".new", f"{path.name[:64]}.", path.parent)
    try:
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        rename_over(Path(temporary), path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    else:
        # Windows cannot open a folder so. There, flushing the file also commits its new name.
        with suppress(PermissionError), path.open("rb+") as renamed:
            os.fsync(renamed.fileno())


def rename_over(source: Path, target: Path) -> None:
    """Windows refuses while a reader or a virus scanner has either file open, so it gets time."""
    deadline = time.monotonic() + _READER_SECONDS
    while os.name == "nt" and time.monotonic() < deadline:
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(0.02)
    return os.replace(source, target)


def make_private(folder: Path) -> None:
    """Keep other users out of a folder. On Windows, the files in it inherit the same rule."""
    if sys.platform == "win32":
        import win32api
        import win32security as security

        token = security.OpenProcessToken(win32api.GetCurrentProcess(), security.TOKEN_QUERY)
        user = security.GetTokenInformation(token, security.TokenUser)[0]
        # As in a user's profile, the system and the administrators keep their access.
        allowed = (security.ConvertSidToStringSid(user), "SY", "BA")
        rules = security.ConvertStringSecurityDescriptorToSecurityDescriptor(
            "D:" + "".join(f"(A;OICI;FA;;;{who})" for who in allowed), security.SDDL_REVISION_1
        ).GetSecurityDescriptorDacl()
        parts = security.DACL_SECURITY_INFORMATION | security.PROTECTED_DACL_SECURITY_INFORMATION
        try:
            security.SetNamedSecurityInfo(
                str(folder), security.SE_FILE_OBJECT, parts, None, None, rules, None
            )
        except win32api.error as error:
            raise MemlaneError(
                f"cannot keep other users out of {folder} ({error.strerror}): "
                "set MEMLANE_HOME to a folder of your own, on an NTFS disk"
            ) from None
    else:
        folder.chmod(0o700)


def write_private(path: Path, data: bytes) -> None:
    try:
        with replacing(path) as file:
            file.write(data)
    except OSError as error:
        raise MemlaneError(f"cannot write {path}: {error.strerror}") from error
