"""Starting the background node, and replacing an outdated one. Many commands may try at once; one
node results.

Most commands find the node running, so `filelock` and `subprocess` are imported only when needed.
"""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from node.client.build import is_from_this_install, is_outdated
from node.client.connection import Client, NodeSilent, NodeUnavailable, require_loopback
from node.client.process import (
    POLL_SECONDS,
    START_SECONDS,
    Unanswered,
    find_node,
    is_taken,
    node_lock,
    out_of_reach,
    shares_our_network,
    start_lock,
    stop_node,
)
from node.common.home import program
from protocol.errors import MemlaneError

__all__ = ["connect", "node_lock", "renew_in_background", "stop_node"]

RETURN_SECONDS = 15  # A node that restarts, or that its service restarts, has this long to return.


def connect(home: Path, renew: bool = True) -> Client:
    """Return a client of this home's node. Start the node first if it is not running, and with
    `renew`, restart it if memlane has been upgraded since it started."""
    with suppress(NodeUnavailable):
        client = Client(home)
        if not (renew and is_outdated(client.build)):
            return client
        client.close()
    require_loopback()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with start_lock(home).acquire(START_SECONDS, poll_interval=0.02):
            client = _start(home)
            return _renew(client) if renew and is_outdated(client.build) else client
    except TimeoutError:
        raise _too_slow(home) from None
    except OSError as error:
        raise MemlaneError(f"cannot start a node in {home}: {error.strerror}") from None


def renew_in_background(client: Client) -> None:
    """Leave an outdated node to another process, for a caller that cannot wait for a restart."""
    if is_outdated(client.build):
        from node.client.detaching import spawn_detached

        spawn_detached([program(), "status"], client.home)


def _renew(client: Client) -> Client:
    if is_from_this_install(client.build) and os.name == "posix":
        # The node keeps its process, so it stays under whatever supervises it. Windows has no way
        # to run new code in an old process.
        with suppress(NodeUnavailable):
            client.read(client.post("/restart", b""))
        client.close()
        return _wait_for_return(client.home, client.token)
    client.close()
    return _replace(client.home, client.pid)


def _replace(home: Path, pid: int) -> Client:
    """Put a new node in the place of one that cannot restart itself."""
    from node.client.service import manager

    service = manager.installed_for(home)
    if service and manager.runs_this_install(service):
        with suppress(MemlaneError):  # If the manager is out of reach, a background node will do.
            manager.restart(service, pid)
            return _wait_for_return(home)
    elif service:
        # Its manager would only start the same code again.
        with suppress(NodeUnavailable):
            client = Client(home)
            advice = "the service runs an older install of memlane: run `memlane service install`"
            print(f"memlane: {advice}", file=sys.stderr)
            return client
    stop_node(home)
    return _start(home)


def _wait_for_return(home: Path, old_token: str = "") -> Client:
    deadline = time.monotonic() + RETURN_SECONDS
    while time.monotonic() < deadline:
        with suppress(NodeUnavailable):
            if (client := Client(home)).token != old_token:
                return client
            client.close()
        time.sleep(0.02)
    return _start(home)


def _start(home: Path) -> Client:
    from node.client.detaching import spawn_detached

    log, process, log_start = home / "node.log", None, 0
    deadline, unanswered = time.monotonic() + START_SECONDS, Unanswered(home)
    while time.monotonic() < deadline:
        is_last_try = unanswered.is_for_good()
        try:
            return Client(home)
        except NodeUnavailable as error:
            if is_last_try:
                return _recover(home, error)
        # If the lock is taken, another node is starting or stopping.
        if process is None and not is_taken(node_lock(home)):
            log.touch(0o600)
            with log.open("ab") as output:
                log_start = output.tell()
                process = spawn_detached([program(), "serve"], home, output)
        elif process and process.poll() is not None and not is_taken(node_lock(home)):
            raise MemlaneError(f"the node did not start: {_last_words(log, log_start)}")
        time.sleep(POLL_SECONDS)
    raise _too_slow(home)


def _recover(home: Path, error: NodeUnavailable) -> Client:
    """A node of 0.1.0 does not repair node.json, so it is replaced. A node that is only busy, or
    that a sandbox hides, is left alone."""
    if isinstance(error, NodeSilent):
        raise MemlaneError("the node is running but does not answer: `memlane down` ends it")
    if (pid := find_node(home)) and shares_our_network(pid):
        return _replace(home, pid)
    raise out_of_reach(home)


def _last_words(log: Path, start: int) -> str:
    written = log.read_bytes()
    if len(written) >= start:  # Otherwise the node has rotated the log.
        written = written[start:]
    said = written.decode(errors="replace").strip().splitlines()
    return said[-1].removeprefix("memlane: ") if said else "is the disk full?"


def _too_slow(home: Path) -> MemlaneError:
    return MemlaneError(f"the node did not start in {START_SECONDS} s: see {home / 'node.log'}")
