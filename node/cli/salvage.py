"""What `doctor --salvage` and `export` do by themselves, when no node can use the log."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from lanes.checkup import salvaging
from lanes.checkup.findings import UNFINISHED_SALVAGE
from lanes.checkup.remains import read_home
from node.cli.asking import Json, call_with_progress
from node.cli.output import warn
from node.client.launcher import node_lock, stop_node
from node.common.streams import print_json_lines
from node.common.text import count
from protocol.errors import MemlaneError

_TRIES = 5


def salvage(home: Path, is_damaged: bool) -> Json | None:
    """Replace a damaged log, or finish a salvage that was interrupted. Return what was done."""
    if not is_damaged and not (home / UNFINISHED_SALVAGE).exists():
        return None
    done = None
    if is_damaged:
        with _without_node(home):
            done = salvaging.replace_log(home)
    warnings = []
    if done is None or done.needs_peers:
        try:
            call_with_progress("sync")
        except MemlaneError as error:
            warnings.append(f"the rest comes when your other devices are reached ({error})")
            warnings.append("a lost part may have held a revoke: check `memlane lane members`")
    with _without_node(home):
        waiting = salvaging.restate(home)
    if waiting:
        warnings.append(f"{count(waiting, 'readable shard')} must come back from other members")
    if done is None:
        return {"kept": None, "unreadable": 0, "warnings": warnings}
    if not done.needs_peers and (done.unreadable or not done.kept):
        warnings.append("no other device can supply what was lost: `memlane restore FILE` can")
    return {"kept": done.kept, "unreadable": done.unreadable, "warnings": warnings}


def export_from_files(
    home: Path, lane: str | None, written: set[str], cause: MemlaneError, is_damaged: bool
) -> None:
    """Print the shards whose ids are not among those written, and raise if any may be lost."""
    _, remains = read_home(home)
    for page in remains.export(lane):
        for line in page.splitlines(keepends=True):
            if (identifier := json.loads(line)["id"]) not in written:
                written.add(identifier)
                print_json_lines(line)
    sys.stdout.buffer.flush()
    losses = [
        f"{what}: {number:,}"
        for what, number in (
            ("entries that could not be read", remains.unreadable),
            ("envelopes that are gone", remains.lost_envelopes),
        )
        if number
    ] + ["its end is cut off"] * remains.is_cut_short
    saved = f"exported the {count(len(written), 'shard')} that could be read"
    if losses or is_damaged:
        said = f" ({'; '.join(losses)})" if losses else ""
        raise MemlaneError(
            f"{saved}, but {home / 'log.db'} is missing or damaged{said}: run `memlane doctor`"
        )
    warn(f"exported everything straight from the files, because {cause}")


@contextmanager
def _without_node(home: Path) -> Iterator[None]:
    """An agent or a service manager may start the node again as soon as it has stopped."""
    lock = node_lock(home)
    for _ in range(_TRIES):
        stop_node(home)
        with suppress(Timeout):
            lock.acquire(blocking=False)
            break
    else:
        raise MemlaneError("something keeps starting the node: stop that, and try again")
    try:
        yield
    finally:
        lock.release()
