"""The node's process as seen from outside: its locks, finding it without node.json, stopping it."""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from node.client.connection import Client, NodeSilent, NodeUnavailable, require_loopback
from protocol.errors import MemlaneError

if TYPE_CHECKING:
    from filelock import BaseFileLock

START_SECONDS = STOP_SECONDS = 60
# A running node puts a missing or wrong node.json right in half of this time.
REPAIR_SECONDS = 2.0
# On Windows each look makes and deletes a lock's file, which holds up the node that is starting.
POLL_SECONDS = 0.05 if sys.platform == "win32" else 0.005


def node_lock(home: Path) -> "BaseFileLock":
    """Return the lock that a node keeps for as long as it runs."""
    return _lock(home / "node.lock")


def transition_lock(home: Path) -> "BaseFileLock":
    """Return the lock that a node keeps while it starts or stops, and so cannot answer."""
    return _lock(home / "transition.lock")


def start_lock(home: Path) -> "BaseFileLock":
    """Return the lock that a command keeps while it starts or replaces the node."""
    return _lock(home / "start.lock")


def is_taken(lock: "BaseFileLock") -> bool:
    try:
        with lock.acquire(blocking=False):
            return False
    except TimeoutError:
        return True


class Unanswered:
    """Times how long a node that is neither starting nor stopping has been out of reach."""

    def __init__(self, home: Path) -> None:
        self._home, self._since = home, time.monotonic()

    def is_for_good(self) -> bool:
        if not is_taken(node_lock(self._home)) or is_taken(transition_lock(self._home)):
            self._since = time.monotonic()
        return time.monotonic() - self._since > REPAIR_SECONDS


def stop_node(home: Path) -> bool:
    """Stop the node and wait until it has gone. Return False if none was running."""
    was_running, told, unanswered = False, False, Unanswered(home)
    deadline = time.monotonic() + STOP_SECONDS
    while home.is_dir() and is_taken(node_lock(home)):
        was_running = True
        if time.monotonic() > deadline:
            raise MemlaneError(f"the node has not stopped: {_how_to_end(home)}")
        is_silent = False
        try:
            told = told or Client(home, REPAIR_SECONDS).call("down") is not None
        except NodeUnavailable as error:  # The node may still be starting.
            is_silent = isinstance(error, NodeSilent) and find_node(home) is not None
        if not told and (is_silent or unanswered.is_for_good()):
            if not (pid := find_node(home)):
                require_loopback()
                raise out_of_reach(home)
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
                if sys.platform != "win32":
                    os.kill(pid, signal.SIGCONT)  # A suspended process acts on no other signal.
            told = True
        time.sleep(POLL_SECONDS)
    return was_running


def find_node(home: Path) -> int | None:
    """Ask the system which process is this home's node. A saved id may be another's by now."""
    if sys.platform != "linux":
        return _find_among_processes(home)
    with suppress(OSError):
        inode = f":{(home / 'node.lock').stat().st_ino}"
        for line in Path("/proc/locks").read_text().splitlines():
            match line.split():
                case [_, "FLOCK", _, _, pid, file, *_] if file.endswith(inode):
                    arguments = os.fsdecode(Path("/proc", pid, "cmdline").read_bytes()).split("\0")
                    if _is_node_of(home, arguments, f"/proc/{pid}/cwd"):
                        return int(pid)
    return None


def shares_our_network(pid: int) -> bool:
    if sys.platform != "linux":  # No other system has network namespaces.
        return True
    with suppress(OSError):
        return os.path.samefile(f"/proc/{pid}/ns/net", "/proc/self/ns/net")
    return False


def out_of_reach(home: Path) -> MemlaneError:
    return MemlaneError(
        "a node is running, but cannot be reached on loopback (127.0.0.1) from here: if this is a "
        f"sandbox or container, run memlane outside it; otherwise {_how_to_end(home)}"
    )


def _how_to_end(home: Path) -> str:
    if pid := find_node(home):
        return f"end process {pid}"
    return f"end the process that has {home / 'node.lock'} open"


def _find_among_processes(home: Path) -> int | None:
    """Only Linux tells who has a lock. The youngest match is the node, and not its launcher."""
    import psutil

    found = [
        (each.info["create_time"], each.pid)
        for each in psutil.process_iter(["cmdline", "cwd", "create_time"], ad_value="")
        if any(Path(word).stem == "memlane" for word in each.info["cmdline"][-2:-1])
        and _is_node_of(home, each.info["cmdline"], each.info["cwd"])
    ]
    return int(max(found)[1]) if found else None


def _is_node_of(home: Path, arguments: list[str], folder: str) -> bool:
    """A server also locks its tenants' homes, but a node's working folder is its own home."""
    with suppress(OSError):
        return "serve" in arguments and home.samefile(folder)
    return False


def _lock(path: Path) -> "BaseFileLock":
    from filelock import FileLock

    return FileLock(path, mode=0o600, thread_local=False)
