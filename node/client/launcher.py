"""Starting and stopping the background node. Many commands may try at once; one node results.

Most commands find the node running, so `filelock` and `subprocess` are imported only when needed.
"""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from node.client.connection import Client, NodeUnavailable
from node.common.home import program
from protocol.errors import MemlaneError

if TYPE_CHECKING:
    from filelock import BaseFileLock

START_SECONDS = STOP_SECONDS = 60
LOG_BYTES = 4 << 20
_POLL = 0.005


def node_lock(home: Path) -> "BaseFileLock":
    """Return the lock that a node keeps for as long as it runs."""
    return _lock(home / "node.lock")


def connect(home: Path) -> Client:
    """Return a client of this home's node, and start the node first if it is not running."""
    with suppress(NodeUnavailable):
        return Client(home)
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _lock(home / "start.lock").acquire(START_SECONDS, poll_interval=0.02):
            return _start(home)
    except TimeoutError:
        raise _too_slow(home) from None
    except OSError as error:
        raise MemlaneError(f"cannot start a node in {home}: {error.strerror}") from None


def stop_node(home: Path) -> bool:
    """Stop the node and wait until it has gone. Return False if none was running."""
    was_running, told = False, False
    deadline = time.monotonic() + STOP_SECONDS
    while home.is_dir() and _is_locked(home):
        was_running = True
        if time.monotonic() > deadline:
            raise MemlaneError(f"the node has not stopped: its process id is in {home}/node.json")
        with suppress(NodeUnavailable):  # The node may still be starting.
            told = told or Client(home).call("down") is not None
        time.sleep(_POLL)
    return was_running


def _start(home: Path) -> Client:
    import subprocess

    log, process, log_start = home / "node.log", None, 0
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        with suppress(NodeUnavailable):
            return Client(home)
        # If the lock is taken, another node is starting or stopping.
        if process is None and not _is_locked(home):
            if log.exists() and log.stat().st_size > LOG_BYTES:
                log.replace(home / "node.log.1")
            log.touch(0o600)
            with log.open("ab") as output:
                log_start = output.tell()
                process = subprocess.Popen(
                    [program(), "serve"],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
        elif process and process.poll() is not None and not _is_locked(home):
            said = log.read_bytes()[log_start:].decode(errors="replace").strip().splitlines()
            reason = said[-1].removeprefix("memlane: ") if said else "is the disk full?"
            raise MemlaneError(f"the node did not start: {reason}")
        time.sleep(_POLL)
    raise _too_slow(home)


def _lock(path: Path) -> "BaseFileLock":
    from filelock import FileLock

    return FileLock(path, mode=0o600)


def _is_locked(home: Path) -> bool:
    try:
        with node_lock(home).acquire(blocking=False):
            return False
    except TimeoutError:
        return True


def _too_slow(home: Path) -> MemlaneError:
    return MemlaneError(f"the node did not start in {START_SECONDS} s: see {home / 'node.log'}")
